"""The built-in model's evidence on given candidates, which have a title and nothing else."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.models.builtin.entities import entity_vectors
from embedstore.models.builtin.tokens import TYPES
from embedstore.vectors import Floats, unit_rows
from entitylink.evidence.features import block, put
from entitylink.evidence.meaning import WITH_LABEL, WITHOUT_LABEL, types_of
from entitylink.evidence.networks import Weights
from entitylink.evidence.profiles import Profile
from kbindex.names import split_qualifier


def add_title_evidence(
    features: Floats, profiles: Sequence[Profile], vector: NDArray[Any], kind: str, weights: Weights
) -> None:
    if not profiles:
        return
    titles = np.array([_vectors(profile.label) for profile in profiles])
    cosines, kinds = 8 * titles @ unit_rows(vector[None])[0], types_of(profiles, titles, weights)
    features[:, block("is_person", len(TYPES))] = kinds
    features[:, block("read_as_person", len(TYPES))] = np.equal(TYPES, kind)
    columns = {"likeness": cosines[:, WITH_LABEL], "kind_likeness": cosines[:, WITHOUT_LABEL]}
    put(features, columns | {"type_fit": 2 * kinds[:, TYPES.index(kind)]})


@lru_cache(20_000)
def _vectors(title: str) -> Floats:
    vectors: Floats = entity_vectors([(*split_qualifier(title.replace("_", " ")), "")])[0]
    return vectors
