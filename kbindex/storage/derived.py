"""The folders that are derived from a layer. A build makes them, and one that is missing is made when needed."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from kbindex.core.checksums import is_folder_intact, write_sums
from kbindex.core.files import cache_folder
from kbindex.storage.generations import Generation
from kbindex.storage.manifest import MAIN

if TYPE_CHECKING:
    from kbindex.storage.database import Connection

CATALOGUE, FORMS, SPELLINGS = "catalogue", "forms", "spellings"
_PURPOSES = {CATALOGUE: "search", FORMS: "linking", SPELLINGS: "matching"}
_VERSION = 5


def derived_folder(
    generation: Generation,
    layer: str,
    part: str,
    write: Callable[["Connection", Path], None],
    connection: "Connection | None",
) -> Path:
    """A writer of the KB gives its `connection`, and with it its limits."""
    folder = _place(generation, layer, part)
    if is_folder_intact(folder, by_size_alone=True):
        return folder
    from contextlib import nullcontext

    from filelock import FileLock

    from kbindex.core.progress import notice
    from kbindex.core.publish import discard, staged
    from kbindex.storage.database import connect

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not is_folder_intact(folder, by_size_alone=True):
            if not connection and layer == MAIN:
                notice(f"Indexing {generation.root} for {_PURPOSES[part]}. This happens once.")
            others = {_place(generation, layer, other) for other in _PURPOSES if other != part}
            for outdated in set(folder.parent.glob(f"{generation.manifest.stamps[layer]}-*/")) - others:
                discard(outdated)
            with staged(folder) as draft, nullcontext(connection) if connection else connect(folder.parent) as opened:
                draft.mkdir()
                write(opened, draft)
                write_sums(draft, sorted(path.name for path in draft.iterdir()))
    return folder


def is_derived(generation: Generation, layer: str, part: str) -> bool:
    return _place(generation, layer, part).exists()


def derived_folders(generation: Generation) -> list[Path]:
    folders = (_place(generation, layer, part) for layer in generation.manifest.layers for part in _PURPOSES)
    return list(filter(Path.exists, folders))


def _place(generation: Generation, layer: str, part: str) -> Path:
    manifest = generation.manifest
    name = Path("derived", f"{manifest.stamps[layer]}-{part}-{manifest.format}-{_VERSION}")
    is_usable = os.access(generation.root, os.W_OK) or is_folder_intact(generation.root / name, by_size_alone=True)
    return (generation.root if is_usable else cache_folder()) / name
