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
from embedstore.storage.blocks import Blocks, StoreManifest, digest
from embedstore.storage.folder import Provenance, existing_blocks
from embedstore.store import folder_of
from embedstore.words import content_words
from entitylink.evidence.weighing import Weighed
from entitylink.rankers import LabelFreeRanker, Trained, load_trained, rankers
from entitylink.supervised.cases import Group, make_cases
from kbindex.core.artefacts import FORMAT, Arrays
from kbindex.core.errors import InputError, require_extra
from kbindex.core.files import PathLike, require_file
from kbindex.core.publish import discard, sole_writer
from kbindex.kb import KnowledgeBase

if TYPE_CHECKING:
    from entitylink.supervised.models import Model

_PAGE_WORDS = 100
_MENTION_ENCODER = "google-bert/bert-base-uncased"
_TITLE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class SupervisedRanker:
    """It orders the candidates. Whether the KB has the entity at all is still the label-free evidence's verdict."""

    threshold = person_threshold = 0.02

    def __init__(self, base: LabelFreeRanker, model: "Model | None", made: object) -> None:
        self._base, self._model, self.weigher, self.made = base, model, base.weigher, made
        self.needs_vectors = model is not None and model.name == "supervised"

    def rank(self, documents: Sequence[Encoded]) -> list[list[Weighed]]:
        by_document, groups = make_cases(documents, self._base.rank(documents))
        shares = {id(case): case.prior for cases in by_document for case in cases}
        if self._model and groups:
            from entitylink.supervised.fitting import predict

            for bundle, batch in self._model.batches(groups):
                cases = (case for group in bundle for case in group)
                for case, own, places in zip(
                    cases, predict(self._model.network, batch).numpy(), batch["places"].numpy(), strict=True
                ):
                    shares[id(case)] = np.zeros_like(case.prior)
                    shares[id(case)][places[places >= 0]] = own[places >= 0]
        return [
            [
                replace(
                    c.options, features=None, beliefs=shares[id(c)] * (1 if c.is_given else c.options.beliefs.sum())
                )
                for c in cases
            ]
            for cases in by_document
        ]


def open_supervised(kb: KnowledgeBase | None, store: Store | None, name: str) -> SupervisedRanker:
    base = LabelFreeRanker.open(kb)
    if name == "prior":
        return SupervisedRanker(base, None, name)
    if store is None:
        raise InputError(f"The model {name!r} lives in the store that it was trained in. Give that with --store.")
    trained, arrays = load_trained(kb, store, name)
    require_extra("models", f"The model {name}")
    from entitylink.supervised.blend import without_clusters
    from entitylink.supervised.fitting import load_weights
    from entitylink.supervised.models import Model

    assert trained.entity_encoder
    model = Model.from_arrays(name, trained.entity_encoder, base.profiles, arrays)
    load_weights(model.network, without_clusters(arrays) if name == "supervised" else arrays)
    return SupervisedRanker(base, model, trained)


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
    folder, base = folder_of(store), LabelFreeRanker.open(kb)
    with sole_writer(folder, "store"):
        blocks = existing_blocks(folder)
        manifest = (
            blocks.manifest()
            if blocks
            else StoreManifest(os.urandom(16).hex(), EncoderSpec.resolve(encoder or _MENTION_ENCODER))
        )
        if blocks:
            require_same_encoder(manifest.encoder, folder, Settings(encoder=encoder))
        pipeline = Pipeline(manifest.encoder if name == "supervised" else None)
        groups, _ = _groups(kb, base, pipeline, training)
        if validation is not None:
            fitted, (held, total) = groups, _groups(kb, base, pipeline, validation)
        else:  # the last tenth stands in
            fitted = groups[: len(groups) - len(groups) // 10]
            held = groups[len(fitted) :] or groups
            total = max(1, sum(case.gold >= 0 for group in held for case in group))
        if blocks is None:
            Blocks(folder).commit(manifest, [])
        shelf, arrays = rankers(Store(folder)), Arrays()
        checkpoint = folder / f"{name}.checkpoint"
        right = sum(case.gold == case.prior.argmax() for group in held for case in group)
        if spec:
            import torch

            from entitylink.supervised.fitting import EPOCHS, fit, weights_of
            from entitylink.supervised.models import Model

            torch.manual_seed(seed)
            model = Model.new(name, spec, base.profiles, fitted, pages, list(randomise))
            batches, checks = model.training_batches(fitted), [batch for _, batch in model.batches(held)]
            run = digest(
                FORMAT, training, validation, spec, seed, pages, randomise, kb and (kb.snapshot.id, kb.snapshot.edition)
            ).hex()
            right = fit(model.network, batches, checks, epochs or EPOCHS, seed, checkpoint, run)
            if len(fitted) < len(groups):
                model.remember(groups)
            arrays = model.to_arrays() | weights_of(model.network)
        examples = sum(case.gold >= 0 for group in groups for case in group)
        trained = Trained(name, Provenance.now(kb, manifest), spec, examples, seed, round(100 * int(right) / total, 2))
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


def _groups(
    kb: KnowledgeBase | None, base: LabelFreeRanker, pipeline: Pipeline, documents: list[Document]
) -> tuple[list[Group], int]:
    """The groups with their gold marked, and how many mentions have a gold entity that could be found."""
    encoded = [each for batch in pipeline.stream(with_progress(documents, "Reading labels")) for each in batch]
    by_document, groups = make_cases(encoded, base.rank(encoded))
    resolved, total = kb.snapshot.resolve(gold_labels(documents)) if kb else {}, 0
    for document, cases in zip(documents, by_document, strict=True):
        for mention, case in zip(document.mentions or [], cases, strict=True):
            if isinstance(mention.entity, str) and (
                gold := mention.entity if case.is_given else resolved.get(mention.entity)
            ):
                total += 1
                case.gold = case.ids.index(gold) if gold in case.ids else -1
    if not any(case.gold >= 0 for group in groups for case in group):
        raise InputError(
            f"No gold entity, such as {gold_labels(documents)[0]!r}, is among its mention's candidates. Check that "
            "the labels use the KB's ids, Wikipedia titles or URIs."
        )
    return groups, total
