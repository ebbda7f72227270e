"""Rankers: the interface that they share, the label-free one, and how a store keeps them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
from msgspec import Struct

from cluster.saved import DEFAULT_NAME, clusterings
from embedstore import Store
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded
from embedstore.storage.folder import Provenance, Shelf
from entitylink.evidence.candidates import CandidateFinder
from entitylink.evidence.context import ContextModel
from entitylink.evidence.entity_vectors import DEFAULT_ENTITY_ENCODER, BuiltinVectors, CachedVectors, EntityVectors
from entitylink.evidence.features import Weights
from entitylink.evidence.priors import Priors, count_priors
from entitylink.evidence.profiles import Profiles, given_profile
from entitylink.evidence.weighing import Weighed, Weigher, as_passage
from kbindex.core.artefacts import Arrays
from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import PathLike, require_file
from kbindex.core.publish import scratch_folder
from kbindex.kb import KnowledgeBase

LABEL_FREE = "label-free"
SUPERVISED_MODELS = ("prior", "local", "sgl-rel", "sgl-norm", "mul-rel", "supervised")
_SLIDES_MODELS = ("local", "sgl-rel", "sgl-norm", "mul-rel")
_MODELS_THAT_USE = {
    **dict.fromkeys(["priors", "max_mentions"], (LABEL_FREE,)),
    **dict.fromkeys(["labelled", "validate", "encoder"], SUPERVISED_MODELS),
    **dict.fromkeys(["word_vectors", "page_text", "randomise"], _SLIDES_MODELS),
    "epochs": (*_SLIDES_MODELS, "supervised"),
    "entity_encoder": (LABEL_FREE, *_SLIDES_MODELS, "supervised"),
}


class Ranker(Protocol):
    made: object  # tells it from every other ranker
    needs_vectors: bool
    threshold: float
    person_threshold: float

    def rank(self, documents: Sequence[Encoded]) -> list[list[Weighed]]:
        """Each document's mentions, in the order of its spans."""
        ...


class Trained(Struct):
    """How a ranker was made. `accuracy` is on the validation files, in percent."""

    model: str
    provenance: Provenance
    entity_encoder: EncoderSpec | None
    examples: int
    seed: int
    accuracy: float | None = None


