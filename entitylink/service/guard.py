"""What stands before every route: who may ask, how much, and how many at once."""

import asyncio
import hmac
from collections.abc import Sequence
from http.cookies import CookieError, SimpleCookie
from urllib.parse import parse_qs

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_BODY = 10_000_000
BODIES_AT_ONCE = 100_000_000  # bytes
REQUESTS_AT_ONCE = 256
LOOPBACK = ("127.0.0.1", "localhost", "::1")
OPENREFINE_ORIGINS = ("http://127.0.0.1:3333", "http://localhost:3333")
TOKEN_COOKIE = "kbindex_token"
_BODY_SECONDS = 60


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason

    def response(self) -> JSONResponse:
        return JSONResponse({"detail": self.reason}, self.status, {"Retry-After": "1"} if self.status == 429 else None)


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, origins: Sequence[str]) -> None:
        self._app, self._token, self._origins = app, token, set(origins)
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        body = bytearray()
        self._requests += 1
        try:
            self._admit(scope)
            if scope["method"] == "POST":
                await self._read(receive, body)
                receive = _replaying(bytes(body), receive)
            await self._app(scope, receive, send)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        finally:
            self._requests -= 1
            self._bytes -= len(body)
        return None

    def _admit(self, scope: Scope) -> None:
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        host, origin = headers.get(b"host", ""), headers.get(b"origin")
        # Without this check, a web page could point its own host name at loopback and read the answers.
        if (
            self._token is None
            and host.rpartition(":")[0].strip("[]") not in LOOPBACK
            and host.strip("[]") not in LOOPBACK
        ):
            raise Refusal(403, "Without a token, this service answers only as localhost or 127.0.0.1.")
        if origin and origin not in self._origins and origin.partition("://")[2] != host:
            raise Refusal(403, "This origin is not allowed. Start the service with --allow-origin.")
        if self._token and scope["path"] != "/health":
            offered = _tokens(headers, scope["query_string"].decode("latin-1"))
            if not any(hmac.compare_digest(token.encode(), self._token.encode()) for token in offered):
                raise Refusal(401, "Send the token as 'Authorization: Bearer TOKEN', or add ?token=TOKEN.")
        length = headers.get(b"content-length", "0")
        if length.isdecimal() and (len(length) > 12 or int(length) > LARGEST_BODY):
            raise _too_large()
        if self._requests > REQUESTS_AT_ONCE:
            raise Refusal(429, "The service is busy. Try again shortly.")

    async def _read(self, receive: Receive, body: bytearray) -> None:
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while True:
                    message = await receive()
                    body += message.get("body", b"")
                    self._bytes += len(message.get("body", b""))
                    if len(body) > LARGEST_BODY:
                        raise _too_large()
                    if self._bytes > BODIES_AT_ONCE:
                        raise Refusal(429, "The service is busy. Try again shortly.")
                    if not message.get("more_body"):
                        return
        except TimeoutError:
            raise Refusal(408, "The request's body did not arrive in time.") from None


def _too_large() -> Refusal:
    return Refusal(413, f"A request may have {LARGEST_BODY // 10**6} MB at most. Send it in parts.")


def _tokens(headers: dict[bytes, str], query: str) -> list[str]:
    tokens = [headers.get(b"authorization", "").removeprefix("Bearer "), *parse_qs(query).get("token", [])]
    try:
        cookie = SimpleCookie(headers.get(b"cookie", "")).get(TOKEN_COOKIE)
    except CookieError:
        cookie = None
    return [*tokens, cookie.value] if cookie else tokens


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting = [body]

    async def replay() -> Message:
        return {"type": "http.request", "body": waiting.pop()} if waiting else await receive()

    return replay
