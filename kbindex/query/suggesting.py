"""What an unknown name may have meant. Each guess is a probe of the name index, so none needs an index of its own."""

import heapq
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from string import ascii_lowercase

from kbindex.catalogue.codes import BORN, DIED
from kbindex.names import name_key
from kbindex.query.matching import Matcher, bearers_among
from kbindex.results import BEARER, Hit, Test
from kbindex.storage.index import accented_or_not

_YEAR = r"(?:[a-z]+\.? )?(\d{3,4})\??( ?b\.? ?c\.?e?\.?)?"
_LIFE_DATES = re.compile(rf"[,\s(]+{_YEAR}(?: ?- ?(?:{_YEAR}|\?)?)?\)?\.?$")
_SPELLING_LENGTHS = range(4, 60)


def life_years(name: str) -> dict[str, set[str]]:
    """The years in a catalogue form such as "Dickens, Charles, 1812-1870", as the values of their properties."""
    dates = _LIFE_DATES.search(name_key(name)[-40:])
    if not dates or (not dates[3] and "-" not in dates[0]):
        return {}
    years = {BORN: (dates[1], dates[2] or dates[4]), DIED: (dates[3], dates[4])}
    return {name: {str(-int(year) if is_bc else int(year))} for name, (year, is_bc) in years.items() if year}


def without_life_years(key: str) -> str:
    return key[:-40] + _LIFE_DATES.sub("", key[-40:])


def catalogue_forms(key: str) -> Iterator[str]:
    bare = re.sub(r" ?\([^()]*\)", "", without_life_years(key)).strip(" ,")
    for form in dict.fromkeys([bare, bare.removesuffix(".")]):
        surname, _, rest = form.partition(",")
        if given := rest.partition(",")[0].strip():
            yield f"{given} {surname.strip()}"
        if form != key:
            yield form


def near_spellings(key: str, thorough: bool = True) -> Iterator[str]:
    """Keys one slip away: a letter dropped, doubled or swapped with the next, and if `thorough` added or changed."""
    if len(key) not in _SPELLING_LENGTHS:
        return
    letters = sorted({*ascii_lowercase, " ", "-", "'", *key})
    for at in range(len(key) + 1):
        head, tail = key[:at], key[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        yield head + tail[:1] + tail
        for letter in letters if thorough else ():
            yield head + letter + tail
            yield head + letter + tail[1:]


type Finder = Callable[[Test | None], Iterator[Hit]]  # the bearers that pass a test, best first


def suggestions(matcher: Matcher, name: str, languages: Collection[str], test: Test | None) -> Finder:
    """For the closest kind of guess of which any bearer passes the test."""
    key = matcher.key(name)
    if (number := matcher.number_of(name.strip())) is not None:
        return lambda test: iter([Hit(number, BEARER, "id")] if not test or test([number])[0] else [])
    for matched_by, guesses in (
        ("accents", iter([key])),
        ("catalogue_form", catalogue_forms(key)),
        ("spelling", near_spellings(key)),
    ):
        keys = dict.fromkeys(each for guess in guesses if guess.strip() for each in accented_or_not(guess.strip()))
        if borne := [each for each in keys if next(bearers_among(matcher.hits(each, None, languages, test)), None)]:
            return partial(_bearers, matcher, borne, matched_by, languages)
    return lambda _: iter(())


def _bearers(
    matcher: Matcher, keys: list[str], matched_by: str, languages: Collection[str], test: Test | None
) -> Iterator[Hit]:
    seen = set()
    for hit in heapq.merge(
        *(bearers_among(matcher.hits(key, None, languages, test)) for key in keys), key=matcher.rank
    ):
        if hit.number not in seen:
            seen.add(hit.number)
            yield Hit(hit.number, BEARER, matched_by)
