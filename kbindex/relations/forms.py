"""The loose forms under which a name can be found."""

from enum import IntEnum
from typing import NamedTuple

LONGEST_PART = 3  # words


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


FORM_FIELDS = [("entity", "<u4"), ("match", "u1"), ("words", "u1"), ("is_label", "u1")]
