"""The append-only file of compressed records that a build fills and DuckDB then loads."""

import os
from collections.abc import Iterable
from compression import zstd
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from kbindex.records import Record

_encode_into = msgspec.json.Encoder().encode_into


class Packer:
    """Numbers one piece's records and packs them as a zstd frame of JSON Lines."""

    def __init__(self, piece: int) -> None:
        self.piece, self.count = piece, 0
        self._lines, self._frames, self._compressor = bytearray(), bytearray(), zstd.ZstdCompressor(1)

    def add(self, records: Iterable[Record]) -> None:
        lines = self._lines
        for record in records:
            record.piece, record.position = self.piece, self.count
            self.count += 1
            _encode_into(record, lines, -1)
            lines += b"\n"
        if len(lines) > 1 << 18:
            self._frames += self._compressor.compress(lines)
            lines.clear()

    def finish(self) -> bytes:
        if not self.count:
            return b""
        return bytes(self._frames + self._compressor.compress(self._lines) + self._compressor.flush())


class SpoolState(Struct):
    size: int = 0
    first_rows: list[int] = msgspec.field(default_factory=lambda: [0])  # of each piece, then of the next


class Spool:
    """Opening it drops whatever was written after `state` was saved."""

    def __init__(self, path: Path, state: SpoolState) -> None:
        self.path, self.state = path, state
        self._file = path.open("ab", buffering=0)
        self._file.truncate(state.size)

    @property
    def next_piece(self) -> int:
        return len(self.state.first_rows) - 1

    @property
    def end_row(self) -> int:
        return self.state.first_rows[-1]

    def append(self, packed: bytes, records: int) -> None:
        rest = memoryview(packed)
        while rest:
            rest = rest[self._file.write(rest) :]
        self.state.size += len(packed)
        self.state.first_rows.append(self.end_row + records)

    def extend(self, records: Iterable[Record]) -> None:
        records = iter(records)
        while batch := list(islice(records, 10_000)):
            packer = Packer(self.next_piece)
            packer.add(batch)
            self.append(packer.finish(), packer.count)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
