"""The entities that a name may mean, each with how it matched."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from entitylink.evidence.features import COLUMN, WIDTH, Weights
from entitylink.evidence.metonymy import is_team
from entitylink.evidence.priors import Priors
from entitylink.evidence.profiles import Profile, Profiles
from kbindex.names import loose_words, name_key
from kbindex.query.suggesting import near_spellings
from kbindex.relations.forms import Match

MOST_CANDIDATES = 30
LONGEST_NAME = 300
_POSTINGS = 120
_REMEMBERED = 50_000
_PART_MATCHES: dict[int, str] = {
    Match.LAST_WORDS: "last_words",
    Match.FIRST_WORDS: "first_words",
    Match.INNER_WORDS: "inner_words",
}
_ADJECTIVE_ENDINGS = ("ian", "ean", "an", "n", "ese", "ish", "ic", "i")
_PLACE_ENDINGS = ("", "a", "ia", "ium", "e", "o", "y", "land", "istan", "stan")
_COMPANY_SUFFIX = re.compile(
    r"[ ,]+(inc|corp|corporation|co|company|ltd|limited|plc|llc|ag|sa|nv|gmbh|group|holdings)\.?$"
)
_OCR_SLIPS = (
    ("rn", "m"),
    ("m", "rn"),
    ("cl", "d"),
    ("vv", "w"),
    ("1", "l"),
    ("1", "i"),
    ("0", "o"),
    ("5", "s"),
    ("li", "h"),
)


class Candidates(Struct):
    """`features` has a row for each profile, with the columns that the name alone decides."""

    words: tuple[str, ...]
    profiles: list[Profile]
    matches: list[str]
    features: NDArray[np.float32]


class CandidateFinder:
    def __init__(self, profiles: Profiles, priors: Priors | None = None, weights: Weights | None = None) -> None:
        self.profiles, self._priors = profiles, priors
        self._weights = (weights or Weights.default()).rank
        self.find = lru_cache(_REMEMBERED)(self._find)

    def _find(self, name: str) -> Candidates:
        words = loose_words(name[:LONGEST_NAME])
        matches: dict[int, tuple[str, int]] = {}
        hits = self.profiles.kb.hits(name, _POSTINGS)
        for hit in hits:
            if hit.is_bearer:
                matches[hit.number] = "label" if hit.matched_by == "label" else "alias", 0
        exact, adjectives = bool(matches), set()
        for number, match, extra_words in self._loose_matches(name, words, exact) if len(name) <= LONGEST_NAME else ():
            matches.setdefault(number, (match, extra_words))
            if match == "adjective":
                adjectives.add(number)
        priors = self._priors.of(name) if self._priors else {}
        matches |= {number: ("prior", 0) for number in priors if number not in matches}
        profiles = list(map(self.profiles.get, matches))
        rows = np.zeros((len(profiles), WIDTH), np.float32)
        is_marked = any(hit.is_marker for hit in hits)
        for row, profile, (match, extra_words) in zip(rows, profiles, matches.values(), strict=True):
            for feature, value in _name_features(name, words, profile, match, extra_words, exact, is_marked):
                row[COLUMN[feature]] = value
            if profile.number in adjectives:
                row[COLUMN["adjective"]], row[COLUMN["beside_exact"]] = 1, 0
            row[COLUMN["link_prior"]] = priors.get(profile.number, 0) ** 0.5
        if rows[:, COLUMN["label"]].any():  # "Moscow" as a name of Russia, beside Moscow itself
            starts = {word[:3] for word in words}
            unlike = [starts.isdisjoint(word[:3] for word in profile.label_words) for profile in profiles]
            rows[:, COLUMN["unlike_label"]] = rows[:, COLUMN["alias"]] * unlike
        self._level_newcomers(profiles, rows)
        best = np.argsort(-(rows @ self._weights), kind="stable")[:MOST_CANDIDATES].tolist()
        kinds = [match for match, _ in matches.values()]
        return Candidates(tuple(words), [profiles[at] for at in best], [kinds[at] for at in best], rows[best])

    def _loose_matches(self, name: str, words: list[str], exact: bool) -> Iterator[tuple[int, str, int]]:
        """From the closest kind of match to the loosest, with how many words the matched name has besides."""
        kb = self.profiles.kb
        found = kb.forms(words, _POSTINGS) if words else []
        may_abbreviate = name.isupper() or not exact
        for form in sorted(
            found, key=lambda form: (form.match not in (Match.WHOLE, Match.ADJECTIVE), form.words, -form.is_label)
        ):
            if form.match == Match.WHOLE:
                yield form.entity, "loose", 0
            elif form.match == Match.ADJECTIVE:
                yield form.entity, "adjective", 0
            elif form.match == Match.ACRONYM and may_abbreviate and len(name) < 12:
                yield form.entity, "acronym", 0
            elif form.match == Match.INITIAL and len(words) == 2 and len(words[0]) == 1:
                yield form.entity, "initial", 0
            elif form.match in _PART_MATCHES:
                yield (
                    form.entity,
                    _PART_MATCHES[form.match] + ("" if form.is_label else "_of_alias"),
                    form.words - len(words),
                )
        for variant, match in _variants(name, words):
            for form in kb.forms(variant, 10):
                if form.match == Match.ADJECTIVE:
                    yield form.entity, "adjective", 0
                elif form.match == Match.WHOLE and (match != "derived" or kb.inlinks(form.entity)):
                    yield form.entity, match, 0
                elif form.match == Match.FIRST_WORDS and match == "shortened":
                    yield form.entity, "first_words_of_alias", form.words - len(variant)
        if not exact and not found:
            key = name_key(name)
            slips = [key.replace(seen, meant) for seen, meant in _OCR_SLIPS if seen in key]
            for guess in slips + (list(near_spellings(key, thorough=False)) if len(key) > 5 else []):
                yield from ((hit.number, "spelling", 0) for hit in kb.hits(guess, 10) if hit.is_bearer)

    @staticmethod
    def _level_newcomers(profiles: list[Profile], rows: NDArray[np.float32]) -> None:
        """The user's own entities have no popularity to show, so they get that of the best-known rival."""
        if newcomers := [at for at, profile in enumerate(profiles) if profile.is_newcomer]:
            whole = rows[:, COLUMN["label"]] + rows[:, COLUMN["alias"]] > 0
            for column in (COLUMN["fame"], COLUMN["known"]):
                rows[newcomers, column] = rows[whole if whole.any() else slice(None), column].max()


