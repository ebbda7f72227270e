"""Store: a corpus's mentions and their vectors."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from embedstore.corpora.corpus import CorpusLike
from embedstore.documents import Span, as_document
from embedstore.embedding import Embedded, Estimate, Settings, document_key, embed, estimate
from embedstore.models.encoders import Pooling
from embedstore.nearest import Neighbour, Neighbours
from embedstore.pipeline import Encoded, Pipeline
from embedstore.storage.folder import required_blocks
from embedstore.storage.layout import StoreManifest
from embedstore.vectors import unit_rows
from kbindex.core.arguments import as_path
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, folder_bytes
from kbindex.core.publish import sole_writer
from kbindex.kb import KnowledgeBase, KnowledgeBaseLike
from kbindex.names import name_key
from kbindex.snapshot import Snapshot


class Batch(Struct):
    """Mentions as columns. `documents` holds their documents' serial numbers."""

    documents: list[int]
    starts: list[int]
    ends: list[int]
    surfaces: list[str]
    vectors: NDArray[np.float16]


type StoreLike = "Store | PathLike"


class Store:
    """A corpus's documents, with their mentions and a vector for each. It sees what writers commit."""

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path, "The store")
        self.blocks = required_blocks(self.path)
        self._neighbours = Neighbours(self.blocks)

    def __repr__(self) -> str:
        manifest = self.manifest
        return f"<Store {self.path}: {manifest.mentions:,} mentions in {manifest.documents:,} documents>"

    @classmethod
    def open(cls, path: PathLike) -> Store:
        """The store in a folder. `Store.embed` makes one."""
        return cls(path)

    @classmethod
    def of(cls, store: StoreLike) -> Store:
        """A store as it is, or the one at a path."""
        return store if isinstance(store, Store) else cls(store)

    @staticmethod
    def embed(
        corpus: CorpusLike,
        path: StoreLike,
        *,
        kb: KnowledgeBaseLike | None = None,
        encoder: str | None = None,
        layer: int | None = None,
        pooling: Pooling | None = None,
        window: int | None = None,
        finder: str | None = None,
        only: Literal["unambiguous", "all"] | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> Embedded:
        """Add a corpus to the store at `path`, making it if need be. Called again, it resumes.

        An option that is None is as the store has it, or the default in a new store.
        """
        settings = Settings(_snapshot(kb), encoder, layer, pooling, window, finder, only, workers)
        return embed(corpus, folder_of(path), settings, scheduler)

    @staticmethod
    def estimate(
        corpus: CorpusLike,
        path: StoreLike,
        *,
        kb: KnowledgeBaseLike | None = None,
        encoder: str | None = None,
        layer: int | None = None,
        pooling: Pooling | None = None,
        window: int | None = None,
        finder: str | None = None,
        only: Literal["unambiguous", "all"] | None = None,
        workers: int | None = None,
    ) -> Estimate:
        """What `embed` would take, from a sample. Nothing is written."""
        settings = Settings(_snapshot(kb), encoder, layer, pooling, window, finder, only, workers)
        return estimate(corpus, folder_of(path), settings)

    @property
    def manifest(self) -> StoreManifest:
        return self.blocks.manifest()

    def pipeline(self, kb: KnowledgeBase | None = None, finder: str | None = None) -> Pipeline:
        """The store's own way from text to vectors."""
        manifest = self.manifest
        return Pipeline(manifest.encoder, finder or manifest.finder, _snapshot(kb))

    def batches(self) -> Iterator[Batch]:
        """All mentions with their vectors, a block at a time, without reading the texts."""
        for block in self.blocks.each(vectors=True, documents=False):
            if block.mentions.serials:
                columns = block.mentions
                yield Batch(columns.serials, columns.starts, columns.ends, columns.surfaces, block.vectors)

    def documents(self) -> Iterator[Encoded]:
        """Each document with its spans and vectors, in the order of storing."""
        for block in self.blocks.each(vectors=True, documents=True):
            yield from (encoded for _, encoded in block.encoded())

    def document(self, identifier: str | int, source: PathLike | None = None) -> Encoded:
        """A document's text, spans and vectors. Its `source` is needed only if the id occurs in several."""
        names = () if source is None else source_names(source)
        places = filter(None, (self.blocks.locate(document_key(name, identifier)) for name in names))
        numbers = [number for number, _ in places] or [number for number, _ in self._matching([identifier], source)]
        found = [
            encoded
            for block in self.blocks.each(dict.fromkeys(numbers), vectors=True, documents=True)
            for stored, encoded in block.encoded()
            if str(stored.id) == str(identifier) and (source is None or stored.source in names)
        ]
        if len({encoded.document.source for encoded in found}) != 1:
            raise InputError(
                f"{len(found)} documents in {self.path} have the id {identifier!r}. Check it, or name the source."
            )
        return found[0]

    def has_source(self, source: PathLike) -> bool:
        """Whether any document is of this file, or of a source of this name."""
        return any(self._matching((), source))

    def vectors_of(self, surface: str) -> NDArray[np.float16]:
        """The vectors of every mention of a name, compared as `lookup` compares names."""
        key = name_key(surface)
        parts = [
            block.vectors[[name_key(other) == key for other in block.mentions.surfaces]]
            for block in self.blocks.each(self.blocks.numbers_with(surface), vectors=True, documents=False)
        ]
        return np.concatenate([np.empty((0, self.manifest.encoder.dimensions), np.float16), *parts])

    def nearest(self, text: str, phrase: str | Span, limit: int = 10, *, exact: bool = False) -> list[Neighbour]:
        """The stored mentions most like a phrase as `text` uses it, by an index unless the search is to be `exact`."""
        if isinstance(phrase, str) and phrase not in text:
            raise InputError(f"{phrase!r} does not occur in the text. Give it exactly as it is written there.")
        span = (text.index(phrase), text.index(phrase) + len(phrase)) if isinstance(phrase, str) else phrase
        query = unit_rows(self.pipeline()([as_document(text, [span])])[0][1])[0]
        return self._neighbours.nearest(query, limit, exact) if limit > 0 else []

    def remove(self, identifiers: Iterable[str | int] = (), source: PathLike | None = None) -> int:
        """Remove the documents with these ids, or all of a source's. Returns how many."""
        wanted = [identifiers] if isinstance(identifiers, str) else list(identifiers)
        if not wanted and source is None:
            raise InputError("Name the documents to remove: give their ids, their source, or both.")
        with sole_writer(self.path, "store"):
            self.blocks.list_old_blocks()
            found, sources, missing = [], set(), set(map(str, wanted))
            for _, stored in self._matching(wanted, source):
                found.append(stored.identity.key)
                sources.add(stored.source)
                missing.discard(str(stored.id))
            if missing or not found:
                raise InputError(
                    f"{self.path} has no document {min(missing, default=f'from {source}')}. Nothing was removed."
                )
            if len(found) > len(wanted) and len(sources) > 1:
                raise InputError(
                    f"Those ids occur in {len(sources)} sources, such as {min(sources)}. Name one with --source."
                )
            return self.blocks.commit(self.manifest, [], found)

    def export(self, path: PathLike) -> None:
        """Write the mentions with their vectors as .parquet, or the vectors alone, in the same order, as .npy."""
        from embedstore.storage.exporting import export

        export(self.blocks, path)

    def verify(self: StoreLike, *, repair: bool = False) -> None:
        """Raise StorageError if any part of the store is damaged. `Store.verify(path)` checks one without opening it.

        With `repair`, damaged caches are dropped, and vectors from before checksums get theirs.
        """
        from embedstore.storage.verifying import verify

        verify(folder_of(self), repair)

    def info(self) -> dict[str, Any]:
        """The counts, the encoder and finder that made the store, and its size."""
        fields = msgspec.to_builtins(self.manifest)
        for internal in ("blocks_made", "documents_made", "summed_from", "listed_from"):
            del fields[internal]
        return {"path": str(self.path), "mentions": fields["mentions"], **fields, "bytes": folder_bytes(self.path)}

    def _matching(self, identifiers: Iterable[str | int], source: PathLike | None) -> Iterator[tuple[int, Any]]:
        wanted, names = set(map(str, identifiers)), source and source_names(source)
        numbers = (
            self.blocks.numbers_listing("id", wanted) if wanted else self.blocks.numbers_listing("source", names or ())
        )
        for number in numbers:
            for stored in self.blocks.documents(number):
                if (not wanted or str(stored.id) in wanted) and (not names or stored.source in names):
                    yield number, stored


def source_names(source: PathLike) -> tuple[str, str]:
    """What a source may be stored as: a name given with --source, or its file's full path."""
    return str(source), str(Path(source).resolve())


def folder_of(store: StoreLike) -> Path:
    return store.path if isinstance(store, Store) else as_path(store, "The store")


def _snapshot(kb: KnowledgeBaseLike | None) -> Snapshot | None:
    return None if kb is None else KnowledgeBase.of(kb).snapshot
