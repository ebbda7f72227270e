"""Checksums of bytes, of files and of the folders that we write once and never change."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

SUMS_FILE = "checksums.json"


class Sum(NamedTuple):
    size: int
    crc32: int


def checksum(*parts: Any, start: int = 0) -> int:
    """The CRC-32 of buffers, one after another."""
    from isal.isal_zlib import crc32

    for part in parts:
        start = crc32(part, start)
    return start


def file_checksum(path: Path, start: int = 0) -> int:
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            start = checksum(block, start=start)
    return start


def write_sums(folder: Path, names: list[str], known: Mapping[str, Sum] = {}) -> None:
    """A file that is `known` keeps its sum, so that damage is not carried over as sound."""
    sums = {
        name: known.get(name) or Sum((folder / name).stat().st_size, file_checksum(folder / name)) for name in names
    }
    (folder / SUMS_FILE).write_bytes(msgspec.json.encode(sums))


def read_sums(folder: Path) -> dict[str, Sum]:
    """Empty if the list itself is missing or damaged."""
    try:
        return msgspec.json.decode((folder / SUMS_FILE).read_bytes(), type=dict[str, Sum])
    except FileNotFoundError, msgspec.MsgspecError, UnicodeError:
        return {}


def is_intact(path: Path, expected: Sum | None, by_size_alone: bool = False) -> bool:
    if expected is None or not path.is_file() or path.stat().st_size != expected.size:
        return False
    return by_size_alone or file_checksum(path) == expected.crc32


def is_folder_intact(folder: Path, by_size_alone: bool = False) -> bool:
    sums = read_sums(folder)
    return bool(sums) and all(is_intact(folder / name, each, by_size_alone) for name, each in sums.items())
