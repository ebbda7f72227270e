"""Every entity that some names may mean, as rows of the evidence that the index holds. No entity's text is read."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedstore.models.builtin.tokens import TYPES
from embedstore.vectors import Floats, Ints
from entitylink.evidence.features import COLUMN, EXACT, INDEXED_WIDTH, best_of, block, put
from entitylink.evidence.priors import Priors
from entitylink.evidence.variants import Query, lookups, respellings
from kbindex.catalogue.layer import FAME_STEP, NEWCOMER
from kbindex.legal_forms import without_legal_form
from kbindex.records import NAME_SOURCES
from kbindex.relations.forms import Match
from kbindex.snapshot import Snapshot

NONE = 2**32 - 1  # the entity of the row for "none of these"
# Each kind of match has its own bound, and takes the best known.
_MOST_BEARERS, _MOST_QUALIFIED_BEARERS = 48, 1000
_MOST_FORMS = np.array([32 if match <= Match.FIRST_WORDS else 12 for match in Match])
_SOURCE_COLUMNS = np.array(
    [
        COLUMN[{"label": "label", "wikipedia_title": "title", "demonym": "adjective"}.get(s, "alias")]
        for s in NAME_SOURCES
    ]
)
_TOP_RANK, _LAST_RANK = 30, 100_000  # standing tells nothing apart beyond these, so it means the same in any KB


class Matches(NamedTuple):
    """Each query's rows are adjacent and begin at `starts`. Its last is for none."""

    owners: Ints
    starts: Ints
    entities: Ints
    features: Floats


class _Marks:
    """Values for the cells of rows that are not yet merged."""

    def __init__(self) -> None:
        self._parts: list[tuple[Ints, Ints, Floats]] = []

    def add(self, owners: Ints, entities: Ints, columns: Ints | int, values: Floats | Ints | int = 1) -> None:
        keys = owners << 32 | entities
        self._parts.append((keys, np.full(len(keys), columns), np.full(len(keys), values, np.float32)))

    def merged(self, count: int) -> Matches:
        keys, columns, values = map(np.concatenate, zip(*self._parts, strict=True))
        distinct, rows = np.unique(keys, return_inverse=True)
        features = np.zeros((len(distinct), INDEXED_WIDTH), np.float32)
        np.maximum.at(features.ravel(), rows * INDEXED_WIDTH + columns, values)
        owners = distinct >> 32
        return Matches(owners, owners.searchsorted(np.arange(count)), distinct & NONE, features)


def find_matches(
    kb: Snapshot,
    queries: Sequence[Query],
    words: Sequence[list[str]],
    priors: Priors,
    by_likeness: Callable[[Ints], Ints] | None = None,
) -> Matches:
    """`by_likeness` gives keys of places and entities, for the places of the names that the ranker cannot judge alone.

    Those have no bearer, are terms in lower case, or stand in a text of another language.
    """
    marks, everyone = _Marks(), np.arange(len(queries))
    marks.add(everyone, np.full(len(queries), NONE), COLUMN["none"])
    most = [_MOST_QUALIFIED_BEARERS if query.qualifier else _MOST_BEARERS for query in queries]
    bearers, is_marked = kb.bearers([query.name for query in queries], most)
    marks.add(bearers.asked, bearers.entities, _SOURCE_COLUMNS[bearers.sources])
    marks.add(bearers.asked, bearers.entities, COLUMN["spelled_alike"], bearers.is_spelled_alike)
    has_bearer = np.bincount(bearers.asked, minlength=len(queries)) > 0
    has_form = _mark_forms(kb, marks, queries, words, has_bearer.tolist())
    _mark_respellings(kb, marks, words, np.flatnonzero(~has_bearer & ~has_form).tolist())
    if by_likeness and (
        asked := [
            at for at, q in enumerate(queries) if words[at] and (q.is_foreign or q.name.islower() or not has_bearer[at])
        ]
    ):
        keys = by_likeness(np.array(asked))
        marks.add(keys >> 32, keys & NONE, COLUMN["none"], 0)
    owners, entities, shares = priors.of([query.name for query in queries])
    marks.add(owners, entities, COLUMN["link_prior"], np.sqrt(shares))
    marks.add(owners, entities, COLUMN["is_linked_so"])
    matches = marks.merged(len(queries))
    features = matches.features
    is_exact = features[:, EXACT].max(1) > 0
    features[is_exact | (features[:, COLUMN["adjective"]] > 0), COLUMN["loose"]] = 0
    _add_popularity(kb, matches, is_exact)
    shapes = np.array([_shape(query.name, own) for query, own in zip(queries, words, strict=True)], np.float32)
    features[:, COLUMN["one_word"] : COLUMN["has_legal_form"] + 1] = shapes[matches.owners]
    columns = {
        "has_bearer": best_of(is_exact.astype(np.float32), matches.starts, matches.owners),
        "has_label": best_of(features[:, COLUMN["label"]], matches.starts, matches.owners),
        "marked": is_marked[matches.owners],
        "small_kb": np.interp(np.log10(1 + kb.at_least_as_famous[0]), [3, 5], [1, 0]),
    }
    put(features, columns)
    features[:, block("read_as_person", len(TYPES))] = (np.array([q.type for q in queries])[:, None] == TYPES)[
        matches.owners
    ]
    return matches


