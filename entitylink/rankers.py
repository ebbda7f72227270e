"""Rankers: the interface that they share, and how a store keeps them."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from embedstore import Store
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded
from embedstore.storage.folder import Provenance, Shelf
from entitylink.default_ranker import DefaultRanker
from entitylink.evidence.weighing import Weighed
from kbindex.core.artefacts import Arrays
from kbindex.core.errors import InputError, StorageError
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
    """It `needs_vectors` of the store's encoder. With no `threshold`, a link has to be likelier than null."""

    needs_vectors: bool
    default: DefaultRanker

    @property
    def threshold(self) -> float | None: ...

    @property
    def made(self) -> object:
        """What tells it from the others that rest on the same default ranker."""

    def rank(self, documents: Sequence[Encoded]) -> list[list[Weighed]]:
        """Each document's mentions, in the order of its spans."""
        ...


class Check(Struct):
    """Of some held-back links, how many the default ranker and the trained one found, and whether that one is used."""

    links: int
    by_default: int
    by_trained: int
    is_used: bool

    def verdict(self) -> str:
        if not self.links:
            return "the default is kept: the store has too few sure links to check another on"
        found = (
            f"of {self.links:,} held-back links, the default finds {self.by_default:,} and it finds {self.by_trained:,}"
        )
        return (
            f"the trained one is used: {found}"
            if self.is_used
            else f"the default is kept, as the trained one gains too little: {found}"
        )


class Trained(Struct):
    """How a ranker was made. `accuracy` is on labels that it did not learn from, in percent."""

    model: str
    provenance: Provenance
    entity_encoder: EncoderSpec | None
    examples: int
    seed: int
    accuracy: float | None = None
    check: Check | None = None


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
