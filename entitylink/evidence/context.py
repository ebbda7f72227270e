"""What `train` learns: a map from a mention in its document to the vector of the entity that it means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.pipeline import Encoded
from embedstore.vectors import Floats, unit_rows
from entitylink.evidence.entity_vectors import EntityVectors
from entitylink.evidence.meaning import nearby_means
from entitylink.evidence.weighing import Weighed
from kbindex.core.artefacts import Arrays

_NEARBY = 10  # mentions on each side that stand for the document
_NEGLIGIBLE = 0.01


def inputs_of(vectors: NDArray[Any], centre: Floats) -> Floats:
    """Each mention's centred vector, beside the mean of the others around it."""
    own = unit_rows(vectors) - centre
    return np.hstack([own, nearby_means(own, _NEARBY)])


@dataclass
class ContextModel:
    """`strength` is what a perfect fit adds to a candidate's score."""

    centre: Floats
    mapping: Floats
    entity_centre: Floats
    strength: float = 2.0

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> ContextModel:
        """Format 1 has no strength, and its map goes on to a second vector that is no longer used."""
        model = cls(arrays["centre"], arrays["mapping"][:, : len(arrays["entity_centre"])], arrays["entity_centre"])
        return replace(model, strength=arrays["strength"].item()) if "strength" in arrays else model

    def to_arrays(self) -> Arrays:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    def centred(self, entity_vectors: Floats) -> Floats:
        return unit_rows(entity_vectors - self.entity_centre)

    def fits(
        self, documents: Sequence[Encoded], ranked: Sequence[list[Weighed]], vectors: EntityVectors
    ) -> Iterator[list[Floats | None]]:
        """For each mention with a KB's rivals to choose from, the cosine of each to the vector that is expected."""
        open_ones = [[at for at, own in enumerate(weighed) if _is_in_doubt(own)] for weighed in ranked]
        vectors.load(
            p for weighed, places in zip(ranked, open_ones, strict=True) for at in places for p in weighed[at].profiles
        )
        for encoded, weighed, places in zip(documents, ranked, open_ones, strict=True):
            fits: list[Floats | None] = [None] * len(weighed)
            if places:
                expected = unit_rows(inputs_of(encoded.vectors, self.centre)[places] @ self.mapping)
                for at, vector in zip(places, expected, strict=True):
                    fits[at] = self.centred(vectors.of(weighed[at].profiles)) @ vector
            yield fits

    def applied(self, weighed: list[Weighed], fits: list[Floats | None]) -> list[Weighed]:
        """The map has only seen entities that the KB has, so it leaves the chance of none as it was."""

        def adjusted(own: Weighed, fit: Floats) -> Weighed:
            added = self.strength * fit
            added -= np.log(own.beliefs @ np.exp(added) / own.beliefs.sum())
            return own.adjusted("context", np.append(added, np.float32(0)))

        return [own if fit is None else adjusted(own, fit) for own, fit in zip(weighed, fits, strict=True)]


def _is_in_doubt(weighed: Weighed) -> bool:
    return bool(
        weighed.scores is not None
        and len(weighed.profiles) > 1
        and weighed.beliefs.sum() - weighed.beliefs.max() > _NEGLIGIBLE
    )
