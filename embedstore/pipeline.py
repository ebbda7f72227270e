"""From documents to mention vectors. The same task runs in local threads and on a cluster."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from embedstore.documents import Document, Span, in_batches
from embedstore.finding.finders import NAMES, FinderSpec, find_mentions, load_finder
from embedstore.models.builtin import files
from embedstore.models.builtin.reader import Reading, load_reader
from embedstore.models.builtin.tokens import DIMENSIONS
from embedstore.models.encoders import EncoderSpec, Sentence, load_encoder
from embedstore.sentences import View, sentence_spans, surface_form
from kbindex.core import tasks
from kbindex.core.errors import ModelError
from kbindex.snapshot import Snapshot

BATCH_CHARS = 60_000
_BATCHES_AHEAD = 6  # so that the model goes on while a linker meets new names
_SENTENCES_AT_ONCE = 2000


class Encoded(Struct):
    """A document with its mentions. `types` is empty unless the built-in model has read it.

    It `is_open` if that model found the spans, so that a linker may still correct them by its KB's names.
    """

    document: Document
    spans: list[Span]
    vectors: NDArray[np.float16]
    types: list[str] = []
    is_open: bool = False
    proposed: list[float] = []  # how sure the linker was of each span that it put in, and 0 for the others

    @property
    def surfaces(self) -> list[str]:
        return [surface_form(self.document.text[start:end]) for start, end in self.spans]


class Pipeline(Struct, frozen=True):
    """Plain settings, so that it can be sent to a worker. Without an encoder it only finds mentions."""

    encoder: EncoderSpec | None
    finder: FinderSpec | str | None = None
    kb: Snapshot | None = None
    only_unambiguous: bool = False
    workers: int | None = None

    def finder_spec(self) -> FinderSpec:
        """Resolved when first needed, so that documents with their own spans never fetch a model."""
        return self.finder if isinstance(self.finder, FinderSpec) else _resolved(self.finder)

    def how_chosen(self, document: Document) -> object:
        """What, besides the document, decides which mentions it gets."""
        finder = self.finder_spec() if document.mentions is None else None
        by_kb = self.only_unambiguous or (finder is not None and finder.name == NAMES)
        return finder, self.only_unambiguous, (self.kb.id, self.kb.edition) if self.kb and by_kb else None

    def spans(self, documents: Sequence[Document]) -> list[list[Span]]:
        return [found.spans for found in replace(self, encoder=None)(documents)]

    def __call__(self, documents: Sequence[Document]) -> list[Reading]:
        texts, spans = [document.text for document in documents], [document.spans for document in documents]
        if None in spans and self.finder_spec().name != files.NAME:
            finder = load_finder(self.finder_spec(), self.kb, self._workers())
            found = iter(find_mentions(finder, [text for text, own in zip(texts, spans, strict=True) if own is None]))
            spans = [next(found) if own is None else own for own in spans]
        results = [self._chosen(text, found) for text, found in zip(texts, self._read(texts, spans), strict=True)]
        if self.encoder and not self.encoder.is_builtin:
            vectors = self._by_sentence(self.encoder, texts, [found.spans for found in results])
            results = [found._replace(vectors=own) for found, own in zip(results, vectors, strict=True)]
        return results

    def encode(self, documents: Sequence[Document]) -> list[Encoded]:
        return self._encoded(documents, self(documents))

    def stream(self, documents: Iterable[Document], scheduler: str | None = None) -> Iterator[list[Encoded]]:
        from threadpoolctl import threadpool_limits

        # With two tasks at once, one's tokenising hides behind the other's model. BLAS's idle threads would spin.
        with (
            tasks.dask_cluster(scheduler) if scheduler else tasks.threads(2, _BATCHES_AHEAD) as runner,
            threadpool_limits(1, "blas"),
        ):
            for batch, results in runner.map(self, in_batches(documents, BATCH_CHARS)):
                yield self._encoded(batch, results)

    def _encoded(self, documents: Sequence[Document], readings: list[Reading]) -> list[Encoded]:
        def is_open(document: Document) -> bool:
            return document.mentions is None and self.finder_spec().name == files.NAME and not self.only_unambiguous

        return [Encoded(each, *reading, is_open(each)) for each, reading in zip(documents, readings, strict=True)]

    def _read(self, texts: list[str], spans: list[list[Span] | None]) -> Iterator[Reading]:
        """The built-in model's pass, over the texts that need it for their mentions or their vectors."""
        encodes = self.encoder is not None and self.encoder.is_builtin
        if self.encoder and encodes and self.encoder.revision != files.revision():
            raise ModelError("The store was made by another version of the built-in model. Embed into a new store.")
        needing = [at for at, own in enumerate(spans) if own is None or (encodes and own)]
        readings = (
            load_reader(self._workers()).read([texts[at] for at in needing], [spans[at] for at in needing])
            if needing
            else []
        )
        by_place, width = dict(zip(needing, readings, strict=True)), DIMENSIONS * encodes
        for at, own in enumerate(spans):
            if reading := by_place.get(at):
                yield reading._replace(vectors=reading.vectors[:, :width].astype(np.float16))
            else:
                yield Reading(own or [], np.zeros((len(own or []), width), np.float16), [])

    def _chosen(self, text: str, found: Reading) -> Reading:
        if not (self.only_unambiguous and self.kb):
            return found
        statuses = (self.kb.lookup(surface_form(text[start:end])).status for start, end in found.spans)
        kept = [at for at, status in enumerate(statuses) if status == "unambiguous"]
        return Reading(
            [found.spans[at] for at in kept], found.vectors[kept], found.types and [found.types[at] for at in kept]
        )

    def _by_sentence(self, spec: EncoderSpec, texts: list[str], spans: list[list[Span]]) -> list[NDArray[np.float16]]:
        ends = np.cumsum([0, *map(len, spans)])
        vectors = np.zeros((ends[-1], spec.dimensions), np.float16)
        sentences = (
            (sentence, [first + at for at in members])
            for text, own, first in zip(texts, spans, ends, strict=False)
            for sentence, members in _sentences(text, own)
        )
        while part := list(islice(sentences, _SENTENCES_AT_ONCE)):
            encoded = load_encoder(spec, self._workers()).encode([sentence for sentence, _ in part])
            vectors[[row for _, rows in part for row in rows]] = encoded.clip(-65504, 65504)
        return [vectors[start:end] for start, end in pairwise(ends)]

    def _workers(self) -> int:
        return self.workers or tasks.core_count()


_resolved = lru_cache(maxsize=8)(FinderSpec.resolve)


def _sentences(text: str, spans: list[Span]) -> Iterator[tuple[Sentence, list[int]]]:
    """Each sentence that has mentions, with their places in `spans`."""
    if not spans:
        return
    bounds = sentence_spans(text, spans)
    starts = [start for start, _ in bounds]
    members: dict[int, list[int]] = {}
    for at, (start, _) in enumerate(spans):
        members.setdefault(bisect_right(starts, start) - 1, []).append(at)
    for number, own in members.items():
        view = View(text, bounds[number])
        yield (view.text, tuple(view.in_view(spans[at]) for at in own)), own
