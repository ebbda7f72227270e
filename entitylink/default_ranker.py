"""The shipped ranker, on documents of any encoder and with mentions in any order."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from embedstore.models.builtin import files
from embedstore.models.builtin.reader import load_reader
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded
from entitylink.evidence import inexact
from entitylink.evidence.networks import Weights, shipped_weights
from entitylink.evidence.priors import Priors
from entitylink.evidence.profiles import Profiles, given_profile
from entitylink.evidence.spans import SpanChooser, respanned
from entitylink.evidence.weighing import Weighed, Weigher
from kbindex.core.artefacts import Arrays
from kbindex.core.errors import InputError
from kbindex.core.tasks import core_count
from kbindex.kb import KnowledgeBase


class DefaultRanker:
    """`encoder` makes its documents' vectors. Where that is not the built-in model, that model reads them too.

    A mention that brings its own candidates has no KB behind it, so its priors decide.
    """

    threshold = made = None

    def __init__(
        self,
        kb: KnowledgeBase | None,
        encoder: EncoderSpec | None,
        priors: Arrays | None = None,
        weights: Weights | None = None,
    ) -> None:
        self.weights, self.default = weights or shipped_weights(), self
        self.needs_vectors = encoder is not None and encoder.is_builtin and encoder.revision == files.revision()
        self.profiles = self.weigher = self._chooser = None
        if kb:
            self.profiles = Profiles(kb.snapshot)
            known = Priors(kb.snapshot, priors or {}, self.weights.priors)
            self.weigher = Weigher(self.profiles, self.weights, known, inexact.shipped_network())
            self._chooser = SpanChooser(self.weigher, with_own_names=True)

    def respan(self, documents: Sequence[Encoded]) -> list[Encoded]:
        """The documents with the KB's names in place of the model's spans, wherever those are likelier."""
        if not (self._chooser and any(encoded.is_open for encoded in documents)):
            return list(documents)
        return list(map(respanned, documents, self._chooser.choose(self.as_read(documents)), strict=False))

    def rank(self, documents: Sequence[Encoded]) -> list[list[Weighed]]:
        plain = [encoded for encoded in documents if not encoded.document.has_candidates]
        if plain and self.weigher is None:
            raise InputError("These documents carry no candidates, so linking them needs a KB. Give one with --kb.")
        weighed = self.weigher.weigh(list(map(in_order, self.as_read(plain)))) if self.weigher else iter(())
        restored = ([own[at] for at in np.argsort(_order(e)).tolist()] for own, e in zip(weighed, plain, strict=True))
        return [_by_prior(encoded) if encoded.document.has_candidates else next(restored) for encoded in documents]

    def as_read(self, documents: Sequence[Encoded]) -> Sequence[Encoded]:
        """With the built-in model's vectors and types."""
        if self.needs_vectors or not documents:
            return documents
        readings = load_reader(core_count()).read([e.document.text for e in documents], [e.spans for e in documents])
        return [replace(e, vectors=own.vectors, types=own.types) for e, own in zip(documents, readings, strict=True)]


def _order(encoded: Encoded) -> list[int]:
    return sorted(range(len(encoded.spans)), key=encoded.spans.__getitem__)


def in_order(encoded: Encoded) -> Encoded:
    if (order := _order(encoded)) == list(range(len(order))):
        return encoded
    types = encoded.types and [encoded.types[at] for at in order]
    return replace(encoded, spans=[encoded.spans[at] for at in order], vectors=encoded.vectors[order], types=types)


def _by_prior(encoded: Encoded) -> list[Weighed]:
    weighed = []
    for mention in encoded.document.mentions or []:
        given = mention.candidates or []
        priors = np.array([candidate.prior for candidate in given], np.float32) + 1e-4
        profiles = [given_profile(candidate.id, candidate.title) for candidate in given]
        weighed.append(Weighed(profiles, ["given"] * len(given), priors / (priors.sum() or 1)))
    return weighed
