"""Training and running the supervised rankers."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from cluster.evaluation import gold_labels
from embedstore import Corpus, Document, Store
from embedstore.corpora.corpus import CorpusLike, as_documents, with_progress
from embedstore.embedding import Settings, require_same_encoder
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded, Pipeline
from embedstore.storage.blocks import Blocks
from embedstore.storage.folder import Provenance, existing_blocks
from embedstore.storage.layout import StoreManifest, digest
from embedstore.store import folder_of
from embedstore.vectors import Floats
from embedstore.words import content_words
from entitylink.default_ranker import DefaultRanker
from entitylink.evidence.weighing import Weighed
from entitylink.rankers import Trained, load_trained, rankers
from entitylink.supervised.cases import NULL, Case, Group, make_cases
from entitylink.supervised.corrections import as_labelled
from kbindex.core.artefacts import FORMAT, Arrays
from kbindex.core.errors import InputError, require_extra
from kbindex.core.files import PathLike, require_file
from kbindex.core.publish import discard, sole_writer
from kbindex.kb import KnowledgeBase

if TYPE_CHECKING:
    from entitylink.supervised.models import Model

_PAGE_WORDS = 100
_SLIDES_THRESHOLD = 0.02
_MENTION_ENCODER = "google-bert/bert-base-uncased"  # it sees what the built-in model, and so the default ranker, misses
_TITLE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class SupervisedRanker:
    """The slides' models only order the candidates, and answer null where the default ranker is all but sure of it."""

    def __init__(self, default: DefaultRanker, model: "Model | None", made: object) -> None:
        self.default, self._model, self.made = default, model, made
        self._weighs_null = model is not None and model.name == "supervised"
        self.needs_vectors = self._weighs_null or default.needs_vectors
        self.threshold = None if self._weighs_null else _SLIDES_THRESHOLD

    def rank(self, documents: Sequence[Encoded]) -> list[list[Weighed]]:
        by_document, groups = make_cases(documents, self.default, self._weighs_null)
        shares = {id(case): case.prior for cases in by_document for case in cases}
        if self._model and groups:
            from entitylink.supervised.fitting import predict

            for bundle, batch in self._model.batches(groups):
                cases = (case for group in bundle for case in group)
                for case, own, places in zip(
                    cases, predict(self._model.network, batch).numpy(), batch["places"].numpy(), strict=True
                ):
                    shares[id(case)] = np.zeros(max(len(case.prior), places.max() + 1), np.float32)
                    shares[id(case)][places[places >= 0]] = own[places >= 0]
        return [[self._weighed(case, shares[id(case)]) for case in cases] for cases in by_document]

    def _weighed(self, case: Case, shares: Floats) -> Weighed:
        options = case.options
        if not (self._model and self._weighs_null):
            return replace(options, scores=None, beliefs=shares * (1 if case.is_given else options.beliefs.sum()))
        if options.scores is None:
            options = replace(options, beliefs=shares)
        elif options.profiles:
            options = options.adjusted("labels", np.log(shares + 1e-12) - options.scores)
        return as_labelled(case, options, self._model.lore.labels, self._model.counts, self.default.profiles)


def open_supervised(
    kb: KnowledgeBase | None, store: Store | None, encoder: EncoderSpec | None, name: str
) -> SupervisedRanker:
    default = DefaultRanker(kb, encoder)
    if name == "prior":
        return SupervisedRanker(default, None, name)
    if store is None:
        raise InputError(f"The model {name!r} lives in the store that it was trained in. Give that with --store.")
    trained, arrays = load_trained(kb, store, name)
    require_extra("models", f"The model {name}")
    from entitylink.supervised.committee import from_format_1
    from entitylink.supervised.fitting import load_weights
    from entitylink.supervised.models import Model

    assert trained.entity_encoder
    model = Model.from_arrays(name, trained.entity_encoder, default.profiles, arrays)
    load_weights(model.network, from_format_1(arrays) if name == "supervised" else arrays)
    return SupervisedRanker(default, model, trained)


