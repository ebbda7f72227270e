"""A store's folder: the LMDB files, and the artefacts (clusterings, rankers) that are made from them."""

import os
import re
import time
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from embedstore.storage.blocks import Blocks
from embedstore.storage.environment import DATA_FILE, damaged
from embedstore.storage.layout import StoreManifest
from kbindex.core.artefacts import Arrays, load_artefact, save_artefact
from kbindex.core.errors import InputError, StorageError
from kbindex.core.publish import staged
from kbindex.kb import KnowledgeBase

_NAME = re.compile(r"\w[\w.-]{0,63}")
_SUFFIX = ".safetensors"
MADE_BY = {"clusterings": "cluster --name", "rankers": "train --model"}


def existing_blocks(folder: Path) -> Blocks | None:
    if not (folder / DATA_FILE).exists():
        return None
    if not (folder / DATA_FILE).stat().st_size and any(folder.glob("*/*.safetensors")):
        raise damaged(folder, "it is empty")
    blocks = Blocks(folder)
    if blocks.is_empty():
        return None
    blocks.manifest()  # refuses one that is damaged, or of a later format
    return blocks


def required_blocks(folder: Path) -> Blocks:
    if (blocks := existing_blocks(folder)) is None:
        raise StorageError(f"There is no store at {folder}. Make one with: kbindex embed CORPUS --store {folder}")
    return blocks


class Provenance(Struct):
    """The KB generation and store revision that an artefact came from."""

    kb_id: str | None
    kb_path: str | None
    kb_generation: int | None
    store_revision: int
    created: str

    @classmethod
    def now(cls, kb: KnowledgeBase | None, store: StoreManifest) -> Provenance:
        created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        if kb is None:
            return cls(None, None, None, store.revision, created)
        return cls(kb.snapshot.id, str(kb.path), kb.snapshot.edition, store.revision, created)

    def require_related(self, kb: KnowledgeBase, what: str, remedy: str) -> None:
        if self.kb_id not in (None, kb.snapshot.id):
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


class Made(Struct):
    """The part that every artefact's header has."""

    provenance: Provenance


class _HasProvenance(Protocol):
    provenance: Provenance


class Shelf[Header: _HasProvenance]:
    """Named artefacts of one kind. Each is a single file, so replacing it is atomic and readers keep the old one."""

    def __init__(self, store_folder: Path, kind: str, header: type[Header]) -> None:
        self._folder, self._kind, self._header = store_folder / kind, kind, header

    def path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot be a name. Use letters, digits, dots and hyphens.")
        return self._folder / (name + _SUFFIX)

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob(f"[!.]*{_SUFFIX}"))

    def load(self, name: str, with_arrays: bool = True) -> tuple[Header, Arrays]:
        remedy = f"Make it again with `kbindex {MADE_BY[self._kind]} {name}` and the options that it had"
        return load_artefact(self.path(name), self._header, remedy, with_arrays)

    def save(self, name: str, header: Header, arrays: Arrays) -> None:
        self._folder.mkdir(exist_ok=True)
        with staged(self.path(name)) as draft:
            save_artefact(draft, header, arrays)

    def summaries(self, kb: KnowledgeBase | None, store: StoreManifest) -> dict[str, dict[str, Any]]:
        """Each artefact's header, and whether it is stale."""
        headers = {name: self.load(name, with_arrays=False)[0] for name in self.names()}
        return {
            name: {"stale": h.provenance.is_stale(kb, store), **msgspec.to_builtins(h)} for name, h in headers.items()
        }

    def require_writable(self, name: str) -> None:
        self.path(name)
        if not os.access(self._folder.parent, os.W_OK):
            raise StorageError(f"{self._folder.parent} is read-only. Copy the store, or change its rights.")
