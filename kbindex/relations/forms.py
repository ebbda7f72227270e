"""The loose forms under which a name can be found, and how well known its bearers are."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LONGEST_PART = 3  # words
MATCH_MASK = 7  # a form's code is its hash with its `Match` in these bits, so that no kind of match crowds out another

# Fame is stored as a byte: its logarithm in steps of this size.
FAME_STEP = 1 / 12
NEWCOMER = 255  # one of the user's entities beside Wikidata's, with no popularity to show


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


FORM_FIELDS = [("entity", "<u4"), ("words", "u1"), ("is_label", "u1")]