def require_used_by(model: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None and model not in _MODELS_THAT_USE[name]:
            raise InputError(
                f"The model {model} has no use for --{name.replace('_', '-')}. Leave it out, or choose "
                f"--model {' or '.join(_MODELS_THAT_USE[name])}."
            )
    if options["word_vectors"] and options["entity_encoder"]:
        raise InputError("--word-vectors takes the place of --entity-encoder. Choose one.")


def rankers(store: Store) -> Shelf[Trained]:
    return Shelf(store.path, "rankers", Trained)


def load_trained(kb: KnowledgeBase | None, store: Store, model: str) -> tuple[Trained, Arrays]:
    path = rankers(store).path(model)
    if not path.exists():
        options = "" if model == LABEL_FREE else f" --model {model} --labelled FILE --validate FILE"
        raise StorageError(
            f"{store.path} has no trained model {model!r}. Run: kbindex train --store {store.path}{options}"
        )
    trained, arrays = rankers(store).load(model)
    if kb:
        trained.provenance.require_related(kb, f"The model {model!r} in {store.path}", "run `kbindex train` again")
    return trained, arrays


class LabelFreeRanker:
    """A mention that brings its own candidates has no KB behind it, so its priors decide."""

    # People have many namesakes whom no KB lists, so a link to a person needs more.
    threshold, person_threshold = 0.12, 0.4

    def __init__(self, weigher: Weigher | None, made: object = None) -> None:
        self.weigher, self.made = weigher, made
        self.profiles = weigher.finder.profiles if weigher else None
        self.needs_vectors = bool(weigher and (weigher.context or weigher.meanings))

    @classmethod
    def open(
        cls, kb: KnowledgeBase | None, encoder: EncoderSpec | None = None, store: Store | None = None
    ) -> "LabelFreeRanker":
        """`encoder` makes the mentions' vectors. Without a store, it has the evidence that needs no training."""
        if kb is None:
            return cls(None)
        if store is None:
            return cls(_weigher(kb, encoder, Arrays()))
        trained, arrays = load_trained(kb, store, LABEL_FREE)
        assert trained.entity_encoder
        weigher = _weigher(kb, encoder, arrays)
        weigher.context = ContextModel.from_arrays(arrays)
        weigher.entity_vectors = _entity_vectors(weigher, trained.entity_encoder, store)
        return cls(weigher, trained)

    def rank(self, documents: Sequence[Encoded]) -> list[list[Weighed]]:
        passages = [as_passage(encoded) for encoded in documents if not encoded.document.has_candidates]
        if passages and self.weigher is None:
            raise InputError("These documents carry no candidates, so linking them needs a KB. Give one with --kb.")
        weighed = iter(self.weigher.weigh([passage for passage, _ in passages]) if self.weigher else ())
        in_order = (
            [own[at] for at in np.argsort(order).tolist()] for own, (_, order) in zip(weighed, passages, strict=True)
        )
        return [_by_prior(encoded) if encoded.document.has_candidates else next(in_order) for encoded in documents]


def _weigher(kb: KnowledgeBase, encoder: EncoderSpec | None, arrays: Arrays) -> Weigher:
    profiles = Profiles(kb.snapshot)
    finder = CandidateFinder(profiles, Priors(arrays, kb.snapshot) if "prior_names" in arrays else None)
    is_builtin = encoder is not None and encoder.is_builtin
    return Weigher(finder, Weights.default(is_builtin), meanings=BuiltinVectors(profiles) if is_builtin else None)


def _entity_vectors(weigher: Weigher, spec: EncoderSpec, store: Store) -> EntityVectors:
    if spec.is_builtin:
        return weigher.meanings or BuiltinVectors(weigher.finder.profiles)
    return CachedVectors(weigher.finder.profiles, spec, store.path)


def _by_prior(encoded: Encoded) -> list[Weighed]:
    weighed = []
    for mention in encoded.document.mentions or []:
        given = mention.candidates or []
        priors = np.array([candidate.prior for candidate in given], np.float32) + 1e-4
        weighed.append(
            Weighed(
                [given_profile(c.id, c.title) for c in given],
                ["given"] * len(given),
                None,
                priors / (priors.sum() or 1),
            )
        )
    return weighed


def train_label_free(
    kb: KnowledgeBase,
    store: Store,
    priors: PathLike | None,
    entity_encoder: str | None,
    max_mentions: int | None,
    seed: int,
) -> Trained:
    from cluster.clustering import Clustering
    from entitylink.training import MOST_MENTIONS, fit_context, sampled_passages

    shelf = rankers(store)
    shelf.require_writable(LABEL_FREE)
    if not store.manifest.mentions:
        raise InputError(f"{store.path} holds no mentions, so there is nothing to learn from. Embed a corpus first.")
    if priors:
        require_file(priors)
    passages = sampled_passages(store, max_mentions or MOST_MENTIONS, seed)
    encoder = store.manifest.encoder
    spec = EncoderSpec.resolve(entity_encoder or (encoder.model if encoder.is_builtin else DEFAULT_ENTITY_ENCODER))
    provenance, arrays = Provenance.now(kb, store.manifest), Arrays()
    if priors:
        with scratch_folder(store.path) as scratch:
            arrays = count_priors(kb.snapshot, priors, scratch)
    if not clusterings(store).path(DEFAULT_NAME).exists():  # for the guesses at what is not linked
        with suppress(InputError):  # no anchors; the links between entities may still settle some mentions
            Clustering.build(kb, store)
    weigher = _weigher(kb, encoder, arrays)
    context, examples = fit_context(weigher, passages, _entity_vectors(weigher, spec, store))
    trained = Trained(LABEL_FREE, provenance, spec, examples, seed)
    shelf.save(LABEL_FREE, trained, arrays | context.to_arrays())
    return trained
