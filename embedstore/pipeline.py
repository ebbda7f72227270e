"""From documents to mention vectors. The same task runs in local threads and on a cluster."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from embedstore.documents import Document, Span, in_batches
from embedstore.finding.finders import NAMES, FinderSpec, find_mentions, load_finder
from embedstore.models.encoders import EncoderSpec, Sentence, load_encoder
from embedstore.sentences import View, sentence_spans, surface_form
from kbindex.core import tasks
from kbindex.snapshot import Snapshot

BATCH_CHARS = 60_000
_SENTENCES_AT_ONCE = 2000


class Encoded(Struct):
    document: Document
    spans: list[Span]
    vectors: NDArray[np.float16]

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
        unmarked = [document.text for document in documents if document.mentions is None]
        found: Iterator[list[Span]] = iter(())
        if unmarked:
            found = iter(find_mentions(load_finder(self.finder_spec(), self.kb, self._workers()), unmarked))
        spans = [next(found) if document.mentions is None else document.spans or [] for document in documents]
        if self.only_unambiguous and self.kb:
            lookup = self.kb.lookup
            spans = [
                [(s, e) for s, e in own if lookup(surface_form(document.text[s:e])).status == "unambiguous"]
                for document, own in zip(documents, spans, strict=True)
            ]
        return spans

    def __call__(self, documents: Sequence[Document]) -> list[tuple[list[Span], NDArray[np.float16]]]:
        spans = self.spans(documents)
        ends = np.cumsum([0, *map(len, spans)])
        vectors = np.zeros((ends[-1], self.encoder.dimensions if self.encoder else 0), np.float16)
        if self.encoder and len(vectors):
            encoder = load_encoder(self.encoder, self._workers())
            sentences = (
                (sentence, [first + at for at in members])
                for document, own, first in zip(documents, spans, ends, strict=False)
                for sentence, members in _sentences(document.text, own)
            )
            while part := list(islice(sentences, _SENTENCES_AT_ONCE)):
                encoded = encoder.encode([sentence for sentence, _ in part])
                vectors[[row for _, rows in part for row in rows]] = encoded.clip(-65504, 65504)
        return [(own, vectors[start:end]) for own, start, end in zip(spans, ends, ends[1:], strict=False)]

    def encode(self, documents: Sequence[Document]) -> list[Encoded]:
        return [Encoded(document, *result) for document, result in zip(documents, self(documents), strict=True)]

    def stream(self, documents: Iterable[Document], scheduler: str | None = None) -> Iterator[list[Encoded]]:
        # With two tasks at once, one's tokenising hides behind the other's model.
        with tasks.dask_cluster(scheduler) if scheduler else tasks.threads(2) as runner:
            for batch, results in runner.map(self, in_batches(documents, BATCH_CHARS)):
                yield [Encoded(document, *result) for document, result in zip(batch, results, strict=True)]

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
