"""Choosing between the model's spans and the KB's names that compete with them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from embedstore.documents import Span
from embedstore.finding.own_names import OwnNames
from embedstore.models.builtin.tokens import TYPES
from embedstore.pipeline import Encoded
from embedstore.sentences import surface_form
from embedstore.vectors import Floats, unit_rows
from embedstore.words import CALENDAR_WORDS
from entitylink.evidence.candidates import Candidates
from entitylink.evidence.features import COLUMN, NAME_WIDTH
from entitylink.evidence.meaning import types_of
from entitylink.evidence.proposals import Proposal, Proposer
from entitylink.evidence.variants import Query
from entitylink.evidence.weighing import Weigher
from kbindex.names import loose_words

_LETTER = re.compile(r"\w")
_OPENS_SENTENCE = re.compile(r"""(?:^|[.!?:\n])["“(\s]*$""")
_PUNCTUATED = re.compile(r"""[,'’"“”()/]|\. [A-Z][a-z]""")  # the walk ignores these, so the name has to have them
_SIDE_WIDTH = NAME_WIDTH + len(TYPES) + 4
_KINDS = slice(NAME_WIDTH, NAME_WIDTH + len(TYPES))
_OF_SIBLING = [COLUMN["label"], COLUMN["standing"], COLUMN["common_noun"], *range(NAME_WIDTH, _SIDE_WIDTH)]


