"""Fetching a URL's bytes in order: over several connections if the server allows, and through outages."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import NamedTuple

import httpx2

from kbindex.core.errors import InputError
from kbindex.core.progress import notice

CONNECTIONS = 3  # all that Wikimedia allows an address
OUTAGE_SECONDS, FIRST_CONTACT_SECONDS, LONGEST_PAUSE = 7200, 60, 60
_RANGE_BYTES = 1 << 18, 1 << 24
_OBJECTIONS = (429, 503)


class GoneError(InputError):
    """The server has no such file."""


class Remote(NamedTuple):
    url: str
    size: int | None
    version: str | None
    modified: str
    has_ranges: bool


def user_agent() -> str:
    """As Wikimedia's policy has it: the program, a way to make contact, and the library."""
    contact = " ".join(os.environ.get("KBINDEX_CONTACT", "").split()).encode("ascii", "backslashreplace").decode()
    purpose = "; ".join(filter(None, ["bot that builds an offline alias index", contact]))
    return f"kbindex/{version('kbindex')} ({purpose}) httpx2/{httpx2.__version__}"


class Download:
    """One server, and what it has said of how often and over how many connections it may be asked."""

    def __init__(self, name: str) -> None:
        self.name = name
        headers = {"User-Agent": user_agent(), "Accept-Encoding": "identity"}
        self.client = httpx2.Client(headers=headers, timeout=60, follow_redirects=True)
        self._changed = threading.Condition()
        self._waiting: list[int] = []
        self._allowed, self._open, self._flowing, self._not_before = CONNECTIONS, 0, 0, 0.0
        self._calm, self._calm_needed = 0, 2  # transfers since the last objection, and before one more is tried

    def describe(self, url: str) -> Remote:
        retries = _Retries(self.name, FIRST_CONTACT_SECONDS)
        while True:
            try:
                with self._response(url, 0, 1) as response:
                    return described(response)
            except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.UnsupportedProtocol, httpx2.InvalidURL) as error:
                raise retries.failure(error) from None
            except httpx2.HTTPError as error:
                retries.pause(error, 0)

    def head(self, remote: Remote, wanted: int) -> bytes:
        head = bytearray()
        with closing(self.read(remote, 0, wanted)) as blocks:
            while len(head) < wanted and (block := next(blocks, None)):
                head += block
        return bytes(head)

    def read(self, remote: Remote, offset: int, most: int = 1 << 62) -> Generator[bytes]:
        """Up to the offset `most`, if the file's size is known."""
        stopped, size = threading.Event(), remote.size and min(remote.size, most)
        if not (remote.has_ranges and size):
            yield from self._transfer(remote, offset, size, stopped)
            return
        step = min(max((size - offset) // (6 * CONNECTIONS) + 1, _RANGE_BYTES[0]), _RANGE_BYTES[1])
        pending: deque[Future[list[bytes]]] = deque()

        def fetch(start: int, end: int, blocks: Future[list[bytes]]) -> None:
            try:
                blocks.set_result(list(self._transfer(remote, start, end, stopped)))
            except Exception as error:  # raised again where the blocks are awaited
                blocks.set_exception(error)

        try:
            for start in range(offset, size, step):
                pending.append(Future())
                # An executor would hold up Ctrl-C until a stalled connection timed out.
                threading.Thread(target=fetch, args=(start, min(start + step, size), pending[-1]), daemon=True).start()
                if len(pending) == 2 * CONNECTIONS:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            stopped.set()

    def _hold_off(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _transfer(self, remote: Remote, offset: int, end: int | None, stopped: threading.Event) -> Generator[bytes]:
        retries = _Retries(self.name, OUTAGE_SECONDS)
        while (end is None or offset < end) and not stopped.is_set():
            try:
                with self._response(remote.url, offset, end) as response:
                    if (now := described(response)).version != remote.version or (
                        now.size or remote.size
                    ) != remote.size:
                        raise InputError(
                            f"{self.name} changed during the download. Run the same command to start afresh."
                        )
                    sent = re.match(r"bytes (\d+)", response.headers.get("Content-Range", ""))
                    at = int(sent[1]) if sent else 0  # a server without ranges starts over
                    for block in response.iter_raw():
                        if stopped.is_set() or at > offset or at == end:
                            break
                        if new := block[offset - at : None if end is None else end - at]:
                            offset, retries = offset + len(new), _Retries(self.name, OUTAGE_SECONDS)
                            yield new
                        at = min(at + len(block), offset)
                if end is None:
                    return
                if offset < end and not stopped.is_set():
                    raise httpx2.ReadError("the connection closed early")
            except httpx2.HTTPError as error:
                retries.pause(error, offset)

    @contextmanager
    def _response(self, url: str, start: int, end: int | None) -> Iterator[httpx2.Response]:
        with self._changed:
            self._waiting.append(start)
            # The earliest range goes first, since the reader waits for it.
            while (
                (wait := self._not_before - time.monotonic()) > 0
                or self._open >= self._allowed
                or start > min(self._waiting)
            ):
                self._changed.wait(wait if wait > 0 else None)
            self._waiting.remove(start)
            self._open += 1
            self._changed.notify_all()
        is_flowing = is_refused = False
        try:
            headers = {"Range": f"bytes={start}-{'' if end is None else end - 1}"}
            with self.client.stream("GET", url, headers=headers) as response:
                self._hold_off(min(_retry_after(response), OUTAGE_SECONDS))
                is_refused = response.status_code in _OBJECTIONS
                response.raise_for_status()
                with self._changed:
                    is_flowing, self._flowing = True, self._flowing + 1
                yield response
        finally:
            with self._changed:
                self._open, self._flowing, self._calm = (
                    self._open - 1,
                    self._flowing - is_flowing,
                    self._calm + is_flowing,
                )
                if is_refused and 0 < self._flowing < self._allowed:  # others get through, so this is no outage
                    self._allowed, self._calm, self._calm_needed = self._flowing, 0, min(4 * self._calm_needed, 512)
                elif self._calm >= self._calm_needed and self._allowed < CONNECTIONS:
                    self._allowed, self._calm = self._allowed + 1, 0
                self._changed.notify_all()


class _Retries:
    """The attempts since the last byte came."""

    def __init__(self, name: str, patience: float) -> None:
        self._name, self._patience, self._failures = name, patience, 0
        self._since: float | None = None

    def pause(self, error: httpx2.HTTPError, offset: int) -> None:
        response = error.response if isinstance(error, httpx2.HTTPStatusError) else None
        asked, self._since = _retry_after(response) if response else 0, self._since or time.monotonic()
        is_lasting = response and response.status_code < 500 and response.status_code not in (408, 429)
        if is_lasting or time.monotonic() + asked - self._since > (OUTAGE_SECONDS if asked else self._patience):
            raise self.failure(error) from None
        seconds, self._failures = max(asked, min(0.1 * 2**self._failures, LONGEST_PAUSE)), min(self._failures + 1, 20)
        if seconds >= 1:
            notice(f"{self._name}: {_reason(error)}. Going on from byte {offset:,} in {seconds:.0f} s.")
        time.sleep(seconds)

    def failure(self, error: Exception) -> InputError:
        is_gone = isinstance(error, httpx2.HTTPStatusError) and error.response.status_code in (404, 410)
        return (GoneError if is_gone else InputError)(
            f"Cannot download {self._name} ({_reason(error)}). Check the address and the network, then run "
            "the same command to go on."
        )


def described(response: httpx2.Response) -> Remote:
    """The address is the one that was asked for, since a redirect may lead to one that expires."""
    headers, has_ranges = response.headers, response.status_code == 206
    size = headers.get("Content-Range", "").rpartition("/")[2] if has_ranges else headers.get("Content-Length", "")
    modified, url = headers.get("Last-Modified", ""), str([*response.history, response][0].url)
    return Remote(
        url, int(size) if size.isdecimal() else None, headers.get("ETag", modified) or None, modified, has_ranges
    )


def _reason(error: Exception) -> str:
    if isinstance(error, httpx2.HTTPStatusError):
        return f"HTTP {error.response.status_code} {error.response.reason_phrase}"
    return str(error) or type(error).__name__


def _retry_after(response: httpx2.Response) -> float:
    given = response.headers.get("Retry-After", "").strip()
    with suppress(ValueError):
        return max(0, int(given) if given.isdecimal() else parsedate_to_datetime(given).timestamp() - time.time())
    return 0
