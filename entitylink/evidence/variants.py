"""The forms under which a name is looked up, and what each kind of match then means."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from embedstore.vectors import Ints
from entitylink.evidence.features import COLUMN
from kbindex.legal_forms import LEGAL_FORMS, without_legal_form
from kbindex.names import loose_words
from kbindex.query.suggesting import near_spellings
from kbindex.relations.forms import LONGEST_PART, Match

_ADJECTIVE_ENDINGS = ("ian", "ean", "an", "n", "ese", "ish", "ic", "i")
_PLACE_ENDINGS = ("", "a", "ia", "ium", "e", "o", "y", "land", "istan", "stan")
_SLIPS = ("rn m", "m rn", "cl d", "vv w", "1 l", "1 i", "0 o", "5 s", "li h", "is iz", "iz is", "ue u", "oe o")
_LONGEST_ACRONYM = 11


class Query(NamedTuple):
    """A name and its type, the place after it as in "Paris, Texas", the abbreviation that a text gives it,
    and whether that text is in another language than English.
    """

    name: str
    type: str = ""
    qualifier: str = ""
    abbreviation: str = ""
    is_foreign: bool = False


class Lookup(NamedTuple):
    """`columns` has the evidence that each `Match` of the form gives, or -1."""

    words: list[str]
    columns: Ints


@cache
def _meaning(**matches: str) -> Ints:
    return np.array([COLUMN.get(matches.get(match.name.lower(), ""), -1) for match in Match])


def lookups(query: Query, words: list[str], has_bearer: bool) -> Iterator[Lookup]:
    if not words:
        return
    name, (*head, last) = query.name, words
    may_abbreviate = (name.isupper() or not has_bearer) and len(name) <= _LONGEST_ACRONYM
    yield Lookup(
        words,
        _meaning(
            whole="loose",
            adjective="adjective",
            last_words="last_words",
            first_words="first_words",
            inner_words="inner_words",
            acronym="acronym" * may_abbreviate,
            initial="initial" * (len(words) == 2 and len(words[0]) == 1),
        ),
    )
    if len(words) > LONGEST_PART:
        yield Lookup(words[:LONGEST_PART], _meaning(first_words="first_words"))
    if query.qualifier:
        yield Lookup(words + loose_words(query.qualifier), _meaning(whole="with_qualifier"))
    if query.abbreviation:
        yield Lookup(loose_words(query.abbreviation), _meaning(whole="abbreviation"))
    shortened = _meaning(whole="shortened", adjective="adjective")
    if head and words[0] == "the":
        yield Lookup(words[1:], shortened)
    elif head and not has_bearer:
        yield Lookup(["the", *words], _meaning(whole="loose"))
    if (bare := without_legal_form(words)) != words:
        yield Lookup(bare, _meaning(whole="legal_form", first_words="first_words"))
        yield from (Lookup([*bare, form], _meaning(whole="legal_form")) for form in LEGAL_FORMS)
        (*head, last), words = bare, bare
    if last.endswith("s") and len(last) > 3:
        last = last[:-1]
        yield Lookup([*head, last], shortened)
    if head and not has_bearer:
        if len(words) > 2:
            yield Lookup([words[0], words[-1]], _meaning(whole="without_middle"))
        before, of, after = " ".join(words).partition(" of ")
        yield Lookup(f"{after} {before}".split() if of else [*words[1:], "of", words[0]], _meaning(whole="reordered"))
    if len(words) < 3 and query.type != "person":
        places = _places(last, not head and query.type in ("other", "") and last[-1] not in "aeiou")
        yield from (Lookup([*head, place], _meaning(whole="derived", adjective="adjective")) for place in places)


def _places(adjective: str, is_bare: bool) -> list[str]:
    """The places that may lie behind an adjective. One that `is_bare`, such as "Serb", has no ending."""
    endings = _ADJECTIVE_ENDINGS + ("",) * is_bare
    stems = [adjective.removesuffix(ending) for ending in endings if adjective.endswith(ending)]
    places = {stem + ending for stem in stems if len(stem) > 3 for ending in _PLACE_ENDINGS}
    if adjective.endswith(("man", "men")) and len(adjective) > 6:
        places.add(adjective[:-3])
    return sorted(places - {adjective})


def respellings(word: str) -> set[str]:
    """What a word that is in no name may have meant."""
    guesses = {word.replace(seen, meant) for seen, meant in map(str.split, _SLIPS)}
    return guesses.union(near_spellings(word, thorough=False)) - {word}
