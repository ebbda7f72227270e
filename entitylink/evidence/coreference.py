"""How a document's mentions stand for each other: short forms, defined abbreviations and qualifiers."""

import re
from collections.abc import Sequence

import numpy as np

from embedstore.pipeline import Encoded
from embedstore.sentences import surface_form
from embedstore.words import is_plainly_foreign
from entitylink.evidence.candidates import Candidates, profiled
from entitylink.evidence.features import COLUMN, INDEXED_WIDTH, MATCHES, NAME_WIDTH, block
from entitylink.evidence.variants import Query
from kbindex.names import acronym, loose_words

_INHERITED = 4
_LONGEST_SHORTENED = 8  # words
_BEFORE_QUALIFIER = re.compile(r" ?,\s+| \( ?")
_BEFORE_ABBREVIATION = re.compile(r"""["”]? ?\( ?["“]?""")
_ABBREVIATION = re.compile(r"(?=(?:[^A-Z]*[A-Z]){2})[\w.&-]{2,10}")
_AFTER_ABBREVIATION = re.compile(r"""["”]? ?\)""")
_PLAIN_WORDS = re.compile(r"(?:[^\W\d]|[ ,&'’-])+")
_PARTS_OF_NAME = 3  # mentions that may together be the name before an abbreviation


def queries_of(encoded: Encoded) -> tuple[list[Query], list[int]]:
    """What to look up for each mention, and whose vector it takes: its own, or that of the name it abbreviates."""
    text, spans, names, types = encoded.document.text, encoded.spans, encoded.surfaces, encoded.types
    queries, sources, defined = (
        list(map(Query, names, types, strict=False)),
        list(range(len(names))),
        dict[str, tuple[int, int, Query]](),
    )
    for at in range(1, len(spans)):
        gap = spans[at - 1][1], spans[at][0]
        if _BEFORE_ABBREVIATION.fullmatch(text, *gap) and (long := _long_name(encoded, at, names[at])):
            first, query = long[0], Query(long[1], types[long[0]], abbreviation=names[at])
            defined.setdefault(names[at], (at, first, query))
            if first == at - 1:
                queries[first] = query
        elif types[at - 1] == types[at] == "place" and _BEFORE_QUALIFIER.fullmatch(text, *gap):
            queries[at - 1] = Query(names[at - 1], types[at - 1], qualifier=names[at])
    for at, name in enumerate(names if defined else ()):
        if name in defined:
            _, sources[at], queries[at] = defined[name]
    if queries and is_plainly_foreign(text):
        queries = [query._replace(is_foreign=True) for query in queries]
    return queries, sources


def _long_name(encoded: Encoded, at: int, abbreviation: str) -> tuple[int, str] | None:
    """The mention that opens the name before an abbreviation, and that name. It has the letters in their order."""
    text, spans = encoded.document.text, encoded.spans
    if not _ABBREVIATION.fullmatch(abbreviation) or not _AFTER_ABBREVIATION.match(text, spans[at][1]):
        return None
    is_term = text[slice(*spans[at - 1])].rpartition(" ")[2].islower()
    if encoded.types[at - 1] == "person" and not is_term:  # a player's country, or a politician's party
        return None
    for first in range(at - 1, max(at - 1 - _PARTS_OF_NAME, -1), -1):
        name = surface_form(text[spans[first][0] : spans[at - 1][1]])
        if first < at - 1 and not _PLAIN_WORDS.fullmatch(name):
            break
        letters, bare = iter(name.lower()), name.lower().removeprefix("the ")
        is_spelled = all(letter in letters for letter in abbreviation.lower() if letter.isalnum())
        if (
            is_spelled
            and bare[:1] == abbreviation[0].lower()
            and (not is_term) <= name.count(" ") < len(abbreviation) + 5
        ):
            return first, name
        if is_term and sorted(acronym(loose_words(name))) == sorted(abbreviation.lower()):  # from another language
            return first, name
    return None


def longer_forms(queries: Sequence[Query], found: Sequence[Candidates]) -> list[int | None]:
    """For each mention, the nearest mention that it may shorten: by words, by an initial, or as an acronym."""
    holders: dict[tuple[str, ...], list[int]] = {}
    for at, candidates in enumerate(found):
        words = candidates.words
        if 1 < len(words) <= _LONGEST_SHORTENED:
            parts = {words[:size] for size in range(1, len(words))} | {words[size:] for size in range(1, len(words))}
            parts |= {(words[0][0], words[-1]), (".", acronym(words))}
            for part in parts - {words}:
                holders.setdefault(part, []).append(at)
    seen = dict.fromkeys(holders, 0)
    longer: list[int | None] = []
    for at, (query, candidates) in enumerate(zip(queries, found, strict=True)):
        letters = (".", "".join(candidates.words))
        key = letters if query.name.isupper() and letters in holders and len(letters[1]) > 1 else candidates.words
        if own := holders.get(key):
            while seen[key] + 1 < len(own) and own[seen[key] + 1] < at:
                seen[key] += 1
        longer.append(own[seen[key]] if own else None)
    return longer


def as_short_form(own: Candidates, longer: Candidates) -> Candidates:
    """A short form's own candidates, and with them the best of the mention that it shortens."""
    known = {profile.number for profile in own.profiles}
    new = [at for at, profile in enumerate(longer.profiles[:_INHERITED]) if profile.number not in known]
    if not new:
        return own
    profiles = [longer.profiles[at] for at in new]
    rows = np.repeat(own.features[-1:], len(new), 0)
    rows[:, COLUMN["none"]] = rows[:, block("label", len(MATCHES))] = 0
    rows[:, block("fame", 2)] = longer.features[new, block("fame", 2)]
    rows[:, INDEXED_WIDTH:NAME_WIDTH] = [profiled(own.words, profile) for profile in profiles]
    features = np.vstack([own.features[:-1], rows, own.features[-1:]])
    alike = None if own.alike is None else np.insert(own.alike, [len(own.profiles)] * len(new), 0, 0)
    return Candidates(own.words, own.profiles + profiles, own.matches + ["short_form"] * len(new), features, alike)
