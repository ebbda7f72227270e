"""Evidence that needs no store: how near the built-in model's mention vectors lie to its vectors of the candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.vectors import Floats, Ints, unit_rows
from entitylink.evidence.context import nearby_means
from entitylink.evidence.features import COLUMN
from entitylink.evidence.profiles import Profile

_OWN, _NEARBY, _SAME_NAME = range(3)
_WITH_LABEL, _WITHOUT_LABEL = range(2)
_COMPARED = {
    "likeness": (_OWN, _WITH_LABEL),
    "kind_likeness": (_OWN, _WITHOUT_LABEL),
    "nearby_likeness": (_NEARBY, _WITHOUT_LABEL),
    "name_likeness": (_SAME_NAME, _WITHOUT_LABEL),
}


def readings_of(names: Sequence[str], vectors: NDArray[Any]) -> Floats:
    """Three vectors for each mention: its own, the mean of those around it, and the mean of all with its name."""
    own, slots = unit_rows(vectors), dict[str, int]()
    groups = [slots.setdefault(name.lower(), len(slots)) for name in names]
    totals = np.zeros((len(slots), own.shape[1]), np.float32)
    np.add.at(totals, groups, own)
    return np.stack([own, nearby_means(own), unit_rows(totals)[groups]], 1)


def add_meaning(
    features: Floats, mentions: Ints, entities: Ints, profiles: Sequence[Profile], vectors: Floats, readings: Floats
) -> None:
    for name, (reading, side) in _COMPARED.items():
        cosines = (readings[:, reading] @ vectors[:, side].T)[mentions, entities]
        features[:, COLUMN[name]] = cosines
        features[:, COLUMN[f"person_{name}"]] = cosines * features[:, COLUMN["person"]]
    # An entity with little but a name lies less near to any mention, its own too.
    undescribed = np.array([profile.terms.issubset(profile.label_words) for profile in profiles])[entities]
    features[:, COLUMN["undescribed"]] = undescribed
    features[:, COLUMN["undescribed_likeness"]] = undescribed * features[:, COLUMN["likeness"]]


def add_types(features: Floats, mentions: Ints, types: Sequence[str]) -> None:
    read_as, person, team = np.array(types)[mentions], features[:, COLUMN["person"]], features[:, COLUMN["team"]]
    columns = {
        "person_as_person": person * (read_as == "person"),
        "other_as_person": (1 - person) * (read_as == "person"),
        "team_as_organisation": team * (read_as == "organisation"),
        "other_as_place": (1 - person) * (1 - team) * (read_as == "place"),
    }
    for name, values in columns.items():
        features[:, COLUMN[name]] = values