class SpanChooser:
    def __init__(self, weigher: Weigher, with_own_names: bool = False) -> None:
        self._weigher, self._propose = weigher, Proposer(weigher.finder.profiles.kb)
        self._own_names = OwnNames.of(weigher.finder.profiles.kb) if with_own_names else None

    def choose(self, documents: Sequence[Encoded]) -> list[list[tuple[Proposal, float]]]:
        """For each document, the names that are likelier than not to be its mentions, with those chances."""
        proposals, features = self.proposals(documents)
        chances = iter((1 / (1 + np.exp(-self._weigher.weights.spans(features)))).tolist() if len(features) else ())
        rated = ([(proposal, next(chances)) for proposal in own] for own in proposals)
        return [
            _without_overlaps([*self._listed(encoded), *own]) for encoded, own in zip(documents, rated, strict=True)
        ]

    def _listed(self, encoded: Encoded) -> Iterator[tuple[Proposal, float]]:
        """The user's names need no judging, unless they are only a part of what the model found. The longest lead."""
        starts, ends = ([span[side] for span in encoded.spans] for side in (0, 1))
        spans = self._own_names.find(encoded.document.text) if self._own_names and encoded.is_open else []
        for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
            first, last = bisect_right(ends, start), bisect_left(starts, end)
            if not (first < last and starts[first] <= start and end <= ends[first]):
                yield Proposal((start, end), first, last), 1.0

    def proposals(self, documents: Sequence[Encoded]) -> tuple[list[list[Proposal]], Floats]:
        """Each document's proposals, and a row of evidence for each: on itself, and on the span that it replaces."""
        proposals = [self._worth_asking(e) if e.is_open else [] for e in documents]
        pairs = [(encoded, proposal) for encoded, own in zip(documents, proposals, strict=True) for proposal in own]
        if not pairs:
            return proposals, np.empty((0, 0), np.float32)
        rivals = [_main_rival(encoded, proposal) for encoded, proposal in pairs]
        names = [surface_form(encoded.document.text[slice(*proposal.span)]) for encoded, proposal in pairs]
        vectors = np.array([_mixed(encoded.vectors, encoded.spans, proposal) for encoded, proposal in pairs])
        types = [e.types[at] if at >= 0 else "" for (e, _), at in zip(pairs, rivals, strict=True)]
        ours = self._side(names, vectors, types)
        theirs, held = np.zeros_like(ours), [at for at, rival in enumerate(rivals) if rival >= 0]
        if held:
            others = [(pairs[at][0], rivals[at]) for at in held]
            theirs[held] = self._side(
                [surface_form(encoded.document.text[slice(*encoded.spans[at])]) for encoded, at in others],
                np.array([encoded.vectors[at] for encoded, at in others]),
                [encoded.types[at] for encoded, at in others],
            )
        layouts = [row for encoded, own in zip(documents, proposals, strict=True) for row in _layouts(encoded, own)]
        beside = np.vstack([ours, np.zeros_like(ours[:1])])[_siblings(proposals)]
        alike = (ours[:, _KINDS] * beside[:, _KINDS]).sum(1, keepdims=True)
        return proposals, np.hstack([ours, theirs, beside[:, _OF_SIBLING], alike, np.array(layouts, np.float32)])

    def _worth_asking(self, encoded: Encoded) -> list[Proposal]:
        """A span that is a name itself is not cut, nor is a person's name of two words, nor a sentence's first word."""
        text, kb = encoded.document.text, self._weigher.finder.profiles.kb
        kept = []
        for proposal in self._propose(text, encoded.spans):
            (start, end), first = proposal.span, proposal.first
            name = text[start:end]
            if (_PUNCTUATED.search(name) and not kb.lookup(surface_form(name)).count) or _is_date(name):
                continue
            if first == proposal.end:
                if name[1:].islower() and name[0].isalpha() and _opens_sentence(text, start):
                    continue
            elif encoded.spans[first][0] <= start + 4 * name.startswith("The ") and end <= encoded.spans[first][1]:
                whole = surface_form(text[slice(*encoded.spans[first])])
                if (encoded.types[first] == "person" and whole.count(" ") == 1) or kb.lookup(whole).count:
                    continue
            kept.append(proposal)
        return kept

    def _side(self, names: list[str], vectors: NDArray[Any], types: list[str]) -> Floats:
        """The evidence on each name's likeliest entity."""
        weigher, rows = self._weigher, np.zeros((len(names), _SIDE_WIDTH), np.float32)
        found = weigher.exact_finder.find(list(map(Query, names, types, strict=False)))
        best = [(at, _likeliest(own)) for at, own in enumerate(found)]
        rows[:, :NAME_WIDTH] = [found[at].features[place] for at, place in best]
        worth = weigher.weights.shortlist(rows) - weigher.weights.shortlist(np.array([c.features[-1] for c in found]))
        known = [at for at, place in best if place >= 0]
        profiles = [found[at].profiles[best[at][1]] for at in known]
        entities, read_as = weigher.vectors.with_and_without_label([*profiles, None]), np.array(types)[:, None] == TYPES
        kinds = types_of(profiles, entities, weigher.weights)[:-1]
        cosines = np.einsum("ik,ijk->ij", unit_rows(vectors[known]), entities[:-1])
        evidence = [kinds, cosines, (kinds * read_as[known]).sum(1), worth[known] / 4]
        rows[known, NAME_WIDTH:] = np.column_stack(evidence)
        return rows


def _siblings(proposals: list[list[Proposal]]) -> list[int]:
    """For each proposal, the one that begins where it ends or ends where it begins inside the same span, or -1."""
    siblings: list[int] = []
    for own in proposals:
        places = [(proposal, len(siblings) + at) for at, proposal in enumerate(own)]
        starts, ends = ({(p.first, p.span[side]): at for p, at in places if p.first < p.end} for side in (0, 1))
        siblings += [starts.get((p.first, p.span[1] + 1), ends.get((p.first, p.span[0] - 1), -1)) for p in own]
    return siblings


def _likeliest(found: Candidates) -> int:
    whole = (at for at, match in enumerate(found.matches) if match in ("label", "alias", "loose"))
    return next(whole, 0 if found.profiles else -1)


def _is_date(name: str) -> bool:
    return all(word in CALENDAR_WORDS or word.isdigit() for word in loose_words(name))


def _opens_sentence(text: str, start: int) -> bool:
    return bool(_OPENS_SENTENCE.search(text[max(0, start - 5) : start]))


def _overlaps(spans: Sequence[Span], proposal: Proposal) -> list[int]:
    start, end = proposal.span
    return [min(end, last) - max(start, first) for first, last in spans[proposal.first : proposal.end]]


