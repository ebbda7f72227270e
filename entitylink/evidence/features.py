"""The kinds of evidence, and the fixed weights that combine them for every KB and corpus.

Each feature has two weights. The first ranks a mention's candidates against each other. The second says whether the
one meant is among them at all. docs/linking.md says how they were chosen. The table here serves other encoders'
vectors. With the built-in model, training/link_weights.py starts from it and writes BUILTIN_WEIGHTS.
"""

import json
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WEIGHTS: dict[str, dict[str, tuple[float, float]]] = {
    "popularity": {
        "fame": (0.6, 0.0),
        "known": (0.1, 0.4),
        "link_prior": (6.0, 2.0),
    },
    "name": {
        "constant": (0.0, -0.9),
        "label": (0.8, 1.0),
        "alias": (0.8, 0.7),
        "opens_label": (-0.4, 0.3),
        "surname_alias": (0.1, -0.9),
        "unlike_label": (-1.3, 0.3),
        "loose": (-0.2, 1.0),
        "adjective": (-0.8, 0.0),
        "derived": (-0.7, 0.2),
        "shortened": (-2.8, -2.1),
        "surname": (-1.7, 0.3),
        "last_words": (-3.2, 0.7),
        "first_words": (-1.9, 0.1),
        "inner_words": (-4.7, -0.7),
        "acronym": (-3.6, -1.4),
        "initial": (-2.4, -2.4),
        "spelling": (-1.5, -0.8),
        "part_of_alias": (-0.3, -0.9),
        "extra_words": (0.2, 0.0),
        "several_words": (0.7, 0.5),
        "beside_exact": (0.7, 0.2),
        "marked": (-0.5, -0.5),
        "qualified": (-0.5, -1.1),
        "common_noun": (-1.6, -0.8),
        "person": (-1.1, -0.8),
        "person_by_one_word": (0.7, -0.4),
    },
    "coreference": {
        "short_form": (2.2, 0.6),
        "shortened_thing": (0.1, 0.1),
        "inherited": (0.3, -0.6),
        "namesake_of_short_form": (-2.5, -2.6),
        "thing_after_person": (-1.3, -0.7),
    },
    "words": {
        "label_in_text": (0.7, 0.5),
        "description_in_text": (1.0, -0.2),
    },
    "role": {
        "team": (1.1, -0.2),
        "team_in_sport": (0.8, -0.1),
        "team_as_side": (0.2, 0.2),
        "team_once_side": (1.9, 0.6),
        "team_as_place": (-1.2, 0.4),
        "other_in_sport": (-1.4, -1.4),
        "other_as_side": (-0.5, -1.5),
        "label_as_place": (1.3, 0.6),
        "unlike_label_as_place": (-0.7, 0.3),
    },
    "coherence": {
        "linked": (0.1, 0.0),
        "linked_to_rare": (1.1, 0.3),
        "shared_links": (6.2, 0.8),
        "same_class": (2.1, 1.6),
        "person_linked": (1.0, 0.6),
    },
    "context": {
        "trained": (0.0, -1.4),
        "trained_person": (-0.3, -1.2),
        "context": (8.4, 4.5),
        "topic": (-2.5, -0.9),
        "person_topic": (0.5, 3.0),
    },
    "meaning": dict.fromkeys(
        (
            *("likeness", "kind_likeness", "nearby_likeness", "name_likeness"),
            *("person_likeness", "person_kind_likeness", "person_nearby_likeness", "person_name_likeness"),
            *("person_as_person", "other_as_person", "team_as_organisation", "other_as_place"),
            *("undescribed", "undescribed_likeness"),
        ),
        (0.0, 0.0),
    ),
}
BUILTIN_WEIGHTS = Path(__file__).with_name("builtin_weights.json")
COLUMN = {name: at for at, name in enumerate(name for group in WEIGHTS.values() for name in group)}
WIDTH = len(COLUMN)
WITHOUT_MEANING = slice(WIDTH - len(WEIGHTS["meaning"]))


class Weights(NamedTuple):
    rank: NDArray[np.float32]
    presence: NDArray[np.float32]

    @classmethod
    def default(cls, is_builtin: bool = False, without: Collection[str] = ()) -> "Weights":
        fitted = json.loads(BUILTIN_WEIGHTS.read_bytes()) if is_builtin else {}
        pairs = [
            (0, 0) if kind in without else fitted.get(name, pair)
            for kind, own in WEIGHTS.items()
            for name, pair in own.items()
        ]
        return cls(*np.array(pairs, np.float32).T.copy())

    def contributions(self, features: NDArray[np.float32]) -> dict[str, float]:
        """What each kind of evidence adds to a candidate's rank."""
        added = (features * self.rank).tolist()
        return {kind: round(sum(added[COLUMN[name]] for name in own), 2) + 0.0 for kind, own in WEIGHTS.items()}
