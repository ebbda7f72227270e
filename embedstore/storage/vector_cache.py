"""Vectors of texts, kept so that they are made once. An entry that is damaged counts as missing."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from embedstore.storage.environment import Environment
from kbindex.core.checksums import checksum
from kbindex.core.errors import StorageError
from kbindex.core.files import cache_folder
from kbindex.core.publish import discard

_FOLDER, _VERSION, _TABLES = "entity-vectors", 2, {"entries": False}


class VectorCache:
    def __init__(self, store_folder: Path, name: str) -> None:
        home = store_folder if os.access(store_folder, os.W_OK) else cache_folder()
        self._folder = home / _FOLDER / f"{name}-{_VERSION}"
        discard(home / _FOLDER / name)  # of the version without checksums
        try:
            self._environment = self._open()
        except StorageError:
            discard(self._folder)
            self._environment = self._open()

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        table, wanted = self._environment.tables["entries"], list(keys)
        entries = self._environment.read(lambda transaction: [transaction.get(key, db=table) for key in wanted])
        return {key: entry[:-4] for key, entry in zip(wanted, entries, strict=True) if entry and _is_sound(key, entry)}

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        def write(transaction: Any) -> None:
            for key, value in entries.items():
                transaction.put(key, value + checksum(key, value).to_bytes(4), db=self._environment.tables["entries"])

        self._environment.write(write)

    def _open(self) -> Environment:
        self._folder.mkdir(parents=True, exist_ok=True)
        return Environment.of(self._folder, _TABLES)


def _is_sound(key: bytes, entry: bytes) -> bool:
    return checksum(key, entry[:-4]).to_bytes(4) == entry[-4:]


def cache_folders(store_folder: Path) -> list[Path]:
    return sorted(store_folder.glob(f"{_FOLDER}/*-{_VERSION}"))


def check_cache(folder: Path) -> bool:
    try:
        environment = Environment.of(folder, _TABLES)
        table = environment.tables["entries"]
        return environment.read(lambda transaction: all(_is_sound(*entry) for entry in transaction.cursor(table)))
    except StorageError:
        return False
