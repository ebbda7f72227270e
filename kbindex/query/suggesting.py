"""What an unknown name may have meant. Each guess is a probe of the name index, so none needs an index of its own."""

import re
from collections.abc import Collection, Iterator
from string import ascii_lowercase

from kbindex.names import name_key, without_accents
from kbindex.query.matching import Matcher
from kbindex.results import BEARER, Hit
from kbindex.storage.index import PLAIN_PREFIX

_LIFE_DATES = re.compile(r"[,\s(]+(?:[a-z]+\.? )?(\d{3,4})\??(?: ?- ?(?:[a-z]+\.? )?(\d{3,4})?\??)?\)?\.?$")
_SPELLING_LENGTHS = range(4, 60)
_POSTINGS_PER_GUESS = 200


def life_years(name: str) -> tuple[int | None, int | None]:
    """The years in a catalogue form such as "Dickens, Charles, 1812-1870"."""
    dates = _LIFE_DATES.search(name_key(name)[-40:])
    if not dates or (not dates[2] and "-" not in dates[0]):
        return None, None
    return int(dates[1]), int(dates[2]) if dates[2] else None


def catalogue_forms(key: str) -> Iterator[str]:
    bare = re.sub(r" ?\([^()]*\)", "", key[:-40] + _LIFE_DATES.sub("", key[-40:])).strip(" ,")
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


def bearers_of(matcher: Matcher, key: str, matched_by: str, languages: Collection[str] = ()) -> list[Hit]:
    """The bearers of a key, with or without accents."""
    plain = without_accents(key)
    return [
        Hit(hit.number, BEARER, matched_by)
        for guess in dict.fromkeys([key, plain, PLAIN_PREFIX + plain])
        for hit in matcher.hits(guess, None, languages, _POSTINGS_PER_GUESS)
        if hit.role == BEARER
    ]


def suggested_hits(matcher: Matcher, name: str, languages: Collection[str] = ()) -> list[Hit]:
    """The hits of the closest kind of guess that finds any."""
    key = matcher.key(name)
    if (number := matcher.number_of(name.strip())) is not None:
        return [Hit(number, BEARER, "id")]
    for matched_by, guesses in (
        ("accents", iter([key])),
        ("catalogue_form", catalogue_forms(key)),
        ("spelling", near_spellings(key)),
    ):
        hits = [
            hit
            for guess in guesses
            if guess.strip()
            for hit in bearers_of(matcher, guess.strip(), matched_by, languages)
        ]
        if hits:
            return sorted({hit.number: hit for hit in hits}.values(), key=matcher.rank)
    return []
