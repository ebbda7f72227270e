"""The default ranker with what `train` has learnt from a store, and how that is trained."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from cluster.saved import DEFAULT_NAME, clusterings
from embedstore import Store
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded
from embedstore.storage.folder import Provenance
from entitylink.default_ranker import DefaultRanker
from entitylink.evidence.context import ContextModel
from entitylink.evidence.entity_vectors import DEFAULT_ENTITY_ENCODER, CachedVectors, EntityVectors
from entitylink.evidence.priors import count_priors
from entitylink.evidence.weighing import Weighed
from entitylink.rankers import LABEL_FREE, Trained, load_trained, rankers
from kbindex.core.artefacts import Arrays
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, require_file
from kbindex.core.publish import scratch_folder
from kbindex.kb import KnowledgeBase


class LabelFreeRanker:
    threshold = None

    def __init__(self, kb: KnowledgeBase | None, store: Store) -> None:
        self.made, arrays = load_trained(kb, store, LABEL_FREE)
        self.default = DefaultRanker(kb, store.manifest.encoder, arrays)
        self._context = ContextModel.from_arrays(arrays) if kb and "mapping" in arrays else None
        self.needs_vectors = self.default.needs_vectors or self._context is not None
        if self._context:
            assert self.made.entity_encoder
            self._vectors = _entity_vectors(self.default, self.made.entity_encoder, store)

    def rank(self, documents: Sequence[Encoded]) -> list[list[Weighed]]:
        ranked = self.default.rank(documents)
        if not self._context:
            return ranked
        fits = self._context.fits(documents, ranked, self._vectors)
        return [self._context.applied(*pair) for pair in zip(ranked, fits, strict=True)]


def _entity_vectors(default: DefaultRanker, spec: EncoderSpec, store: Store) -> EntityVectors:
    assert default.weigher and default.profiles
    return default.weigher.vectors if spec.is_builtin else CachedVectors(default.profiles, spec, store.path)


def train_label_free(
    kb: KnowledgeBase,
    store: Store,
    priors: PathLike | None,
    entity_encoder: str | None,
    max_mentions: int | None,
    seed: int,
) -> Trained:
    from cluster.clustering import Clustering
    from entitylink.training import MOST_MENTIONS, checked_context, sampled_documents

    shelf = rankers(store)
    shelf.require_writable(LABEL_FREE)
    if not store.manifest.mentions:
        raise InputError(f"{store.path} holds no mentions, so there is nothing to learn from. Embed a corpus first.")
    if priors:
        require_file(priors)
    most = max_mentions or MOST_MENTIONS
    documents = sampled_documents(store, most, np.random.default_rng(seed))
    encoder = store.manifest.encoder
    spec = EncoderSpec.resolve(entity_encoder or (encoder.model if encoder.is_builtin else DEFAULT_ENTITY_ENCODER))
    provenance, arrays = Provenance.now(kb, store.manifest), Arrays()
    if priors:
        with scratch_folder(store.path) as scratch:
            arrays = count_priors(kb.snapshot, priors, scratch)
    if not clusterings(store).path(DEFAULT_NAME).exists():  # for the guesses at what is not linked
        with suppress(InputError):  # no anchors; the links between entities may still settle some mentions
            Clustering.build(kb, store, max_mentions=most if store.manifest.mentions > most else None)
    default = DefaultRanker(kb, encoder, arrays)
    context, examples, check = checked_context(
        default, documents, store.pipeline(), _entity_vectors(default, spec, store)
    )
    trained = Trained(LABEL_FREE, provenance, spec, examples, seed, check=check)
    shelf.save(LABEL_FREE, trained, arrays | (context.to_arrays() if context else {}))
    return trained
