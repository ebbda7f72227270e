"""A dump's raw bytes, from a file, standard input or an http(s) URL, readable from an offset."""

import io
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kbindex.core.files import STDIN, require_file
from kbindex.core.progress import notice

if TYPE_CHECKING:
    from kbindex.dumps.download import Remote

READ_BYTES = 1 << 20
HEAD_BYTES = 2 << 20  # holds a whole bzip2 block


class Stream(ABC):
    name: str
    size: int | None
    head: bytes
    version: str | None  # changes with the content; None where that cannot be known

    @property
    def address(self) -> str:
        """Where this content stays, even if `name` comes to mean a newer one."""
        return self.name

    def go_back_to(self, address: str) -> None:  # noqa: B027
        """Read from an earlier `address`, if it is still there."""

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
        from kbindex.dumps.dated import dated
        from kbindex.dumps.download import Download

        self.name, self._download = url, Download(url)
        self._read(dated(self._download.client, self._download.describe(url)))

    def _read(self, remote: "Remote") -> None:
        self._remote, self.head = remote, self._download.head(remote, HEAD_BYTES)
        self.size, self.version = remote.size, remote.version

    @property
    def address(self) -> str:
        return self._remote.url

    def go_back_to(self, address: str) -> None:
        if address not in (self.address, self.name):
            from kbindex.dumps.download import GoneError

            with suppress(GoneError):
                self._read(self._download.describe(address))
                notice(f"Staying on {address}, which the unfinished build was reading.")

    def read_from(self, offset: int) -> Iterator[bytes]:
        if offset < len(self.head):
            yield self.head[offset:]
        if len(self.head) >= HEAD_BYTES:
            yield from self._download.read(self._remote, max(offset, len(self.head)))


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
