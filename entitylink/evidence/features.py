"""The columns of evidence, by kind. A mention has a row for each candidate, and a last one for "none of these"."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from embedstore.models.builtin.tokens import TYPES
from embedstore.vectors import Floats, Ints

AXES = 36  # learnt directions among the vectors of mentions and of entities
# From the closest to the loosest. A candidate may match in several ways.
MATCHES = (
    *("label", "alias", "title", "adjective", "loose", "with_qualifier", "legal_form", "shortened", "reordered"),
    *("derived", "last_words", "first_words", "inner_words", "acronym", "initial", "spelling"),
    *("abbreviation", "without_middle"),
)
LIKENESSES = ("likeness", "kind_likeness", "name_likeness", "nearby_likeness", "topic_likeness", "text_likeness")


def _numbered(name: str) -> tuple[str, ...]:
    return tuple(f"{name}_{at}" for at in range(AXES))


# What the index alone tells, which is all that the shortlist sees.
_INDEXED = {
    "base": (
        *("none", "one_word", "words", "letters", "in_capitals", "in_lower_case", "has_digit", "has_legal_form"),
        *("has_bearer", "has_label", "marked", "small_kb"),
        *(f"read_as_{kind}" for kind in TYPES),
    ),
    "name": (*MATCHES, "spelled_alike", "part_of_label", "extra_words"),
    "popularity": ("fame", "standing", "below_best", "below_bearer", "link_prior", "is_linked_so"),
}
# What the name and the entity's profile tell.
_PROFILED = {
    "name": ("same_words", "opens_label", "closes_label", "unlike_label", "label_words", "qualified", "common_noun"),
    "popularity": ("has_popularity", "has_inlinks", "has_links", "undescribed"),
    "type": ("person",),
}
_IN_CONTEXT = {
    "base": (
        *(
            "found",
            "proposed",
            "after_article",
            "before_hyphen",
            "before_number",
            "before_capital",
            "after_capital",
            "after_of",
        ),
        *("in_lower_text", "best_likeness"),
        *("has_longer", "longer_is_person", "longer_is_alike", "closes_longer", "longer_is_earlier"),
        *_numbered("mention_axis"),
    ),
    "type": (*(f"is_{kind}" for kind in TYPES), "type_fit", *_numbered("entity_axis")),
    "meaning": (*LIKENESSES, *(f"{name}_lead" for name in LIKENESSES), *_numbered("both_axes")),
    "words": ("label_in_text", "description_in_text", "description_beside", "neighbour_in_description"),
    "coreference": ("inherited",),
}
# What depends on the other mentions' beliefs.
_JOINT = {
    "base": ("voices", "none_around"),
    "coreference": ("longer_belief", "same_name_belief", "other_name_belief"),
    "coherence": (
        *("linked", "linked_to_rare", "shared_links", "company", "company_beside", "linked_to_neighbour"),
        *("linked_lead", "linked_to_rare_lead", "shared_links_lead", "company_lead", "company_beside_lead"),
    ),
}
_STAGES = [
    [(name, kind) for kind, own in s.items() for name in own] for s in (_INDEXED, _PROFILED, _IN_CONTEXT, _JOINT)
]

COLUMN = {name: at for at, (name, _) in enumerate(pair for stage in _STAGES for pair in stage)}
INDEXED_WIDTH, NAME_WIDTH, LOCAL_WIDTH, WIDTH = np.cumsum(list(map(len, _STAGES))).tolist()
KIND_OF_COLUMN = np.array([kind for stage in _STAGES for _, kind in stage])


def put(features: Floats, columns: Mapping[str, Any]) -> None:
    for name, values in columns.items():
        features[:, COLUMN[name]] = values


def block(first: str, width: int) -> slice:
    return slice(COLUMN[first], COLUMN[first] + width)


EXACT = block("label", 3)  # a label, an alias or a title


def best_of(values: Floats, starts: Ints, owners: Ints) -> Floats:
    """For each row, the greatest value among its owner's rows. These are adjacent, and begin at `starts`."""
    return np.maximum.reduceat(values, starts)[owners]


def shares_of(scores: Floats, starts: Ints, owners: Ints) -> Floats:
    """The softmax among each owner's rows."""
    odds = np.exp(scores - best_of(scores, starts, owners))
    odds /= np.add.reduceat(odds, starts)[owners]
    return odds
