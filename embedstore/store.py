"""Store: a corpus's mentions and their vectors."""

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from embedstore import embedding
from embedstore.blocks import Block, StoreManifest
from embedstore.corpora.corpus import CorpusLike
from embedstore.documents import Span, as_document
from embedstore.embedding import Embedded, Estimate, Settings
from embedstore.pipeline import Encoded, Pipeline
from embedstore.sentences import sentence_around
from embedstore.storefolder import existing_blocks
from kbindex import KnowledgeBase
from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import PathLike, folder_bytes
from kbindex.core.publish import sole_writer
from kbindex.core.zstd import zstd
from kbindex.names import name_key


class Batch(Struct):
    """Mentions as columns. `documents` holds their documents' serial numbers."""

    documents: list[int]
    starts: list[int]
    ends: list[int]
    surfaces: list[str]
    vectors: NDArray[np.float16]


class Neighbour(Struct):
    text: str
    similarity: float
    sentence: str
    source: str
    document: str | int | None
    start: int
    end: int


class Store:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        blocks = existing_blocks(self.path)
        if blocks is None:
            raise StorageError(f"There is no store at {path}. Make one with: kbindex embed CORPUS --store {path}")
        self.blocks = blocks

    @classmethod
    def open(cls, path: PathLike) -> "Store":
        return cls(path)

    @classmethod
    def of(cls, store: "Store | PathLike") -> "Store":
        return store if isinstance(store, Store) else cls(store)

    @staticmethod
    def embed(corpus: CorpusLike, path: PathLike, *, scheduler: str | None = None, **settings: Any) -> Embedded:
        """Add a corpus to the store at `path`, making it if need be. Called again, it resumes.

        The settings are kb, encoder, layer, pooling, window, finder, only and workers.
        """
        return embedding.embed(corpus, Path(path).absolute(), Settings(**settings), scheduler)

    @staticmethod
    def estimate(corpus: CorpusLike, path: PathLike, **settings: Any) -> Estimate:
        """What `embed` would take, from a sample. Nothing is written."""
        return embedding.estimate(corpus, Path(path).absolute(), Settings(**settings))

    @property
    def manifest(self) -> StoreManifest:
        return self.blocks.manifest()

    def pipeline(self, kb: KnowledgeBase | None = None, finder: str | None = None) -> Pipeline:
        """The store's own way from text to vectors."""
        manifest = self.manifest
        return Pipeline(manifest.encoder, finder or manifest.finder, Pipeline.kb_reference(kb))

    def batches(self) -> Iterator[Batch]:
        for block in self.blocks.each(vectors=True, documents=False):
            if block.mentions.serials:
                columns = block.mentions
                yield Batch(columns.serials, columns.starts, columns.ends, columns.surfaces, block.vectors)

    def documents(self) -> Iterator[Encoded]:
        for block in self.blocks.each(vectors=True, documents=True):
            yield from (encoded for _, encoded in block.encoded())

    def document(self, identifier: str | int, source: PathLike | None = None) -> Encoded:
        """A document's text, spans and vectors. Without its `source` the store is searched for it."""
        place = source and self.blocks.locate(embedding.document_key(source_name(source), identifier))
        numbers = [place[0]] if place else [number for number, _ in self._matching([identifier], source)]
        found = [
            encoded
            for block in self.blocks.each(dict.fromkeys(numbers), vectors=True, documents=True)
            for stored, encoded in block.encoded()
            if str(stored.id) == str(identifier) and (source is None or stored.source == source_name(source))
        ]
        if len({encoded.document.source for encoded in found}) != 1:
            raise InputError(
                f"{len(found)} documents in {self.path} have the id {identifier!r}. Check it, or name the source."
            )
        return found[0]

    def vectors_of(self, surface: str) -> NDArray[np.float16]:
        """The vectors of every mention of a name, compared as `lookup` compares names."""
        key = name_key(surface)
        parts = [
            block.vectors[[name_key(other) == key for other in block.mentions.surfaces]]
            for block in self.blocks.each(self.blocks.numbers_with(surface), vectors=True, documents=False)
        ]
        return np.concatenate([np.empty((0, self.manifest.encoder.dimensions), np.float16), *parts])

    def nearest(self, text: str, phrase: str | Span, limit: int = 10) -> list[Neighbour]:
        """The stored mentions most like a phrase as `text` uses it, by an exact scan."""
        if isinstance(phrase, str) and phrase not in text:
            raise InputError(f"{phrase!r} does not occur in the text. Give it exactly as it is written there.")
        span = (text.index(phrase), text.index(phrase) + len(phrase)) if isinstance(phrase, str) else phrase
        query = unit_rows(self.pipeline()([as_document(text, [span])])[0][1])[0]
        best: list[tuple[float, int, int, int, int]] = []
        for block in self.blocks.each(vectors=True, documents=False):
            if columns := block.mentions.serials and block.mentions:
                scores = unit_rows(block.vectors) @ query
                rows = np.argsort(-scores)[:limit].tolist()
                best += [
                    (float(scores[r]), block.number, columns.serials[r], columns.starts[r], columns.ends[r])
                    for r in rows
                ]
                best = heapq.nlargest(limit, best)
        return [
            Neighbour(d.text[start:end], score, sentence_around(d.text, (start, end)), d.source, d.id, start, end)
            for score, number, serial, start, end in best
            for block in self.blocks.each([number], vectors=False, documents=True)
            for d in block.documents
            if d.serial == serial
        ]

    def remove(self, identifiers: Iterable[str | int] = (), source: PathLike | None = None) -> int:
        """Remove the documents with these ids, or all of a source's. Returns how many."""
        wanted = [identifiers] if isinstance(identifiers, str) else list(identifiers)
        if not wanted and source is None:
            raise InputError("Name the documents to remove: give their ids, their source, or both.")
        with sole_writer(self.path, "store"):
            found = list(self._matching(wanted, source))
            sources = {stored.source for _, stored in found}
            missing = set(map(str, wanted)) - {str(stored.id) for _, stored in found}
            if missing or not found:
                raise InputError(
                    f"{self.path} has no document {min(missing, default=f'from {source}')}. Nothing was removed."
                )
            if len(found) > len(wanted) and len(sources) > 1:
                raise InputError(
                    f"Those ids occur in {len(sources)} sources, such as {min(sources)}. Name one with --source."
                )
            return self.blocks.commit(self.manifest, [], [stored.identity.key for _, stored in found])

    def export(self, path: PathLike) -> None:
        """Write the mentions with their vectors as .parquet, or the vectors alone, in the same order, as .npy."""
        from embedstore.exporting import export

        export(self, path)

    def verify(self) -> None:
        """Raise StorageError if any part of the store disagrees with another."""
        before, documents, mentions = self.manifest, 0, 0
        try:
            for block in self.blocks.each(vectors=True, documents=True):
                self._verify_block(block, before.encoder.dimensions)
                documents, mentions = documents + len(block.documents), mentions + len(block.mentions.serials)
            if (documents, mentions) != (before.documents, before.mentions):
                raise ValueError("its counts do not match its contents")
        except (ValueError, TypeError, msgspec.MsgspecError, zstd.ZstdError) as error:
            if self.manifest.revision != before.revision:
                raise StorageError(
                    f"{self.path} changed while it was checked. Check it when the writer has ended."
                ) from None
            raise StorageError(
                f"The store at {self.path} is damaged: {error}. Embed the corpus into a new store."
            ) from None

    def info(self) -> dict[str, Any]:
        fields = {key: value for key, value in msgspec.to_builtins(self.manifest).items() if not key.endswith("_made")}
        return {"path": str(self.path), "mentions": fields["mentions"], **fields, "bytes": folder_bytes(self.path)}

    def _verify_block(self, block: Block, dimensions: int) -> None:
        surfaces = []
        for stored, encoded in block.encoded():
            surfaces += encoded.surfaces
            if self.blocks.locate(stored.identity.key) != (block.number, stored.identity.digest):
                raise ValueError(f"document {stored.id} is missing from the index")
        if surfaces != block.mentions.surfaces:
            raise ValueError(f"block {block.number} has mentions that its texts do not")
        if surfaces and (block.vectors.shape[1] != dimensions or not np.isfinite(block.vectors).all()):
            raise ValueError(f"block {block.number} has broken vectors")

    def _matching(self, identifiers: Iterable[str | int], source: PathLike | None) -> Iterator[tuple[int, Any]]:
        wanted, name = set(map(str, identifiers)), source and source_name(source)
        for block in self.blocks.each(vectors=False, documents=True):
            for stored in block.documents:
                if (not wanted or str(stored.id) in wanted) and (not source or stored.source in (name, str(source))):
                    yield block.number, stored


def source_name(source: PathLike) -> str:
    """A file's full path, or a name given with --source."""
    path = Path(source)
    return str(path.resolve()) if path.exists() or path.suffix else str(source)


def unit_rows(vectors: NDArray[Any]) -> NDArray[np.float32]:
    """Rows of length one in float32. A row of zeros stays so."""
    rows = vectors.astype(np.float32)
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]
    return rows
