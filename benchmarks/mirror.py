"""A loopback server that behaves as Wikimedia's does: a few connections at a fixed rate, and a weekly `latest-all`."""

import re
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Mirror(ThreadingHTTPServer):
    """`dumps` has each day's content. While `trouble` is set it answers with that status, or for 0 hangs up."""

    def __init__(self, dumps, rate=1e9, connections=3):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.dumps, self.rate, self.connections = dumps, rate, connections
        self.trouble, self.retry_after, self.has_ranges, self.has_listing, self.longest_answer = (
            None,
            None,
            True,
            True,
            None,
        )
        self.lock, self.sending, self.most_sending, self.sent, self.log = threading.Lock(), 0, 0, 0, []
        self.url = f"http://127.0.0.1:{self.server_port}/entities/latest-all.json.gz"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_request(self, code="-", size="-"):
        self.server.log.append((time.monotonic(), code, self.path, self.headers))

    def do_GET(self):
        server, dated = self.server, re.fullmatch(r"/entities/(\d+)/wikidata-\1-all.json.gz", self.path)
        day = max(server.dumps) if server.url.endswith(self.path) else dated and dated[1]
        if server.trouble == 0:
            self.close_connection = True
        elif server.trouble:
            self.answer(server.trouble, {"Retry-After": server.retry_after} if server.retry_after else {})
        elif self.path == "/entities/" and server.has_listing:
            self.answer(200, {}, "".join(f'<a href="{day}/">' for day in server.dumps).encode())
        elif day not in server.dumps:
            self.answer(404, {})
        elif not self.take_connection():
            self.answer(429, {})
        else:
            self.send_dump(day)

    def take_connection(self):
        with self.server.lock:
            is_free = self.server.sending < self.server.connections
            self.server.sending += is_free
            self.server.most_sending = max(self.server.most_sending, self.server.sending)
        return is_free

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def send_dump(self, day):
        server, content = self.server, memoryview(self.server.dumps[day])
        finished = time.mktime(time.strptime(day, "%Y%m%d")) + 3 * 86400
        headers = {"ETag": f'"{day}"', "Last-Modified": formatdate(finished, usegmt=True)}
        asked = server.has_ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if asked:
            start, end = int(asked[1]), min(len(content), int(asked[2] or len(content)) + 1)
            headers["Content-Range"], content = f"bytes {start}-{end - 1}/{len(content)}", content[start:end]
        began, last = time.monotonic(), b""
        with suppress(OSError):
            self.answer(206 if asked else 200, headers | {"Content-Length": len(content)})
            for at in range(0, len(content), 1 << 16):
                self.wfile.write(last)
                if server.trouble is not None or at > (server.longest_answer or at):
                    self.close_connection, last = True, b""
                    break
                last = content[at : at + (1 << 16)]
                server.sent += len(last)
                time.sleep(max(0, began + (at + len(last)) / server.rate - time.monotonic()))
        with server.lock:  # before the last bytes, on which the client asks again
            server.sending -= 1
        self.wfile.write(last)
