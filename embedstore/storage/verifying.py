"""Checking all of a store: its blocks, the artefacts made from them, and its caches."""

from pathlib import Path

import numpy as np

from embedstore.storage.blocks import Blocks
from embedstore.storage.environment import damaged, passes_apart
from embedstore.storage.folder import MADE_BY, Made, Shelf, required_blocks
from embedstore.storage.layout import Block, StoreManifest
from embedstore.storage.segments import INDEX_FOLDER, is_index_intact
from embedstore.storage.vector_cache import cache_folders, check_cache
from kbindex.core.errors import StorageError
from kbindex.core.progress import notice
from kbindex.core.publish import discard, sole_writer


def verify(folder: Path, repair: bool) -> None:
    if not passes_apart(_check_all, folder):  # a second look, part by part, tells what is damaged
        if not passes_apart(_check_blocks, folder):
            raise damaged(folder, "its pages cannot be read")
        for cache in (cache for cache in cache_folders(folder) if not passes_apart(check_cache, cache)):
            if not repair:
                raise StorageError(f"The cache {cache} is damaged. Make it again with `kbindex verify --repair`.")
            notice(f"Removing the damaged cache {cache}. It fills again as it is used.")
            discard(cache)
    if not is_index_intact(folder):
        if not repair:
            raise StorageError(f"{folder / INDEX_FOLDER} is damaged. Make it again with `kbindex verify --repair`.")
        notice(f"Removing the damaged {folder / INDEX_FOLDER}. It is made again when it is needed.")
        discard(folder / INDEX_FOLDER)
    for shelf in (Shelf(folder, kind, Made) for kind in MADE_BY):
        for name in shelf.names():
            shelf.load(name)
    if repair and required_blocks(folder).manifest().summed_from:
        with sole_writer(folder, "store"):
            required_blocks(folder).add_missing_sums()


def _check_all(folder: Path) -> bool:
    return _check_blocks(folder) and all(map(check_cache, cache_folders(folder)))


def _check_blocks(folder: Path) -> bool:
    blocks = required_blocks(folder)
    before, documents, mentions = blocks.manifest(), 0, 0
    try:
        for block in blocks.each(vectors=True, documents=True):
            if problem := _problem(blocks, block, before):
                raise damaged(folder, f"block {block.number} {problem}")
            documents, mentions = documents + len(block.documents), mentions + len(block.mentions.serials)
        if (documents, mentions) != (before.documents, before.mentions):
            raise damaged(folder, "its counts do not match its contents")
    except StorageError:
        if blocks.manifest().revision != before.revision:
            raise StorageError(f"{folder} changed while it was checked. Check it when the writer has ended.") from None
        raise
    return True


def _problem(blocks: Blocks, block: Block, manifest: StoreManifest) -> str | None:
    surfaces = [surface for _, encoded in block.encoded() for surface in encoded.surfaces]
    if surfaces != block.mentions.surfaces:
        return "has mentions that its texts do not"
    if not blocks.is_indexed(block, manifest):
        return "is missing from the index"
    is_plausible = not surfaces or (
        block.vectors.shape[1] == manifest.encoder.dimensions and np.isfinite(block.vectors).all()
    )
    return None if is_plausible and blocks.has_intact_vectors(block.number, manifest) else "has broken vectors"