def _shape(name: str, words: list[str]) -> tuple[float, ...]:
    sizes = len(words) == 1, min(len(words), 6) / 3, min(len(name), 24) / 12
    return *sizes, name.isupper(), name.islower(), any(map(str.isdigit, name)), without_legal_form(words) != words


def _mark_forms(
    kb: Snapshot, marks: _Marks, queries: Sequence[Query], words: Sequence[list[str]], has_bearer: list[bool]
) -> NDArray[np.bool_]:
    """Returns whether each query has any."""
    asked = [(at, each) for at, query in enumerate(queries) for each in lookups(query, words[at], has_bearer[at])]
    meanings = np.array([lookup.columns for _, lookup in asked], np.int64).reshape(-1, len(Match))
    found = kb.many_forms(["".join(lookup.words) for _, lookup in asked], _MOST_FORMS * (meanings >= 0))
    owners, sizes = np.array([(at, len(each.words)) for at, each in asked], np.int64).reshape(-1, 2)[found.asked].T
    is_part = (found.matches != Match.WHOLE) & (found.matches != Match.ADJECTIVE)
    columns = meanings[found.asked, found.matches]
    # With no exact rival, a long name that differs only in spaces and punctuation is as good as exact.
    is_alone = np.array([not has and len("".join(own)) > 4 for has, own in zip(has_bearer, words, strict=True)], bool)
    as_exact = np.where(found.is_label, COLUMN["label"], COLUMN["alias"])
    marks.add(owners, found.entities, np.where((columns == COLUMN["loose"]) & is_alone[owners], as_exact, columns))
    marks.add(owners, found.entities, COLUMN["part_of_label"], found.is_label * is_part)
    marks.add(owners, found.entities, COLUMN["extra_words"], (found.words - sizes).clip(0, 6) * is_part / 3)
    return np.bincount(owners, minlength=len(queries)) > 0


def _mark_respellings(kb: Snapshot, marks: _Marks, words: Sequence[list[str]], unmatched: list[int]) -> None:
    """For names that match nothing, and have just one word that no name has."""
    distinct = list({word: None for at in unmatched for word in words[at]})
    known = {
        distinct[at] for at in kb.many_forms(distinct, np.ones((len(distinct), len(Match)), np.int64)).asked.tolist()
    }
    asked = []
    for at in unmatched:
        if len(strange := [word for word in words[at] if word not in known]) == 1 and len("".join(words[at])) > 5:
            place = words[at].index(strange[0])
            before, after = "".join(words[at][:place]), "".join(words[at][place + 1 :])
            asked += [(at, before + guess + after) for guess in respellings(strange[0])]
    most = np.broadcast_to(_MOST_FORMS * (np.array(Match) == Match.WHOLE), (len(asked), len(Match)))
    found = kb.many_forms([guess for _, guess in asked], most)
    marks.add(np.array([at for at, _ in asked], np.int64)[found.asked], found.entities, COLUMN["spelling"])


def _add_popularity(kb: Snapshot, matches: Matches, is_exact: NDArray[np.bool_]) -> None:
    def best(values: Floats) -> Floats:
        return best_of(values, matches.starts, matches.owners)

    steps, is_entity = kb.fames(matches.entities), matches.entities != NONE
    # The user's own entities have no popularity to show, so they get that of the name's best-known bearer.
    steps = np.where(steps == NEWCOMER, best(steps * (steps != NEWCOMER) * is_exact), steps).astype(np.int64)
    fame, rank = (FAME_STEP * steps).astype(np.float32), kb.at_least_as_famous[steps].clip(_TOP_RANK, _LAST_RANK)
    columns = {
        "fame": np.minimum(fame, 4) / 2,
        "standing": np.log(_LAST_RANK / rank) / 4,
        "below_best": np.maximum(fame - best(fame), -6) / 2,
        "below_bearer": (fame - best(fame * is_exact)).clip(-6, 6) / 2,
    }
    put(matches.features, {name: values * is_entity for name, values in columns.items()})
