"""A run of a document's mentions as one table, with the evidence that each mention has by itself."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from embedstore.documents import Span
from embedstore.models.builtin.tokens import TYPES
from embedstore.vectors import Floats, Ints
from embedstore.words import content_words
from entitylink.evidence.candidates import Candidates
from entitylink.evidence.entity_vectors import BuiltinVectors
from entitylink.evidence.features import (
    AXES,
    COLUMN,
    EXACT,
    LIKENESSES,
    NAME_WIDTH,
    WIDTH,
    best_of,
    block,
    put,
    shares_of,
)
from entitylink.evidence.inexact import inputs_of
from entitylink.evidence.meaning import COMPARED, for_entity_axes, for_mention_axes, types_of
from entitylink.evidence.networks import Network, Weights
from entitylink.evidence.profiles import Profile

_TEXT_MARGIN, _BESIDE = 1500, 60  # characters


class Window:
    """Each row of `features` has a mention and an entity, which is a place in `profiles`, or -1 for none."""

    def __init__(self, found: Sequence[Candidates], vectors: BuiltinVectors) -> None:
        self.found = found
        sizes = [len(own.features) for own in found]
        self.mentions: Ints = np.repeat(np.arange(len(found)), sizes)
        self.bounds: Ints = np.cumsum([0, *sizes])
        self.features: Floats = np.zeros((len(self.mentions), WIDTH), np.float32, order="F")
        self.features[:, :NAME_WIDTH] = np.concatenate([own.features for own in found])
        slots: dict[int, int] = {}
        self.entities: Ints = np.array(
            [at for own in found for at in (*(slots.setdefault(p.number, len(slots)) for p in own.profiles), -1)]
        )
        self.profiles: list[Profile] = list({p.number: p for own in found for p in own.profiles}.values())
        self.likeness: Floats = np.zeros(len(self.mentions), np.float32)  # which is added to the rows' scores
        self._vectors = vectors

    def entity_vectors(self) -> Floats:
        """With and without the label, and last a row of zeros for none."""
        return self._vectors.with_and_without_label([*self.profiles, None])

    def add_likeness(self, network: Network) -> None:
        inexact = [at for at, own in enumerate(self.found) if own.alike is not None]
        if inexact:
            self.likeness[np.isin(self.mentions, inexact)] = network(np.concatenate(self.likeness_inputs()))
            # Likeness never counts against a name's best exact bearer.
            exact = np.where(self.features[:, EXACT].any(1), self.likeness, np.nan)
            nones = self.bounds[1:] - 1
            self.likeness[nones] = np.fmin(self.likeness[nones], np.fmax.reduceat(exact, self.bounds[:-1]))

    def likeness_inputs(self) -> list[Floats]:
        """For each mention that has evidence of likeness."""
        pairs = zip(self.found, self.by_mention(self.features), strict=True)
        return [inputs_of(rows, own.alike) for own, rows in pairs if own.alike is not None]

    def shares(self, scores: Floats) -> Floats:
        return shares_of(scores, self.bounds[:-1], self.mentions)

    def by_mention(self, rows: Floats) -> list[Floats]:
        return [rows[start:end] for start, end in pairwise(self.bounds.tolist())]

    def leads(self, values: Floats) -> Floats:
        """How far each candidate is behind its mention's best, in each column."""
        is_none = self.entities[:, None] < 0
        best = best_of(np.where(is_none, np.float32(-9), values), self.bounds[:-1], self.mentions)
        return np.where(is_none, np.float32(0), values - best)

    def add_meaning(self, readings: Floats, weights: Weights) -> None:
        features, mentions, entities, vectors = self.features, self.mentions, self.entities, self.entity_vectors()
        cosines = np.stack([(readings[:, own] @ vectors[:, side].T)[mentions, entities] for own, side in COMPARED], 1)
        features[:, block("likeness", len(LIKENESSES))] = cosines
        features[:, block("likeness_lead", len(LIKENESSES))] = self.leads(cosines)
        features[:, COLUMN["best_likeness"]] = best_of(cosines[:, 0], self.bounds[:-1], mentions)
        read_as = features[:, block("read_as_person", len(TYPES))]
        kinds = types_of(self.profiles, vectors, weights)[entities]
        features[:, block("is_person", len(TYPES))] = kinds
        features[:, COLUMN["type_fit"]] = (read_as * kinds).sum(1)
        self.add_axes(readings, vectors, weights)

    def add_axes(self, readings: Floats, vectors: Floats, weights: Weights) -> None:
        ours = (for_mention_axes(readings) @ weights.mention_axes)[self.mentions]
        theirs = (for_entity_axes(vectors) @ weights.entity_axes)[self.entities]
        for name, values in (("mention_axis_0", ours), ("entity_axis_0", theirs), ("both_axes_0", ours * theirs)):
            self.features[:, block(name, AXES)] = values

    def add_words(self, text: str, spans: Sequence[Span], neighbours: Sequence[tuple[str, ...]]) -> None:
        """`neighbours` has the words of the mention that follows each closely, if one does."""
        around = text[max(0, spans[0][0] - _TEXT_MARGIN) : spans[-1][1] + _TEXT_MARGIN]
        present, known = set(content_words(around)), dict[int, list[tuple[float, float, frozenset[str]]]]()
        rows, shapes = [], []
        for own, (start, end), neighbour in zip(self.found, spans, neighbours, strict=True):
            before, after = text[max(0, start - _BESIDE) : start], text[end : end + _BESIDE]
            shapes.append(_shape(before, after))
            if id(own) not in known:
                known[id(own)] = [_in_text(own.words, profile, present) for profile in own.profiles]
            beside = content_words(f"{before} {after}") if own.profiles else []
            for label, description, terms in known[id(own)]:
                near = len(terms.intersection(beside)) if terms else 0
                rows.append((label, description, near**0.5, near and bool(neighbour) and terms.issuperset(neighbour)))
            rows.append((0, 0, 0, False))
        self.features[:, block("label_in_text", 4)] = rows
        self.features[:, block("after_article", 6)] = np.array(shapes, np.float32)[self.mentions]
        put(self.features, {"in_lower_text": around.islower()})


def _shape(before: str, after: str) -> tuple[bool, ...]:
    """The columns from `after_article` on. A capital beside a span suggests that it is part of a longer name."""
    *_, previous, last = "", "", *before.split()
    return (
        last.lower() == "the",
        after[:1] == "-",
        after.lstrip()[:1].isdigit(),
        after[:1] == " " and after[1:3].istitle(),
        last.istitle() and last.isalpha() and previous[-1:] not in ".",
        last == "of" and previous.istitle(),
    )


def _in_text(name: tuple[str, ...], profile: Profile, present: set[str]) -> tuple[float, float, frozenset[str]]:
    """How much of the label's other words the text has, how much of the description's, and the words that it has."""
    shared = (profile.terms & present).difference(name)
    if not shared:
        return 0, 0, shared
    rest = profile.terms.intersection(profile.label_words).difference(name)
    return len(shared & rest) / (len(rest) or 1), len(shared - rest) ** 0.5, shared
