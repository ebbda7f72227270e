"""The KB's names in a text that overlap, extend or lie beside the model's spans."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from embedstore.documents import Span
from embedstore.sentences import HTML_ENTITY
from embedstore.words import FUNCTION_WORDS
from kbindex.names import loose_words
from kbindex.relations.forms import LONGEST_PART
from kbindex.snapshot import Snapshot

_LONGEST_NAME = 10  # words
_LETTERS = r"[^\W_²³¹⁰-⁹]"
_WORD = re.compile(rf"{_LETTERS}+(?:['’](?!s\b){_LETTERS}+)*(?:[+#]+\B)?")
_NEXT_WORD = re.compile(rf"(?:{HTML_ENTITY.pattern}|(?!\n\s*\n)[^\w;|\[\]<>{{}}=\t]){{1,4}}({_WORD.pattern})")
# Outside the model's spans, a name begins with a word that has a capital, or with a number or prefix before one.
_OPENING = re.compile(r"\b(?:[a-z0-9]*[A-Z]|[0-9]+\W{1,2}(?=[A-Z])|[a-z]+-(?=[A-Z]))")
_POSSESSIVE = re.compile(r" ?['’]s\b")


class Proposal(NamedTuple):
    """`first` and `end` bound the model's spans that it overlaps."""

    span: Span
    first: int
    end: int


class Proposer:
    def __init__(self, kb: Snapshot) -> None:
        self._probe = lru_cache(100_000)(kb.probe)

    def __call__(self, text: str, spans: Sequence[Span]) -> list[Proposal]:
        starts, ends = [start for start, _ in spans], [end for _, end in spans]
        openings = {word.start() for word in _OPENING.finditer(text)}
        openings.update(word.start() for span in spans for word in _WORD.finditer(text, *span))
        proposals = []
        for span in (span for start in sorted(openings) for span in self._names_from(text, start)):
            first, end = bisect_right(ends, span[0]), bisect_left(starts, span[1])
            name = text[slice(*span)]
            if first == end:
                is_new = len(name) > 1 and name != name.lower()
            else:
                is_new = end > first + 1 or (span != spans[first] and _form(name) != _form(text[slice(*spans[first])]))
            if is_new:
                proposals.append(Proposal(span, first, end))
        return proposals

    def _names_from(self, text: str, start: int) -> Iterator[Span]:
        """The index knows the first words of its names, so the walk ends as soon as no name goes on."""
        found, form, size = _WORD.match(text, start), "", 0
        while found and size < _LONGEST_NAME:
            word, end, size = found[found.lastindex or 0], found.end(), size + 1
            form += _form(word)
            is_whole, opens = self._probe(form)
            if is_whole and not (word.lower() in FUNCTION_WORDS and (size == 1 or word.islower())):
                yield start, end + (text[end : end + 1] == "." and len(word) == 1 and size > 1)
            goes_on = opens or size > LONGEST_PART or _POSSESSIVE.match(text, end)
            found = _NEXT_WORD.match(text, end) if goes_on else None


def _form(text: str) -> str:
    return text.lower() if text.isascii() and text.isalnum() else "".join(loose_words(HTML_ENTITY.sub(" ", text)))
