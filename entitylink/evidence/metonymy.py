"""A place's name may stand for its team. The words around it say which is meant."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from entitylink.evidence.features import COLUMN

_SPORTS = frozenset(
    ["soccer", "football", "cricket", "rugby", "tennis", "baseball", "basketball", "hockey", "volleyball", "handball"]
)
_SPORTING = _SPORTS.union(
    ["cup", "league", "championship", "tournament", "match", "game", "qualifier", "standings", "semifinals"],
    ["coach", "captain", "striker", "goalkeeper", "midfielder", "scorers", "goals", "halftime", "innings", "wickets"],
    ["quarterfinals", "beat"],
)
_SURELY_SPORT = 3  # such words in a text
_REACH = 24
_PLACE_BEFORE = re.compile(r"(\(|\b(in|from|near|of)( the)?)\s*$", re.IGNORECASE)
_PLACE_AFTER = re.compile(r"\s*(\)|\d{4}\b|,\s*[A-Z][a-z]+\s+\d{4}\b)")
_SIDE_BEFORE = re.compile(r"\b(v|vs|versus|beat|beats|against|over|play|played|face|drew with|lost to)\.?\s*$", re.I)
_SIDE_AFTER = re.compile(r"\s*(\d{1,3}\b|(v|vs|versus|beat|beats|won|lost|drew|were|are|have)\b)", re.IGNORECASE)


def is_team(terms: frozenset[str]) -> bool:
    return "team" in terms or "fc" in terms or ("club" in terms and not _SPORTS.isdisjoint(terms))


def add_roles(
    features: NDArray[np.float32],
    names: Sequence[tuple[str, ...]],
    sizes: Sequence[int],
    text: str,
    spans: Sequence[tuple[int, int]],
    words: set[str],
) -> None:
    """Each span has a name, as its words, and a number of candidates. `words` are those of the text around."""
    sport = min(1, len(words & _SPORTING) / _SURELY_SPORT)
    roles = []
    for start, end in spans:
        before = text[max(0, start - _REACH) : start]
        is_place = bool(_PLACE_BEFORE.search(before) or _PLACE_AFTER.match(text, end, end + _REACH))
        is_side = bool(_SIDE_BEFORE.search(before) or _SIDE_AFTER.match(text, end, end + _REACH))
        roles.append((is_place, is_side and not is_place))
    # A name that is a side once tends to be one throughout.
    sides = {name for name, (_, is_side) in zip(names, roles, strict=True) if is_side}
    rows = [(*role, name in sides and not role[0]) for name, role in zip(names, roles, strict=True)]
    place, side, once_side = np.repeat(np.array(rows, np.float32), sizes, axis=0).T
    team = features[:, COLUMN["team"]]
    other = (1 - team) * (1 - features[:, COLUMN["person"]])
    columns = {
        "team_in_sport": team * sport * (1 - place),
        "team_as_side": team * sport * side,
        "team_once_side": team * sport * once_side,
        "team_as_place": team * place,
        "other_in_sport": other * sport * (1 - place),
        "other_as_side": other * sport * side,
        "label_as_place": features[:, COLUMN["label"]] * other * place,
        "unlike_label_as_place": features[:, COLUMN["unlike_label"]] * place,
    }
    for name, values in columns.items():
        features[:, COLUMN[name]] = values