def _variants(name: str, words: list[str]) -> Iterator[tuple[list[str], str]]:
    """Other forms of the name: without its article, plural or legal suffix, and the place behind an adjective."""
    if not words:
        return
    *head, last = words
    if len(words) > 1 and words[0] == "the":
        yield words[1:], "shortened"
    if len(words) > 1 and (bare := _COMPANY_SUFFIX.sub("", name_key(name))) != name_key(name):
        yield loose_words(bare), "shortened"
    if len(words) > 2:
        yield [words[0], last], "shortened"
    if last.endswith("s") and len(last) > 3:
        last = last[:-1]
        yield [*head, last], "shortened"
    if last.endswith(("man", "men")) and len(last) > 6:
        yield [*head, last[:-3]], "derived"
    if len(words) > 1 and "-" in name:  # London-based, anti-French
        yield from (
            (loose_words(part), "shortened") for part in name.split("-") if part[:1].isupper() and not name.istitle()
        )
    stems = (
        {last.removesuffix(ending) for ending in _ADJECTIVE_ENDINGS if last.endswith(ending)}
        if len(words) < 3
        else set()
    )
    for place in sorted({stem + ending for stem in stems if len(stem) > 3 for ending in _PLACE_ENDINGS} - {last}):
        yield [*head, place], "derived"


def _name_features(
    name: str, words: list[str], profile: Profile, match: str, extra_words: int, exact: bool, is_marked: bool
) -> Iterator[tuple[str, float]]:
    yield "constant", 1
    yield "fame", profile.fame
    yield "known", min(profile.fame, 3)
    if match == "last_words" and profile.is_person:
        match = "surname"
    if match.endswith("_of_alias"):
        match = match.removesuffix("_of_alias")
        yield "part_of_alias", 1
    if match != "prior":
        yield match, 1
    is_whole = match in ("label", "alias")
    if extra_words > 0:
        yield "extra_words", min(extra_words, 4)
    if is_whole and len(words) > 1:
        yield "several_words", 1
    if not is_whole and exact:
        yield "beside_exact", 1
    if is_whole and is_marked:
        yield "marked", 1
    if match == "alias" and profile.label_words[: len(words)] == tuple(words):
        yield "opens_label", 1
    elif match == "alias" and profile.label_words[-len(words) :] == tuple(words) and profile.is_person:
        yield "surname_alias", 1
    if len(words) == 1 and profile.is_person:
        yield "person_by_one_word", 1
    if profile.qualified:
        yield "qualified", 1
    if profile.is_common_noun and not name.islower():
        yield "common_noun", 1
    if profile.is_person:
        yield "person", 1
    elif is_team(profile.terms):
        yield "team", 1
