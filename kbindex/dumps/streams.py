"""A dump's raw bytes, from a file, standard input or an http(s) URL, readable from an offset."""

import io
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from kbindex.core.errors import InputError
from kbindex.core.files import STDIN, require_file
from kbindex.core.progress import notice

READ_BYTES = 1 << 20
HEAD_BYTES = 2 << 20  # holds a whole bzip2 block
RETRIES = 8


class Stream(ABC):
    name: str
    size: int | None
    head: bytes
    version: str | None  # changes with the content; None where that cannot be known

    @abstractmethod
    def read_from(self, offset: int) -> Iterator[bytes]: ...


class FileStream(Stream):
    def __init__(self, path: Path) -> None:
        self.path, self.name, status = path, str(path), path.stat()
        self.size, self.version = status.st_size, f"{status.st_size} {status.st_mtime_ns}"
        with path.open("rb") as file:
            self.head = file.read(HEAD_BYTES)

    def read_from(self, offset: int) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as file:
            file.seek(offset)
            yield from iter(lambda: file.read(READ_BYTES), b"")


class PipeStream(Stream):
    def __init__(self, name: str, pipe: io.BufferedIOBase) -> None:
        self.name, self.pipe, self.size, self.version = name, pipe, None, None
        self.head = pipe.read(HEAD_BYTES)

    def read_from(self, offset: int) -> Iterator[bytes]:
        assert offset == 0, "a pipe has no version, so it is never resumed"
        yield self.head
        yield from iter(lambda: self.pipe.read(READ_BYTES), b"")


class UrlStream(Stream):
    def __init__(self, url: str) -> None:
        self.name, self.size, self.version = url, None, None
        self._answered = False
        self.head = b""
        for block in self.read_from(0):
            self.head += block
            if len(self.head) >= HEAD_BYTES:
                break

    def read_from(self, offset: int) -> Iterator[bytes]:
        from http.client import HTTPException
        from urllib.error import HTTPError

        failures = 0
        while self.size is None or offset < self.size:
            try:
                for block in self._download(offset):
                    offset, failures = offset + len(block), 0
                    yield block
                if self.size is not None and offset < self.size:
                    raise ConnectionError("the connection closed early")
                return
            except (OSError, HTTPException, ValueError) as error:
                failures += 1
                passing = (
                    error.code in (408, 429) or error.code >= 500 if isinstance(error, HTTPError) else self._answered
                )
                if not passing or failures > RETRIES:
                    raise InputError(
                        f"Cannot download {self.name} ({error}). Check the address and the network, then run the "
                        "same command to go on."
                    ) from None
                notice(f"{self.name}: {error}. Retrying from byte {offset:,}.")
                time.sleep(0.25 * 2 ** (failures - 1))

    def _download(self, offset: int) -> Iterator[bytes]:
        from importlib.metadata import version
        from urllib.request import Request, urlopen

        headers = {"User-Agent": f"kbindex/{version('kbindex')} (offline alias index builder) Python-urllib"}
        if offset:
            headers["Range"] = f"bytes={offset}-"
        with urlopen(Request(self.name, headers=headers), timeout=60) as response:
            stamp = response.headers.get("ETag") or response.headers.get("Last-Modified")
            if not self._answered:
                length = response.headers.get("Content-Length")
                self.size, self.version, self._answered = int(length) if length else None, stamp, True
            elif stamp != self.version:
                raise InputError(f"{self.name} changed during the download. Run the same command to start afresh.")
            unwanted = 0 if response.status == 206 else offset  # a server without ranges starts over
            while block := response.read(READ_BYTES):
                if len(block) > unwanted:
                    yield block[unwanted:]
                unwanted = max(0, unwanted - len(block))


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def open_stream(location: str) -> Stream:
    if is_url(location):
        return UrlStream(location)
    if location == STDIN:
        return PipeStream("standard input", sys.stdin.buffer)  # type: ignore[arg-type]
    require_file(location)
    path = Path(location)
    return FileStream(path) if path.is_file() else PipeStream(location, path.open("rb"))
