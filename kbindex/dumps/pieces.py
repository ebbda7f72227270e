"""Cutting a compressed dump into pieces that decompress independently.

Pieces reach the workers compressed, so one reader feeds many cores and a cluster needs no shared disk.
"""

import lzma
from collections.abc import Iterator
from compression import zstd
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from isal import igzip_lib
from msgspec import Struct

from kbindex.core.files import inflate_error
from kbindex.dumps import bzip2

type Codec = Literal["plain", "gzip", "bzip2", "zstd", "xz"]

PIECE_BYTES = 2 << 20
LARGEST_MEMBER = 512 << 20  # the published dump's gzip members are 80 MB on average
GZIP_MAGIC = b"\x1f\x8b\x08"
DAMAGE: tuple[type[Exception], ...] = (inflate_error(), zstd.ZstdError, lzma.LZMAError, RuntimeError, ValueError)
_MAGICS: dict[bytes, Codec] = {GZIP_MAGIC: "gzip", b"BZh": "bzip2", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ": "xz"}
_TRIAL_BYTES = 80_000  # more than a stored deflate block, which would accept any bytes
_SEARCH_BYTES = 1 << 18
_FEED_BYTES = 1 << 16
_OUTPUT_BYTES = 1 << 19  # stays in the processor's cache until it is parsed


class Position(Struct, frozen=True):
    """Where to go on: decompress from `offset`, and drop the first `skip` bytes."""

    offset: int = 0
    skip: int = 0


class Piece(Struct):
    """`data` is the piece's bytes, or the path of a file that has them at `offset`."""

    codec: Codec
    data: bytes | str
    offset: int
    size: int
    after: Position
    last: bool = False
    cut_off: bool = False

    def content(self) -> Iterator[bytes]:
        return decompress(self.codec, self._blocks(), self.last)

    def _blocks(self) -> Iterator[bytes]:
        if isinstance(self.data, bytes):
            yield from (self.data[at : at + _FEED_BYTES] for at in range(0, self.size, _FEED_BYTES))
            return
        with Path(self.data).open("rb", buffering=0) as file:
            file.seek(self.offset)
            yield from (file.read(min(_FEED_BYTES, left)) for left in range(self.size, 0, -_FEED_BYTES))


def codec_of(head: bytes) -> Codec:
    return next((codec for magic, codec in _MAGICS.items() if head.startswith(magic)), "plain")


def _decompressor(codec: Codec) -> Any:
    if codec == "gzip":
        return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)
    return zstd.ZstdDecompressor() if codec == "zstd" else lzma.LZMADecompressor()


def decompress(codec: Codec, blocks: Iterator[bytes], last: bool = True) -> Iterator[bytes]:
    """A piece's content in small parts. Raises EOFError if it ends early, and one of DAMAGE if it is corrupt."""
    if codec == "plain":
        yield from blocks
    elif codec == "bzip2":
        yield from bzip2.decode_blocks(b"".join(blocks), last)
    else:
        reader = _Reader(blocks, 0)
        while reader.fill(1):
            yield from reader.inflate_member(codec)


def preview(head: bytes) -> bytes:
    """The start of the content, from the start of the raw bytes."""
    content = b""
    with suppress(EOFError, *DAMAGE):
        for part in decompress(codec_of(head), iter([head])):
            content += part
            if len(content) > 1 << 18:
                break
    return content


