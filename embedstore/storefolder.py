"""A store's folder: the LMDB files, and the artefacts (clusterings, rankers) that are made from them."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from embedstore.blocks import FORMAT, Blocks, StoreManifest
from embedstore.environment import DATA_FILE
from kbindex import KnowledgeBase
from kbindex.core.errors import InputError, StorageError, require_format
from kbindex.core.publish import staged

_NAME = re.compile(r"\w[\w.-]{0,63}")


def existing_blocks(folder: Path) -> Blocks | None:
    if not (folder / DATA_FILE).exists():
        return None
    blocks = Blocks(folder)
    if (manifest := blocks.raw_manifest()) is None:
        return None
    require_format(msgspec.json.decode(manifest)["format"], FORMAT, f"The store at {folder}")
    return blocks


class Provenance(Struct):
    """The KB generation and store revision that an artefact came from."""

    kb_id: str | None
    kb_path: str | None
    kb_generation: int | None
    store_revision: int
    created: str

    @classmethod
    def now(cls, kb: KnowledgeBase | None, store: StoreManifest) -> "Provenance":
        created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        if kb is None:
            return cls(None, None, None, store.revision, created)
        return cls(kb.generation.manifest.id, str(kb.path), kb.generation.manifest.generation, store.revision, created)

    def require_related(self, kb: KnowledgeBase, what: str, remedy: str) -> None:
        if self.kb_id not in (None, kb.generation.manifest.id):
            raise StorageError(
                f"{what} came from another KB ({self.kb_path}) than {kb.path}. Use that KB, or {remedy}."
            )

    def is_stale(self, kb: KnowledgeBase | None, store: StoreManifest) -> bool:
        """Without a KB, the one that it came from is asked, if it is still there."""
        if kb is None and self.kb_path:
            try:
                kb = KnowledgeBase.open(self.kb_path)
            except StorageError:
                kb = None
        now = self.now(kb, store)
        newer_kb = bool(kb and self.kb_id) and (now.kb_id, now.kb_generation) != (self.kb_id, self.kb_generation)
        return newer_kb or store.revision != self.store_revision


class Shelf:
    """Named artefacts of one kind. Each is a single file, so replacing it is atomic and readers keep the old one."""

    def __init__(self, store_folder: Path, kind: str, suffix: str) -> None:
        self._folder, self._suffix = store_folder / kind, suffix

    def path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot be a name. Use letters, digits, dots and hyphens.")
        return self._folder / (name + self._suffix)

    def names(self) -> list[str]:
        return sorted(path.name.removesuffix(self._suffix) for path in self._folder.glob(f"[!.]*{self._suffix}"))

    def summaries(self, header: Any, kb: KnowledgeBase | None, store: StoreManifest) -> dict[str, dict[str, Any]]:
        """Each artefact's header, which has a `provenance`, and whether it is stale."""
        from kbindex.core.artefacts import load_artefact

        headers = {name: load_artefact(self.path(name), header, with_arrays=False)[0] for name in self.names()}
        return {
            name: {"stale": h.provenance.is_stale(kb, store), **msgspec.to_builtins(h)} for name, h in headers.items()
        }

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        target = self.path(name)
        self._folder.mkdir(exist_ok=True)
        with staged(target) as draft:
            yield draft

    def require_writable(self, name: str) -> None:
        self.path(name)
        if not os.access(self._folder.parent, os.W_OK):
            raise StorageError(f"{self._folder.parent} is read-only. Copy the store, or change its rights.")
