"""The loose forms under which a name can be found, and how well known its bearers are."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LONGEST_PART = 3  # words
MOST_FORMS = 64  # the best known that are kept of each form and kind of match


class Match(IntEnum):
    WHOLE = 0
    LAST_WORDS = 1
    FIRST_WORDS = 2
    INNER_WORDS = 3
    ACRONYM = 4
    INITIAL = 5
    ADJECTIVE = 6


class Form(NamedTuple):
    """How a form occurs in one of an entity's names, as a `Match`, and how many words that name has."""

    entity: int
    match: int
    words: int
    is_label: int


class Forms(NamedTuple):
    """Many forms' occurrences as columns. `asked` says whose each is."""

    asked: NDArray[np.int64]
    entities: NDArray[np.int64]
    matches: NDArray[np.int64]
    words: NDArray[np.int64]
    is_label: NDArray[np.int64]


class Bearers(NamedTuple):
    """Many names' bearers as columns. `sources` are places in NAME_SOURCES."""

    asked: NDArray[np.int64]
    entities: NDArray[np.int64]
    sources: NDArray[np.int64]
    is_spelled_alike: NDArray[np.int64]