class _Reader:
    """A window on raw bytes that knows its offset in the file."""

    def __init__(self, blocks: Iterator[bytes], offset: int) -> None:
        self.blocks, self.offset, self.buffer = blocks, offset, bytearray()
        self._last_size = 0

    def fill(self, size: int) -> bool:
        while len(self.buffer) < size:
            block = next(self.blocks, None)
            if block is None:
                return False
            self.buffer += block
        return True

    def peek(self, size: int) -> bytes:
        with memoryview(self.buffer) as view:
            return bytes(view[:size])

    def drop(self, size: int) -> None:
        self.offset += min(size, len(self.buffer))
        del self.buffer[:size]

    def inflate_member(self, codec: Codec) -> Iterator[bytes]:
        decompressor = _decompressor(codec)
        while not decompressor.eof:
            starved = decompressor.needs_input and not self.fill(1)
            fed = self.peek(_FEED_BYTES) if decompressor.needs_input else b""
            self.drop(len(fed))
            part = decompressor.decompress(fed, _OUTPUT_BYTES)
            if starved and not part and not decompressor.eof:
                raise EOFError
            yield part
        self.buffer[:0] = decompressor.unused_data
        self.offset -= len(decompressor.unused_data)
        while self.fill(1) and self.buffer[0] == 0:  # tape-style padding between members
            self.drop(len(self.buffer) - len(self.buffer.lstrip(b"\0")))

    def next_member(self, least: int, most: int) -> int | None:
        """Where a gzip member starts, or the file ends, between two sizes of the window."""
        # Members without a timestamp share their first eight bytes, and a longer pattern is found faster.
        self.fill(8)
        header = self.peek(8 if not any(self.buffer[4:8]) else 4)
        # Members are much of a size, so the search begins a little short of the last one's.
        starts = range(least, most, _SEARCH_BYTES)
        for start in sorted(starts, key=lambda start: start < 0.8 * self._last_size):
            found = start + _SEARCH_BYTES
            more = self.fill(found + len(header))
            # Any member will do, and searching backwards is twice as fast.
            while (found := self.buffer.rfind(header, start, found + len(header) - 1)) >= 0:
                if self._inflates_at(found):
                    self._last_size = found
                    return found
            if not more:
                return len(self.buffer)
        return None

    def _inflates_at(self, at: int) -> bool:
        self.fill(at + _TRIAL_BYTES)
        decompressor = _decompressor("gzip")
        try:
            return bool(decompressor.decompress(self.buffer[at : at + _TRIAL_BYTES], 1 << 17)) or decompressor.eof
        except DAMAGE:
            return False


def cut(
    codec: Codec, blocks: Iterator[bytes], start: Position, largest_member: int, path: str | None, parked: Path | None
) -> Iterator[Piece]:
    """The pieces of a dump whose raw `blocks` begin at `start`. Given its `path`, workers read for themselves.

    Otherwise large pieces are `parked` in that folder, since sending one to a process takes four times its size.
    """
    reader, skip = _Reader(blocks, start.offset), start.skip

    def piece(size: int, overlap: int = 0, last: bool = False) -> Piece:
        if parked and not path and size > 8 * PIECE_BYTES:
            with memoryview(reader.buffer) as view:
                (file := parked / str(reader.offset)).write_bytes(view[:size])
            reader.drop(size)
            return Piece(codec, str(file), 0, size, Position(reader.offset))
        data, offset, length = (
            path or reader.peek(size + overlap),
            reader.offset,
            min(size + overlap, len(reader.buffer)),
        )
        reader.drop(size)
        return Piece(codec, data, offset, length, Position(reader.offset), last)

    while reader.fill(1):
        if codec == "plain":
            reader.fill(2 * PIECE_BYTES)
            yield piece(2 * PIECE_BYTES)
        elif codec == "bzip2":
            reader.fill(PIECE_BYTES)  # a block is at most half of this
            starts = bzip2.block_starts(reader.buffer, PIECE_BYTES // 4, PIECE_BYTES)
            yield piece(starts[0] // 8, bzip2.HEADER_BYTES) if starts else piece(len(reader.buffer), last=True)
        elif codec == "gzip" and not skip and (size := reader.next_member(PIECE_BYTES // 2, largest_member)):
            yield piece(size)
        else:
            yield from _inflate_here(reader, codec, skip)
            skip = 0


def _inflate_here(reader: _Reader, codec: Codec, skip: int) -> Iterator[Piece]:
    """Decompress a member that cannot be shared out, and share out its content instead."""
    member, produced, parts, size = reader.offset, 0, [], 0
    try:
        for part in reader.inflate_member(codec):
            produced += len(part)
            if produced > skip:
                parts.append(part[max(0, len(part) - (produced - skip)) :])
                size += len(parts[-1])
            if size >= 2 * PIECE_BYTES:
                yield Piece("plain", b"".join(parts), reader.offset, size, Position(member, produced))
                parts, size = [], 0
    except EOFError:
        yield Piece("plain", b"".join(parts), reader.offset, size, Position(reader.offset), cut_off=True)
    else:
        yield Piece("plain", b"".join(parts), reader.offset, size, Position(reader.offset))
