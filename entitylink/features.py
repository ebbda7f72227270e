"""The kinds of evidence, and the fixed weights that combine them for every KB and corpus.

Each feature has two weights. The first ranks a mention's candidates against each other. The second says whether the
one meant is among them at all. docs/linking.md says how they were chosen.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WEIGHTS: dict[str, dict[str, tuple[float, float]]] = {
    "popularity": {
        "fame": (0.6, 0.0),
        "known": (0.2, 0.4),
        "link_prior": (4.0, 2.0),
    },
    "name": {
        "constant": (0.0, -0.7),
        "label": (1.1, 1.5),
        "alias": (1.1, 1.0),
        "opens_label": (0.2, 0.5),
        "surname_alias": (0.5, -0.2),
        "unlike_label": (-1.6, 0.0),
        "loose": (-0.3, 0.8),
        "adjective": (-0.7, 0.3),
        "derived": (-0.8, 0.4),
        "shortened": (-2.7, -1.8),
        "surname": (-1.8, 0.0),
        "last_words": (-3.5, 0.2),
        "first_words": (-1.4, 0.1),
        "inner_words": (-4.4, 0.0),
        "acronym": (-3.7, -1.1),
        "initial": (-2.0, -1.0),
        "spelling": (-1.6, -0.6),
        "part_of_alias": (-0.5, -0.4),
        "extra_words": (0.3, -0.2),
        "several_words": (0.6, 0.3),
        "beside_exact": (0.9, 0.1),
        "marked": (-0.2, -0.1),
        "qualified": (-1.2, -1.6),
        "common_noun": (-1.2, -0.5),
        "person": (-0.9, -0.4),
        "person_by_one_word": (0.1, -0.2),
    },
    "coreference": {
        "short_form": (2.4, -0.1),
        "shortened_thing": (0.0, 0.3),
        "inherited": (-0.6, -0.7),
        "namesake_of_short_form": (-2.8, -1.5),
        "thing_after_person": (-0.9, -0.9),
    },
    "words": {
        "label_in_text": (0.9, 0.8),
        "description_in_text": (1.1, 0.0),
    },
    "coherence": {
        "linked": (0.1, 0.0),
        "linked_to_rare": (1.2, 0.3),
        "shared_links": (7.4, -0.1),
        "same_class": (2.0, 1.6),
        "person_linked": (1.1, 0.6),
    },
    "context": {
        "trained": (0.0, -1.2),
        "trained_person": (-0.1, -0.8),
        "context": (3.2, 2.8),
        "topic": (1.0, -1.0),
        "person_topic": (0.3, 1.4),
    },
    "clusters": {
        "clusters": (0.3, 0.0),
    },
}
COLUMN = {name: at for at, name in enumerate(name for group in WEIGHTS.values() for name in group)}
WIDTH = len(COLUMN)


class Weights(NamedTuple):
    rank: NDArray[np.float32]
    presence: NDArray[np.float32]

    @classmethod
    def default(cls, without: Collection[str] = ()) -> "Weights":
        pairs = [(0, 0) if kind in without else pair for kind, own in WEIGHTS.items() for pair in own.values()]
        return cls(*np.array(pairs, np.float32).T.copy())


def contributions(features: NDArray[np.float32]) -> dict[str, float]:
    """What each kind of evidence adds to a candidate's rank."""
    return {
        kind: round(sum(rank * float(features[COLUMN[name]]) for name, (rank, _) in own.items()), 2) + 0.0
        for kind, own in WEIGHTS.items()
    }
