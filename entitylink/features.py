"""The kinds of evidence, and the fixed weights that combine them for every KB and corpus.

A candidate's score is the weighted sum of its features, and competes with a score of zero for "not in the KB".
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

WEIGHTS: dict[str, dict[str, float]] = {
    "popularity": {"fame": 0.5, "known": 0.2, "link_prior": 4.0},
    "name": {
        "constant": 0.0, "opens_label": 0.0, "surname_alias": 0.0, "person_by_one_word": 0.0,
        "label": 0.0,
        "alias": -0.5,
        "loose": -1.0,
        "adjective": 1.0,
        "derived": -2.0,
        "shortened": -2.0,
        "surname": -2.0,
        "last_words": -3.0,
        "first_words": -2.5,
        "inner_words": -4.0,
        "acronym": -3.0,
        "initial": -1.0,
        "spelling": -2.0,
        "part_of_alias": -1.0,
        "extra_words": -0.2,
        "several_words": 1.0,
        "beside_exact": -0.5,
        "marked": -0.5,
        "qualified": -0.5,
        "common_noun": -2.0,
        "person": 0.0,
    },
    "coreference": {"short_form": 3.0, "shortened_thing": 0.5, "inherited": -2.0, "namesake_of_short_form": -2.0, "thing_after_person": -1.0},
    "words": {"label_in_text": 1.0, "description_in_text": 0.5},
    "coherence": {"linked": 1.0, "linked_share": 1.0, "shared_links": 2.0, "same_class": 0.5, "like_neighbours": 0.0},
    "context": {
        "trained": -2.0,
        "trained_person": 0.0,
        "context": 4.0,
        "kind": 2.0,
        "person_kind": 0.0,
        "topic": 2.0,
        "kind_of_neighbours": 1.0,
    },
    "clusters": {"clusters": 1.0},
}
COLUMN = {name: at for at, name in enumerate(name for group in WEIGHTS.values() for name in group)}
WIDTH = len(COLUMN)
GROUP_COLUMNS = {group: [COLUMN[name] for name in names] for group, names in WEIGHTS.items()}


def weight_vector(without: Collection[str] = ()) -> NDArray[np.float32]:
    return np.array([w * (group not in without) for group, own in WEIGHTS.items() for w in own.values()], np.float32)


from typing import NamedTuple
class Weights(NamedTuple):
    rank: NDArray[np.float32]
    presence: NDArray[np.float32]
    @classmethod
    def default(cls): return cls(weight_vector(), 0*weight_vector()+0.3)
