"""What `train` learns: a map from a mention in its document to the vector of the entity that it means."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.vectors import Floats, unit_rows
from kbindex.core.artefacts import Arrays

_NEARBY = 10  # mentions on each side that stand for the document


def inputs_of(vectors: NDArray[Any], centre: Floats) -> Floats:
    """Each mention's centred vector, beside the mean of the others around it."""
    own = unit_rows(vectors) - centre
    return np.hstack([own, nearby_means(own)])


def nearby_means(own: Floats) -> Floats:
    running = np.concatenate([np.zeros((1, own.shape[1]), np.float32), np.cumsum(own, axis=0)])
    at = np.arange(len(own))
    first, last = np.maximum(at - _NEARBY, 0), np.minimum(at + _NEARBY + 1, len(own))
    means: Floats = (running[last] - running[first] - own) / (last - first)[:, None].astype(np.float32)
    return means


@dataclass
class ContextModel:
    centre: Floats
    mapping: Floats
    entity_centre: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "ContextModel":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def to_arrays(self) -> Arrays:
        return dict(vars(self))

    def centred(self, entity_vectors: Floats) -> Floats:
        return unit_rows(entity_vectors - self.entity_centre)

    def expected(self, vectors: NDArray[Any]) -> Floats:
        """For each mention, two entity vectors: its own and its document's."""
        both = inputs_of(vectors, self.centre) @ self.mapping
        return unit_rows(both.reshape(2 * len(vectors), -1)).reshape(len(vectors), 2, -1)
