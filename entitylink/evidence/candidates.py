"""The few entities that a name is likely to mean, each with how it matched."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from embedstore.vectors import Floats, Ints
from embedstore.words import FUNCTION_WORDS
from entitylink.evidence.features import COLUMN, EXACT, INDEXED_WIDTH, MATCHES, NAME_WIDTH, block, shares_of
from entitylink.evidence.inexact import Alike, find_alike
from entitylink.evidence.matches import NONE, Matches, find_matches
from entitylink.evidence.networks import Network
from entitylink.evidence.priors import Priors
from entitylink.evidence.profiles import Profile, Profiles
from entitylink.evidence.variants import Query
from kbindex.core.arrays import is_among
from kbindex.legal_forms import without_legal_form
from kbindex.names import loose_words
from kbindex.relations.forms import LONGEST_PART

MOST_CANDIDATES = 30
LONGEST_NAME = 300
_LEAST_WORTH = 0.0015
_WORTH_OF_LIKENESS = 0.1
_WAYS = block("label", len(MATCHES))
_FEW = 2  # are kept whatever their worth
_REMEMBERED = 30_000
_AT_ONCE = 500
_MATCH_NAMES = [{"title": "alias", "with_qualifier": "qualifier"}.get(name, name) for name in MATCHES] + ["prior"]


class Candidates(Struct):
    """`features` has the columns that the name alone decides: a row for each profile, best first, and one for none.

    `alike` has as many rows, with the evidence of likeness, if candidates were sought that way.
    """

    words: tuple[str, ...]
    profiles: list[Profile]
    matches: list[str]
    features: Floats
    alike: Floats | None = None


class CandidateFinder:
    def __init__(self, profiles: Profiles, shortlist: Network, priors: Priors, by_likeness: bool) -> None:
        self.profiles, self.priors, self._shortlist = profiles, priors, shortlist
        self.by_likeness = by_likeness and profiles.kb.likeness_for_linking is not None
        self._recent: dict[Query, Candidates] = {}

    def find(self, queries: Sequence[Query]) -> list[Candidates]:
        """Many names at once cost little more than one."""
        if len(self._recent) > _REMEMBERED:
            self._recent = {}
        recent = self._recent
        new = [query for query in dict.fromkeys(queries) if query not in recent]
        for start in range(0, len(new), _AT_ONCE):
            recent |= zip(part := new[start : start + _AT_ONCE], self._find(part), strict=True)
        return [recent[query] for query in queries]

    def matches(self, queries: Sequence[Query]) -> tuple[Matches, list[list[str]], Alike | None]:
        kb, alike = self.profiles.kb, None

        def by_likeness(unknown: Ints) -> Ints:
            nonlocal alike
            alike = find_alike(kb, queries, unknown)
            return alike.keys[alike.is_added]

        words = [loose_words(query.name) if len(query.name) <= LONGEST_NAME else [] for query in queries]
        matches = find_matches(kb, queries, words, self.priors, by_likeness if self.by_likeness else None)
        self._mark_qualified(queries, matches)
        return matches, words, alike

    def _find(self, queries: Sequence[Query]) -> Iterable[Candidates]:
        (owners, starts, entities, features), words, alike = self.matches(queries)
        keys = owners << 32 | entities
        is_alike = is_among(keys, alike.keys[alike.is_added] if alike else keys[:0])
        features[is_alike & ~features[:, _WAYS].any(1), COLUMN["spelling"]] = 1
        worth = shares_of(self._shortlist(features), starts, owners)
        worth[is_alike] += _WORTH_OF_LIKENESS
        order = np.lexsort((-worth, entities == NONE, owners))
        place = np.arange(len(order)) - starts[owners]
        kept = order[(place < _FEW) | (worth[order] > _LEAST_WORTH) | (entities[order] == NONE)]
        rows = np.zeros((len(kept), NAME_WIDTH), np.float32)
        rows[:, :INDEXED_WIDTH] = features[kept]
        ways = np.hstack([rows[:, _WAYS], np.ones((len(rows), 1))]).argmax(1).tolist()
        numbers, bounds = entities[kept].tolist(), [*owners[kept].searchsorted(np.arange(len(queries))), len(kept)]
        for own, (first, end) in zip(map(tuple, words), pairwise(bounds), strict=True):
            places = (first + at for at in _within_cap(ways[first : end - 1], worth[kept[first : end - 1]]))
            found = [(at, self.profiles.get(numbers[at]), _MATCH_NAMES[ways[at]]) for at in places]
            for at, profile, way in found:
                if is_alike[kept[at]] and not _holds(own, profile, way):
                    rows[at, _WAYS], ways[at] = np.equal(MATCHES, "spelling"), MATCHES.index("spelling")
            found = [
                (at, each, _MATCH_NAMES[ways[at]]) for at, each, _ in found if _holds(own, each, _MATCH_NAMES[ways[at]])
            ]
            table = rows[chosen := [*(at for at, _, _ in found), end - 1]]
            if found:
                table[:-1, INDEXED_WIDTH:] = [profiled(own, profile) for _, profile, _ in found]
            named = ["surname" if way == "last_words" and profile.is_person else way for _, profile, way in found]
            yield Candidates(
                own, [profile for _, profile, _ in found], named, table, alike and alike.rows_of(keys[kept[chosen]])
            )

    def _mark_qualified(self, queries: Sequence[Query], matches: Matches) -> None:
        """Which of the bearers of "Paris" the KB places in "Texas"."""
        kb, features = self.profiles.kb, matches.features
        has_qualifier = np.array([bool(query.qualifier) for query in queries])[matches.owners]
        for row in np.flatnonzero(has_qualifier & features[:, EXACT].any(1)).tolist():
            card, qualifier = kb.card(int(matches.entities[row])), queries[matches.owners[row]].qualifier
            if qualifier.lower() in f"{card.label} {card.description}".lower():
                features[row, COLUMN["with_qualifier"]] = 1


def _within_cap(ways: list[int], worth: Floats) -> Iterable[int]:
    """Each further match of one kind is worth less, so that a crowd of villages leaves room for a surname."""
    if len(ways) <= MOST_CANDIDATES:
        return range(len(ways))
    ranks = np.tril(np.equal.outer(ways, ways)).sum(1)
    return sorted(np.argsort(-worth / ranks, kind="stable")[:MOST_CANDIDATES].tolist())


def _holds(words: tuple[str, ...], profile: Profile, way: str) -> bool:
    """The index's loosest matches need a look at the entity."""
    if way == "without_middle":  # people have middle names; the American Bar Association has none
        return profile.is_person
    if way == "abbreviation":
        ours, theirs = (
            {word[:4] for word in own if word not in FUNCTION_WORDS} for own in (words, profile.label_words)
        )
        return ours <= theirs or (theirs <= ours and len(theirs) > 1)
    if way == "first_words" and len(words) > LONGEST_PART:
        return set(words[:-1]) <= set(profile.label_words)
    return True


def profiled(words: tuple[str, ...], profile: Profile) -> tuple[float, ...]:
    """The columns from `same_words` to `person`."""
    label, words = without_legal_form(profile.label_words), without_legal_form(words)
    size = len(words)
    return (
        "".join(label).removeprefix("the") == "".join(words).removeprefix("the"),
        len(label) > size and label[:size] == words,
        len(label) > size and label[-size:] == words,
        {word[:3] for word in words}.isdisjoint(word[:3] for word in label),
        min(len(label), 6) / 3,
        profile.qualified,
        profile.is_common_noun,
        profile.has_popularity,
        profile.degree > len(profile.links),
        len(profile.links) > 0,
        profile.terms.issubset(label),
        profile.is_person,
    )
