"""Linker: the package's public face."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from msgspec import UNSET

from cluster.describer import Describer
from cluster.saved import DEFAULT_NAME, clusterings
from embedstore import Store
from embedstore.annotated import Annotated
from embedstore.corpora.corpus import CorpusLike, as_documents, with_progress
from embedstore.documents import Document, Span, as_document
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded, Pipeline
from embedstore.storage.layout import digest
from embedstore.words import is_plainly_foreign
from entitylink.answers import Answers
from entitylink.default_ranker import DefaultRanker
from entitylink.evidence.variants import Query
from entitylink.label_free import LabelFreeRanker, train_label_free
from entitylink.outputs.stored import link_stored
from entitylink.overrides import Overrides
from entitylink.rankers import LABEL_FREE, SUPERVISED_MODELS, Ranker, Trained, rankers, require_used_by
from entitylink.results import Linked
from kbindex.core.arguments import require_text
from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import PathLike
from kbindex.core.progress import notice_once
from kbindex.kb import KnowledgeBase, KnowledgeBaseLike, optional_kb
from kbindex.results import Candidate
from kbindex.snapshot import Snapshot

_FOREIGN = (
    "A text is not in English, which the built-in model reads, so many of its names will be missed. "
    "Pass --finder names, or a tagger for its language."
)


class Linker:
    """Links mentions to the entities of one generation of a KB. Make one with `Linker.open`."""

    def __init__(
        self,
        kb: KnowledgeBase | None,
        store: Store | None,
        ranker: Ranker,
        pipeline: Pipeline,
        describer: Describer | None,
        overrides: Overrides,
        threshold: float | None,
    ) -> None:
        self.kb, self.store, self.ranker, self.threshold = kb, store, ranker, threshold
        self.pipeline, self.describer, self.overrides = pipeline, describer, overrides

    def __repr__(self) -> str:
        store = f" with {self.store.path}" if self.store else ""
        return f"<Linker to {self.kb.path if self.kb else 'given candidates'}{store}>"

    @classmethod
    def open(
        cls,
        kb: KnowledgeBaseLike | None,
        store: Store | PathLike | None = None,
        *,
        model: str | None = None,
        finder: str | None = None,
        overrides: PathLike | None = None,
        threshold: float | None = None,
    ) -> Linker:
        """The store's label-free model if it has one, or else the default ranker."""
        _require_known(model)
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"A threshold is a confidence from 0 to 1, not {threshold}.")
        kb, opened = optional_kb(kb), None if store is None else Store.of(store)
        pipeline = (
            opened.pipeline(kb, finder)
            if opened
            else Pipeline(EncoderSpec.resolve(None), finder, kb.snapshot if kb else None)
        )
        ranker: Ranker
        if model in SUPERVISED_MODELS:
            from entitylink.supervised.ranker import open_supervised

            ranker = open_supervised(kb, opened, pipeline.encoder, model)
        elif opened and (model is not None or rankers(opened).path(LABEL_FREE).exists()):
            ranker = LabelFreeRanker(kb, opened)
        else:
            ranker = DefaultRanker(kb, pipeline.encoder)
        has_clusters = kb and opened and clusterings(opened).path(DEFAULT_NAME).exists()
        describer = Describer.open(kb, opened) if opened and has_clusters else None
        if not (ranker.needs_vectors or describer):
            pipeline = msgspec.structs.replace(pipeline, encoder=None)
        if overrides and kb is None:
            raise InputError("Overrides name a KB's entities. Give the KB with --kb.")
        rules = Overrides.read(overrides, kb) if overrides and kb else Overrides()
        return cls(kb, opened, ranker, pipeline, describer, rules, ranker.threshold if threshold is None else threshold)

    @staticmethod
    def train(
        kb: KnowledgeBaseLike | None,
        store: Store | PathLike,
        *,
        model: str | None = None,
        labelled: CorpusLike | None = None,
        validate: CorpusLike | None = None,
        priors: PathLike | None = None,
        entity_encoder: str | None = None,
        max_mentions: int | None = None,
        seed: int = 0,
        epochs: int | None = None,
        word_vectors: PathLike | None = None,
        page_text: PathLike | None = None,
        encoder: str | None = None,
        randomise: Sequence[str] = (),
    ) -> Trained:
        """Fit the label-free model to a store, or a supervised `model` to labelled files or documents.

        An option that the model has no use for is refused. `randomise` names "words" or "entities", for ablations.
        """
        _require_known(model)
        kb, model = optional_kb(kb), model or (LABEL_FREE if labelled is None else "supervised")
        require_used_by(
            model,
            labelled=labelled,
            validate=validate,
            priors=priors,
            entity_encoder=entity_encoder,
            max_mentions=max_mentions,
            epochs=epochs,
            word_vectors=word_vectors,
            page_text=page_text,
            encoder=encoder,
            randomise=randomise or None,
        )
        if model in SUPERVISED_MODELS:
            from entitylink.supervised.ranker import train_supervised

            return train_supervised(
                kb,
                store,
                model,
                labelled,
                validate,
                entity_encoder,
                seed,
                epochs,
                word_vectors,
                page_text,
                encoder,
                randomise,
            )
        if kb is None:
            raise InputError("Training without labels needs a KB. Give one with --kb.")
        return train_label_free(kb, Store.of(store), priors, entity_encoder, max_mentions, seed)

    def _made_by(self, explain: bool) -> str:
        """A digest of all that decides a stored document's links, besides the document."""
        from importlib.metadata import version

        kb = self.kb and (self.kb.snapshot.id, self.kb.snapshot.edition)
        clusters = self.describer and [clustering.summary for clustering in self.describer.clusterings]
        rules = (
            sorted(self.overrides.always.items()),
            sorted((name, sorted(ids)) for name, ids in self.overrides.never.items()),
        )
        return digest(
            version("kbindex"),
            kb,
            self.ranker.made,
            self.ranker.default.weights.revision,
            self.threshold,
            clusters,
            rules,
            explain,
            size=8,
        ).hex()

    def find_mentions(self, text: str) -> list[Span]:
        """The (start, end) of each mention, without linking it."""
        return self.ranker.default.respan(self.pipeline.encode([as_document(text)]))[0].spans

    def candidates(self, name: str) -> list[Candidate]:
        """What a name may mean, by exact and loose matches, before any context is weighed."""
        if (weigher := self.ranker.default.weigher) is None or self.kb is None:
            raise InputError("Finding candidates needs a KB.")
        (found,) = weigher.finder.find([Query(require_text(name, "A name"))])
        return [self.kb.snapshot.candidate(p.number, how) for p, how in zip(found.profiles, found.matches, strict=True)]

    def link(self, text: str | Document, spans: Iterable[Span] | None = None, *, explain: bool = False) -> Linked:
        """Link a text's mentions. Given `spans`, only the ranking runs."""
        return self.annotate(self.pipeline.encode([as_document(text, spans)]), explain)[0]

    def link_corpus(self, corpus: CorpusLike, *, explain: bool = False) -> Iterator[Linked]:
        """`link` for each document of files, a DataFrame or a list, in order and as they are asked for."""
        return self._link_all(as_documents(corpus), explain)

    def _link_all(self, documents: Iterable[Document], explain: bool) -> Iterator[Linked]:
        for batch in self.encoded_batches(with_progress(documents, "Linking")):
            yield from self.annotate(batch, explain)

    def link_stored(self, output: PathLike, *, explain: bool = False) -> int:
        """Bring a JSON Lines file up to date with the store's documents, and return how many had to be linked."""
        if self.store is None:
            raise InputError("Linking stored documents needs their store. Give it with --store.")
        made_by, in_worker = self._made_by(explain), None
        # Overrides note here which of their rules were used, and a supervised model has threads of its own.
        is_plain = isinstance(self.ranker, DefaultRanker | LabelFreeRanker)
        if self.kb and is_plain and not (self.overrides.always or self.overrides.never):
            in_worker = _Twin(self.kb.snapshot, self.store.path, self.threshold, explain, made_by)
        return link_stored(self.store, partial(self.annotate, explain=explain), in_worker, made_by, Path(output))

    def encoded_batches(self, documents: Iterable[Document]) -> Iterator[list[Encoded]]:
        """A group's rows need not be adjacent, so from the first grouped row on, all make one batch."""
        batches = self.pipeline.stream(documents)
        for batch in batches:
            grouped = any(encoded.document.group is not None for encoded in batch)
            yield [*batch, *chain.from_iterable(batches)] if grouped else batch

    def annotate(self, batch: Sequence[Encoded], explain: bool = False) -> list[Linked]:
        """Link documents that have their vectors already, such as those of `Store.documents`."""
        default = self.ranker.default
        if any(encoded.is_open and is_plainly_foreign(encoded.document.text) for encoded in batch):
            notice_once(_FOREIGN)
        batch, answers = (
            default.respan(batch),
            Answers(self.kb, self.overrides, self.threshold, default.weights.together if explain else None),
        )
        linked = [answers.of(*pair) for pair in zip(batch, self.ranker.rank(batch), strict=True)]
        unlinked = [
            (m, e.vectors[at])
            for own, e in zip(linked, batch, strict=True)
            for at, m in enumerate(own)
            if m.entity is None
        ]
        if self.describer and unlinked:
            guesses = self.describer.guesses(np.array([vector for _, vector in unlinked]))
            for (mention, _), guess in zip(unlinked, guesses, strict=True):
                mention.guess = guess
        return [
            Annotated(id=UNSET if e.document.id is None else e.document.id, text=e.document.text, mentions=mentions)
            for e, mentions in zip(batch, linked, strict=True)
        ]


class _Twin(msgspec.Struct):
    """What a worker needs to open a linker like the caller's."""

    kb: Snapshot
    store: Path
    threshold: float | None
    explain: bool
    made_by: str

    def __call__(self, batch: Sequence[Encoded]) -> list[Linked]:
        if self.made_by not in _twins:
            linker = Linker.open(KnowledgeBase(self.kb), self.store, threshold=self.threshold)
            if linker._made_by(self.explain) != self.made_by:
                raise StorageError(f"{self.store} was trained or clustered after the linker was opened. Link again.")
            _twins[self.made_by] = linker
        return _twins[self.made_by].annotate(batch, self.explain)


_twins: dict[str, Linker] = {}


def _require_known(model: str | None) -> None:
    if model not in (None, LABEL_FREE, *SUPERVISED_MODELS):
        raise InputError(f"There is no model {model!r}. Choose one of {LABEL_FREE}, {', '.join(SUPERVISED_MODELS)}.")
