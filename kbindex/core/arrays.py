"""Columns of numbers and texts as files. They are mapped, so even sorting one takes no memory of its own."""

import mmap
import sys
from collections.abc import Iterator
from compression import zstd
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]

CHUNK = 1 << 20
TEXTS_IN_BLOCK = 64
_TEXT_END = b"\xff"  # never in UTF-8
_WITHOUT_DESCRIPTOR: dict[str, Any] = {} if sys.platform == "win32" else {"trackfd": False}


class ArrayFolder:
    """A file's suffix is its little-endian dtype, as in `links.u4`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, **arrays: Array) -> None:
        for name, values in arrays.items():
            with (self.path / f"{name}.{values.dtype.str[1:]}").open("ab") as file:
                file.write(np.ascontiguousarray(values).data)

    def append_lists(self, name: str, sizes: Array, values: Array) -> None:
        self.append(**{f"{name}_ends": np.cumsum(sizes, dtype=sizes.dtype) + self.size(name), name: values})

    def append_texts(self, name: str, blocks: list[bytes]) -> None:
        """Every call but the last takes a whole number of blocks' texts."""
        self.append_lists(name, np.array(list(map(len, blocks)), np.uint64), np.frombuffer(b"".join(blocks), np.uint8))

    def zeros(self, name: str, size: int, dtype: DTypeLike) -> Array:
        for part in chunks(size + 1):  # real blocks, since a map of a sparse file crashes on a full disk
            self.append(**{name: np.zeros(min(size, part.stop) - part.start, dtype)})
        return self.mapped(name, mmap.ACCESS_WRITE)

    def size(self, name: str) -> int:
        return sum(path.stat().st_size // int(path.suffix[2:]) for path in self.path.glob(f"{name}.*"))

    def mapped(self, name: str, access: int = mmap.ACCESS_READ) -> Array:
        return _mapped(next(self.path.glob(f"{name}.*")), access)

    def sorted(self, name: str) -> Array:
        """The array, once its file is sorted in place."""
        values = self.mapped(name, mmap.ACCESS_WRITE)
        values.sort()
        return values

    def all(self) -> dict[str, Array]:
        return {path.stem: _mapped(path, mmap.ACCESS_READ) for path in self.path.glob("*.[fiu][1248]")}


def _mapped(path: Path, access: int) -> Array:
    with path.open("rb" if access == mmap.ACCESS_READ else "r+b") as file:
        content = mmap.mmap(file.fileno(), 0, access=access, **_WITHOUT_DESCRIPTOR) if path.stat().st_size else b""
    return np.frombuffer(content or bytearray(), f"<{path.suffix[1:]}")


class Lists(NamedTuple):
    """A list for each row: where it ends, and all the values."""

    ends: Array
    values: Array

    def span(self, row: int) -> slice:
        return slice(self.ends.item(row - 1) if row else 0, self.ends.item(row))

    def places(self, rows: Ints) -> tuple[Ints, Ints]:
        """For each value of some rows, which of the rows has it, and where it is."""
        starts = self.ends[rows - 1].astype(np.int64) * (rows > 0)
        return expanded(starts, self.ends[rows].astype(np.int64) - starts)


class Texts:
    def __init__(self, blocks: Lists) -> None:
        self._blocks = blocks

    def __getitem__(self, row: int) -> str:
        block, at = divmod(row, TEXTS_IN_BLOCK)
        return zstd.decompress(self._blocks.values[self._blocks.span(block)]).split(_TEXT_END)[at].decode()


def text_blocks(texts: Any) -> list[bytes]:
    """An Arrow column of texts, as `Texts` reads them."""
    ends, content = text_buffers(texts)
    closed, compressor = np.insert(content, ends[1:], _TEXT_END[0]).data, zstd.ZstdCompressor(1)
    bounds = [*(ends + np.arange(len(ends)))[:-1:TEXTS_IN_BLOCK].tolist(), len(closed)]
    return [compressor.compress(closed[a:b], compressor.FLUSH_FRAME) for a, b in pairwise(bounds)]


def text_buffers(texts: Any) -> tuple[Array, Array]:
    """Where each of an Arrow column's texts starts and the last one ends, and their bytes."""
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1)
    return bounds, np.frombuffer(content, np.uint8, bounds[-1])


def column(batch: Any, key: int | str) -> Array:
    """A numeric Arrow column without a copy. `to_numpy` would import pandas."""
    return np.from_dlpack(batch[key])


def list_column(batch: Any, key: str) -> tuple[Array, Array]:
    """The sizes and the values of an Arrow column of lists of numbers."""
    lists = batch[key]
    return np.diff(np.from_dlpack(lists.offsets)), np.from_dlpack(lists.values)


def chunks(size: int, step: int = CHUNK) -> Iterator[slice]:
    return (slice(start, min(size, start + step)) for start in range(0, size, step))


def expanded(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """For every place in some ranges, which range it is in, and the place."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(sizes) + sizes)[owners]


def is_first(values: Array) -> Flags:
    """Whether each value differs from the one before it."""
    flags = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=flags[1:])
    return flags


def place_in_run(starts_run: Flags) -> Ints:
    places = np.arange(len(starts_run))
    return places - np.maximum.accumulate(places * starts_run)


def is_among(values: Array, ordered: Array) -> Flags:
    return np.asarray(looked_up(values, ordered, None), bool)


def looked_up(wanted: Array, keys: Array, values: Array | None) -> Array:
    """The value beside each wanted one of some sorted keys, or else 0."""
    if not len(keys):
        return np.zeros(len(wanted), bool if values is None else values.dtype)
    places = keys.searchsorted(wanted.astype(keys.dtype, copy=False))  # or numpy would convert all the keys
    is_found = keys.take(places, mode="clip") == wanted
    return np.asarray(is_found if values is None else values.take(places, mode="clip") * is_found)


def runs(ordered: Array) -> Iterator[tuple[Array, Ints]]:
    """The distinct values of a long sorted array and their counts, a part at a time. There is at least one part."""
    yield ordered[:0], np.zeros(0, np.int64)
    start = 0
    while start < len(ordered):
        part = ordered[start : start + CHUNK]
        firsts, end = np.flatnonzero(is_first(part)), int(ordered.searchsorted(part[-1], "right"))
        yield part[firsts], np.diff(firsts, append=end - start)
        start = end