def train_supervised(
    kb: KnowledgeBase | None,
    store: Store | PathLike,
    name: str,
    labelled: CorpusLike | None,
    validate: CorpusLike | None,
    entity_encoder: str | None,
    seed: int,
    epochs: int | None = None,
    word_vectors: PathLike | None = None,
    page_text: PathLike | None = None,
    encoder: str | None = None,
    randomise: Sequence[str] = (),
) -> Trained:
    training, validation = (
        _with_labels(labelled, "--labelled"),
        None if validate is None else _with_labels(validate, "--validate"),
    )
    if name != "prior":
        require_extra("models", f"The model {name}")
    if word_vectors:
        require_file(word_vectors)
    vectors = str(word_vectors) if word_vectors else entity_encoder or _TITLE_ENCODER
    spec = None if name == "prior" else EncoderSpec.resolve(vectors)
    pages = {str(page.id): _key_words(page.text) for page in Corpus(page_text)} if page_text else {}
    folder, is_blend = folder_of(store), name == "supervised"
    with sole_writer(folder, "store"):
        blocks = existing_blocks(folder)
        manifest = (
            blocks.manifest()
            if blocks
            else StoreManifest(os.urandom(16).hex(), EncoderSpec.resolve(encoder or _MENTION_ENCODER))
        )
        if blocks:
            require_same_encoder(manifest.encoder, folder, Settings(encoder=encoder))
        default = DefaultRanker(kb, manifest.encoder)
        pipeline = Pipeline(manifest.encoder if is_blend or default.needs_vectors else None)
        documents, groups = _labelled_cases(kb, default, pipeline, training, is_blend)
        if validation is not None:
            fitted, (scored, held) = groups, _labelled_cases(kb, default, pipeline, validation, is_blend)
        elif is_blend:  # its members check each other
            fitted, scored, held = groups, documents, []
        else:  # the last tenth stands in
            fitted = groups[: len(groups) - len(groups) // 10]
            scored = held = groups[len(fitted) :] or groups
        if blocks is None:
            Blocks(folder).commit(manifest, [])
        shelf, arrays = rankers(Store(folder)), Arrays()
        checkpoint, cases = folder / f"{name}.checkpoint", [case for own in scored for case in own]
        share = float(np.mean([case.gold == case.prior.argmax() for case in cases if case.gold >= 0]))
        if spec:
            import torch

            from entitylink.supervised.fitting import EPOCHS, fit, share_right, weights_of
            from entitylink.supervised.models import Model

            torch.manual_seed(seed)
            model = Model.new(name, spec, default.profiles, fitted, pages, list(randomise))
            batches = model.training_batches(fitted)
            checks = [batch for _, batch in model.batches(held)] if held else batches
            run = digest(
                FORMAT, training, validation, spec, seed, pages, randomise, kb and (kb.snapshot.id, kb.snapshot.edition)
            ).hex()
            fit(model.network, batches, checks, epochs or EPOCHS, seed, checkpoint, run)
            if is_blend:
                model.network.choose_trust(checks)
            share = share_right(model.network, checks, sum(c.gold >= 0 for c in cases) if not is_blend else None)
            model.remember(documents if is_blend else groups)
            arrays = model.to_arrays() | weights_of(model.network)
        reach = np.mean([case.gold >= 0 for case in cases if case.answer])
        examples = sum(case.gold >= 0 for group in groups for case in group)
        trained = Trained(
            name, Provenance.now(kb, manifest), spec, examples, seed, round(100 * float(share * reach), 2)
        )
        shelf.save(name, trained, arrays)
        discard(checkpoint)
    return trained


def _with_labels(corpus: CorpusLike | None, option: str) -> list[Document]:
    documents = [
        msgspec.structs.replace(document, source="")
        for document in as_documents(() if corpus is None else corpus, labels=True)
        if document.mentions
    ]
    if not gold_labels(documents):
        raise InputError(
            f'{option} gives no gold links. Mentions need an "entity", and candidate rows an answer after GT:.'
        )
    return documents


def _key_words(text: str) -> list[str]:
    return [word for word, _ in Counter(content_words(text)).most_common(_PAGE_WORDS)]


def _labelled_cases(
    kb: KnowledgeBase | None, default: DefaultRanker, pipeline: Pipeline, documents: list[Document], is_blend: bool
) -> tuple[list[list[Case]], list[Group]]:
    """By document and by group, with their labels. An entity that the KB lacks counts as null."""
    encoded = [each for batch in pipeline.stream(with_progress(documents, "Reading labels")) for each in batch]
    by_document, groups = make_cases(encoded, default, is_blend)
    resolved = kb.snapshot.resolve(gold_labels(documents)) if kb else {}
    for document, cases in zip(documents, by_document, strict=True):
        for mention, case in zip(document.mentions or [], cases, strict=True):
            if mention.entity is not msgspec.UNSET:
                case.answer = (mention.entity if case.is_given else resolved.get(mention.entity or NULL)) or NULL
                case.gold = case.ids.index(case.answer) if case.answer in case.ids else -1
    if not any(case.gold >= 0 for group in groups for case in group):
        raise InputError(
            f"No gold entity, such as {gold_labels(documents)[0]!r}, is among its mention's candidates. Check that "
            "the labels use the KB's ids, Wikipedia titles or URIs."
        )
    return by_document, groups
