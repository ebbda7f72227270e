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
        "fame": (0.5, 0.0),
        "known": (0.2, 0.3),
        "link_prior": (4.0, 2.0),
    },
    "name": {
        "constant": (0.0, -0.7),
        "label": (0.6, 1.5),
        "alias": (0.5, 1.0),
        "opens_label": (0.5, 0.5),
        "surname_alias": (0.5, 0.2),
        "unlike_label": (-1.3, 0.0),
        "loose": (-0.5, 0.8),
        "adjective": (-1.0, 0.2),
        "derived": (-1.0, 0.3),
        "shortened": (-2.6, -1.6),
        "surname": (-1.8, 0.0),
        "last_words": (-3.5, 0.2),
        "first_words": (-1.4, 0.1),
        "inner_words": (-4.3, 0.0),
        "acronym": (-3.6, -1.2),
        "initial": (-1.5, -1.0),
        "spelling": (-1.8, -0.7),
        "part_of_alias": (-0.6, -0.4),
        "extra_words": (0.3, -0.2),
        "several_words": (0.5, 0.3),
        "beside_exact": (0.7, 0.2),
        "marked": (-0.2, -0.1),
        "qualified": (-1.0, -1.6),
        "common_noun": (-1.3, -0.6),
        "person": (-0.6, -0.2),
        "person_by_one_word": (-0.1, -0.4),
    },
    "coreference": {
        "short_form": (2.9, 0.1),
        "shortened_thing": (0.2, 0.2),
        "inherited": (-0.5, -0.6),
        "namesake_of_short_form": (-2.5, -1.7),
        "thing_after_person": (-1.0, -0.9),
    },
    "words": {
        "label_in_text": (0.9, 0.9),
        "description_in_text": (1.1, 0.0),
    },
    "coherence": {
        "linked": (1.0, 0.3),
        "linked_to_rare": (1.3, 0.3),
        "shared_links": (6.0, 0.4),
        "same_class": (1.4, 1.4),
        "person_linked": (0.0, 0.0),
    },
    "context": {
        "trained": (0.0, -1.0),
        "trained_person": (0.0, -0.4),
        "context": (3.0, 1.2),
        "topic": (2.0, 0.5),
        "person_topic": (0.0, 1.0),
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
