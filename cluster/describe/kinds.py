"""The kind of thing that several entities' descriptions share, with nothing that is true of only one of them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from heapq import nlargest
from typing import NamedTuple

from embedstore.words import content_words

LEAST_HOLDERS = 2
_SOURCES_TRIED = 20
_ASIDE = re.compile(r" ?\([^()]*\)")
_JOINT = re.compile(
    r"((?:[,;]| and| or)? (?:(?:based|located|situated) )?(?:in|of|from|by|for|at|on|that|which|who|with|between|to)"
    r"(?: the)? |[,;] | and | or )"
)
_TERM = re.compile(r"[A-Z]\S*(?: [A-Z]\S*)*|\S+")  # a word, or a whole name: "South Africa" is not "Africa"
_LISTING = (" and ", " or ", ", ", "; ")


class _Term(NamedTuple):
    text: str
    key: str
    words: tuple[str, ...]


class _Parsed(NamedTuple):
    """A description as parts, each with the words that join it on: "city", then " in " and "Wales"."""

    parts: list[tuple[str, list[_Term]]]
    keys: frozenset[str]
    words: frozenset[str]


@lru_cache(maxsize=100_000)
def _parsed(description: str) -> _Parsed:
    pieces = ["", *_JOINT.split(_ASIDE.sub("", description).rstrip("."))]
    parts = [
        (joint, [_Term(text, text.lower(), tuple(content_words(text))) for text in _TERM.findall(part)])
        for joint, part in zip(pieces[::2], pieces[1::2], strict=True)
    ]
    terms = (term for _, own in parts for term in own if term.words and not any(map(str.isdigit, term.text)))
    return _Parsed(parts, frozenset(term.key for term in terms), frozenset(content_words(description)))


def shared_kinds(described: Sequence[tuple[str, float]], count: int) -> list[str]:
    """From distinct entities' descriptions and their weights, the phrases that agree best with all of them."""
    holders: Counter[str] = Counter()
    support: dict[str, float] = {}
    total = length = 0.0
    for description, weight in described:
        parsed = _parsed(description)
        holders.update(parsed.keys)
        for word in parsed.words:
            support[word] = support.get(word, 0) + weight
        total, length = total + weight, length + weight * len(parsed.words)
    allowance = 2 * length / (total or 1) + 1  # keeps a single common word from beating every longer phrase
    scores: dict[str, float] = {}
    for description in list(dict.fromkeys(text for text, _ in sorted(described, key=lambda d: -d[1])))[:_SOURCES_TRIED]:
        scored = [
            (sum(support.get(word, 0) for word in dict.fromkeys(words)) / (len(words) + allowance), phrase)
            for phrase, words in _shared_openings(_parsed(description), holders)
        ]
        if scored:
            score, phrase = max(scored)
            scores[phrase] = score
    return nlargest(count, scores, key=scores.__getitem__)


def _shared_openings(parsed: _Parsed, holders: Counter[str]) -> Iterator[tuple[str, list[str]]]:
    """Ever longer phrases of a description's shared terms. A part goes whole if its last term is not shared."""
    phrase, words, dropped_joint = "", list[str](), None
    for joint, terms in parsed.parts:
        if not phrase and joint and joint not in _LISTING:
            return  # where or of what says nothing without the thing itself
        if not terms or holders[terms[-1].key] < LEAST_HOLDERS:
            dropped_joint = dropped_joint or joint
            continue
        kept = [term for term in terms if holders[term.key] >= LEAST_HOLDERS]
        if dropped_joint and joint in _LISTING:  # "club in Bristol, England" becomes "club in England"
            joint = dropped_joint
        elif joint == " and " and len(words) == 1 and kept[0] != terms[0]:  # "rural and coastal town"
            joint = " "
        phrase += (joint if phrase else "") + " ".join(term.text for term in kept)
        words, dropped_joint = words + [word for term in kept for word in term.words], None
        yield phrase, words