def _main_rival(encoded: Encoded, proposal: Proposal) -> int:
    overlaps = _overlaps(encoded.spans, proposal)
    return proposal.first + overlaps.index(max(overlaps)) if overlaps else -1


def _mixed(vectors: NDArray[Any], spans: Sequence[Span], proposal: Proposal) -> NDArray[Any]:
    """A vector is a mean over its span, so stored ones are enough to make a new span's. It is zero if it has none."""
    overlaps = np.array(_overlaps(spans, proposal), np.float32)
    return np.asarray(overlaps / (overlaps.sum() or 1) @ vectors[proposal.first : proposal.end], vectors.dtype)


def _layouts(encoded: Encoded, proposals: list[Proposal]) -> list[tuple[float, ...]]:
    """How each proposal lies among the model's spans, the other proposals and the text around."""
    text, rows = encoded.document.text, []
    starts, ends = {proposal.span[0] for proposal in proposals}, {proposal.span[1] for proposal in proposals}
    for at, ((start, end), first, last) in enumerate(proposals):
        name, before, after = text[start:end], text[max(0, start - 20) : start], text[end : end + 20]
        left, right = (encoded.spans[first][0], encoded.spans[last - 1][1]) if first < last else (start, end)
        added_left, added_right, words = text[start:left], text[right:end], name.split()
        near = [other.span for other in proposals[max(0, at - 8) : at + 9]]
        rows.append(
            (
                *(last - first == count for count in range(3)),
                last - first > 2,
                *(len(part.split()) / 2 for part in (added_left, added_right, text[left:start], text[end:right])),
                *(test(part) for part in (added_left, added_right) for test in (str.islower, str.isupper, _has_digit)),
                *(
                    bool(_LETTER.search(part)) and part.strip(" -").islower()
                    for part in (text[left:start], text[end:right])
                ),
                left < start and any(start - gap in ends for gap in (1, 2, 3)),
                end < right and any(end + gap in starts for gap in (1, 2, 3)),
                any(a <= start and end <= b and (a, b) != (start, end) for a, b in near),
                *(mark in name for mark in (",", "-", ":", "\n", "(", ". ", " and ", " of ")),
                words[0].islower(),
                words[-1].islower(),
                words[-1].isdigit(),
                name[0].isdigit(),
                before.endswith("-"),
                after.startswith("-"),
                before[-4:].lower() == "the ",
                _opens_sentence(text, start),
                before.endswith(" ") and "".join(before.split()[-1:]).istitle(),
                after[:1] == " " and after[1:2].isupper(),
                after[:1] == " " and after[1:2].isdigit(),
                (before + after).isupper(),
                _has_digit(before) + _has_digit(after),
                *(first < last and encoded.types[at] == kind for at in (first, last - 1) for kind in TYPES),
            )
        )
    return rows


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _without_overlaps(rated: list[tuple[Proposal, float]]) -> list[tuple[Proposal, float]]:
    taken: set[int] = set()
    chosen = []
    for proposal, chance in sorted((pair for pair in rated if pair[1] > 0.5), key=lambda pair: -pair[1]):
        if taken.isdisjoint(letters := range(*proposal.span)):
            taken.update(letters)
            chosen.append((proposal, chance))
    return chosen


def respanned(encoded: Encoded, chosen: list[tuple[Proposal, float]]) -> Encoded:
    """The document with the chosen names in place of the spans that they overlap."""
    if not chosen:
        return encoded
    replaced = {at for proposal, _ in chosen for at in range(proposal.first, proposal.end)}
    kept = [(Proposal(span, at, at + 1), 0.0) for at, span in enumerate(encoded.spans) if at not in replaced]
    mentions = sorted(kept + chosen)
    return replace(
        encoded,
        spans=[proposal.span for proposal, _ in mentions],
        vectors=np.array(
            [
                _mixed(encoded.vectors, encoded.spans, p) if chance else encoded.vectors[p.first]
                for p, chance in mentions
            ]
        ),
        types=[encoded.types[at] if (at := _main_rival(encoded, p)) >= 0 else "" for p, _ in mentions],
        proposed=[chance for _, chance in mentions],
    )
