"""The KB's names in a text that overlap, extend or lie beside the model's spans."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from embedstore.documents import Span
from embedstore.finding.walking import WORD, Walker, form_of
from kbindex.snapshot import Snapshot

# Outside the model's spans, a name begins with a word that has a capital, or with a number or prefix before one.
_OPENING = re.compile(r"\b(?:[a-z0-9]*[A-Z]|[0-9]+\W{1,2}(?=[A-Z])|[a-z]+-(?=[A-Z]))")


class Proposal(NamedTuple):
    """`first` and `end` bound the model's spans that it overlaps."""

    span: Span
    first: int
    end: int


class Proposer:
    def __init__(self, kb: Snapshot) -> None:
        self._walker = Walker(kb.probe)

    def __call__(self, text: str, spans: Sequence[Span]) -> list[Proposal]:
        starts, ends = [start for start, _ in spans], [end for _, end in spans]
        openings = {word.start() for word in _OPENING.finditer(text)}
        openings.update(word.start() for span in spans for word in WORD.finditer(text, *span))
        proposals = []
        for span in (span for start in sorted(openings) for span in self._walker.names_from(text, start)):
            first, end = bisect_right(ends, span[0]), bisect_left(starts, span[1])
            name = text[slice(*span)]
            if first == end:
                is_new = len(name) > 1 and name != name.lower()
            else:
                is_new = end > first + 1 or (
                    span != spans[first] and form_of(name) != form_of(text[slice(*spans[first])])
                )
            if is_new:
                proposals.append(Proposal(span, first, end))
        return proposals
