"""Where a layer's relations are kept. They are derived when first needed, and again if they are cut short."""

import os
from pathlib import Path

from kbindex.core.checksums import is_folder_intact
from kbindex.core.files import cache_folder
from kbindex.core.publish import discard, staged
from kbindex.storage.generations import Generation

_VERSION = 3


def derived_folder(generation: Generation, layer: str) -> Path:
    from filelock import FileLock

    folder = _place(generation, layer)
    if not is_folder_intact(folder, by_size_alone=True):
        from kbindex.relations.writer import write_relations

        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not is_folder_intact(folder, by_size_alone=True):
                for outdated in filter(Path.is_dir, folder.parent.glob(f"{generation.manifest.stamps[layer]}-*")):
                    discard(outdated)
                with staged(folder) as draft:
                    write_relations(generation, layer, draft)
    return folder


def damaged_folders(generation: Generation) -> list[Path]:
    folders = (_place(generation, layer) for layer in generation.manifest.layers)
    return [folder for folder in folders if folder.exists() and not is_folder_intact(folder)]


def _place(generation: Generation, layer: str) -> Path:
    name = Path("derived", f"{generation.manifest.stamps[layer]}-{_VERSION}")
    is_usable = os.access(generation.root, os.W_OK) or is_folder_intact(generation.root / name, by_size_alone=True)
    return (generation.root if is_usable else cache_folder()) / name
