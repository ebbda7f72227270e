"""What the built-in model's vectors say of mentions and of entities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.models.builtin.entities import entity_vectors
from embedstore.models.builtin.tokens import TYPES
from embedstore.vectors import Floats, unit_rows
from embedstore.words import content_words
from entitylink.evidence.networks import Weights
from entitylink.evidence.profiles import Profile

OWN, SAME_NAME, NEARBY, TOPIC, TEXT = range(5)
WITH_LABEL, WITHOUT_LABEL = range(2)
# In the order of LIKENESSES.
COMPARED = ((OWN, WITH_LABEL), *((reading, WITHOUT_LABEL) for reading in (OWN, SAME_NAME, NEARBY, TOPIC, TEXT)))
_NEIGHBOURS, _TOPIC_REACH = 3, 40  # mentions on each side


def readings_of(names: Sequence[str], vectors: NDArray[Any], texts: Floats) -> Floats:
    """For each mention: its vector, the means of its namesakes, neighbours and surroundings, and its text's."""
    own, slots = unit_rows(vectors), dict[str, int]()
    groups = [slots.setdefault(name.lower(), len(slots)) for name in names]
    totals = np.zeros((len(slots), own.shape[1]), np.float32)
    for group, vector in zip(groups, own, strict=True):
        totals[group] += vector
    around = (nearby_means(own, reach) for reach in (_NEIGHBOURS, _TOPIC_REACH))
    return np.stack([own, unit_rows(totals)[groups], *around, texts], 1)


def text_vectors(texts: Sequence[str]) -> Floats:
    """Texts read as though they described an entity, which tells cricket from football where names do not."""
    return entity_vectors([("", " ".join(content_words(text)), "") for text in texts])[:, WITHOUT_LABEL]


def nearby_means(own: Floats, reach: int) -> Floats:
    running = np.concatenate([np.zeros((1, own.shape[1]), np.float32), np.cumsum(own, axis=0)])
    at = np.arange(len(own))
    first, last = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(own))
    means: Floats = (running[last] - running[first] - own) / (last - first)[:, None].astype(np.float32)
    return means


def for_mention_axes(readings: Floats) -> Floats:
    return np.hstack([readings[:, OWN], readings[:, TOPIC], readings[:, TEXT] / 2])


def for_entity_axes(vectors: Floats) -> Floats:
    return vectors[:, WITHOUT_LABEL]


def types_of(profiles: Sequence[Profile], vectors: Floats, weights: Weights) -> Floats:
    """The chance of each of TYPES for some entities. Vectors beyond the profiles' get zeros."""
    odds = np.exp(vectors.reshape(len(vectors), -1) @ weights.entity_types)
    chances = np.asarray(odds / odds.sum(1, keepdims=True), np.float32)
    chances[[at for at, profile in enumerate(profiles) if profile.is_person]] = np.equal(TYPES, "person")
    chances[len(profiles) :] = 0
    return chances
