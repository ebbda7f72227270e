"""Weighing a document's candidates against their context and each other.

Mentions are weighed in windows of bounded size, so that time grows linearly with the document.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.pipeline import Encoded
from embedstore.vectors import Floats, Ints
from embedstore.words import content_words
from entitylink.evidence.candidates import CandidateFinder, Candidates
from entitylink.evidence.coherence import relations_of, voices_of
from entitylink.evidence.context import ContextModel
from entitylink.evidence.coreference import as_short_form, longer_forms
from entitylink.evidence.entity_vectors import BuiltinVectors, EntityVectors
from entitylink.evidence.features import COLUMN, Weights
from entitylink.evidence.meaning import add_meaning, add_types, readings_of
from entitylink.evidence.metonymy import add_roles
from entitylink.evidence.profiles import Profile

WINDOW = 60
ROUNDS = 3
_TEXT_MARGIN = 1500
_PASSAGES_AT_ONCE = 30


@dataclass
class Passage:
    """A text's mentions in reading order. `vectors` are needed for the evidence of context and of meaning."""

    text: str
    spans: Sequence[tuple[int, int]]
    names: Sequence[str]
    vectors: NDArray[Any] | None = None
    types: Sequence[str] = ()


def as_passage(encoded: Encoded) -> tuple[Passage, list[int]]:
    """The document's mentions in reading order, and where each stood."""
    order, names = sorted(range(len(encoded.spans)), key=encoded.spans.__getitem__), encoded.surfaces
    vectors = encoded.vectors[order] if encoded.vectors.size else None
    spans, types = [encoded.spans[at] for at in order], encoded.types and [encoded.types[at] for at in order]
    return Passage(encoded.document.text, spans, [names[at] for at in order], vectors, types), order


@dataclass
class Weighed:
    """One mention's candidates. Their beliefs leave a share for an entity that the KB lacks."""

    profiles: list[Profile]
    matches: list[str]
    features: Floats | None
    beliefs: Floats


def beliefs_of(features: Floats, weights: Weights, mentions: Ints, count: int) -> Floats:
    """Each candidate's share among its rivals, times the chance that the name's bearer is among them at all."""
    odds = np.exp(np.clip(features @ weights.rank, -60, 60).astype(np.float64))
    shares = odds / np.bincount(mentions, odds, count)[mentions]
    presence = np.bincount(mentions, shares * (features @ weights.presence), count)
    return (shares / (1 + np.exp(-presence))[mentions]).astype(np.float32)  # type: ignore[no-any-return]


@dataclass
class Weigher:
    """`meanings` are given where the mentions' vectors are the built-in model's, and so compare with them."""

    finder: CandidateFinder
    weights: Weights
    context: ContextModel | None = None
    entity_vectors: EntityVectors | None = None
    meanings: BuiltinVectors | None = None

    def weigh(self, passages: Sequence[Passage]) -> Iterator[list[Weighed]]:
        for start in range(0, len(passages), _PASSAGES_AT_ONCE):
            yield from self._weigh_together(passages[start : start + _PASSAGES_AT_ONCE])

    def _weigh_together(self, passages: Sequence[Passage]) -> Iterator[list[Weighed]]:
        found = [self._candidates(passage.names) for passage in passages]
        for vectors in {self.entity_vectors if self.context else None, self.meanings}:
            if vectors:  # one large batch encodes faster than many small ones
                vectors.load([profile for own in found for each in own[:WINDOW] for profile in each.profiles])
        for passage, own in zip(passages, found, strict=True):
            expected = (
                self.context.expected(passage.vectors) if self.context and passage.vectors is not None and own else None
            )
            read = (
                readings_of(passage.names, passage.vectors) if self.meanings and passage.vectors is not None else None
            )
            bounds = np.linspace(0, len(own), -(-len(own) // WINDOW) + 1).astype(int).tolist()
            weighed: list[Weighed] = []
            for first, last in pairwise(bounds):
                part = slice(first, last)
                rows = (None if each is None else each[part] for each in (read, expected))
                weighed += self._weigh_window(own[part], passage.text, passage.spans[part], passage.types[part], *rows)
            yield weighed

    def _candidates(self, names: Sequence[str]) -> list[Candidates]:
        found = list(map(self.finder.find, names))
        merged: dict[tuple[str, str], Candidates] = {}
        for name, at in zip(names, longer := longer_forms(names, found), strict=True):
            if at is not None and (name, names[at]) not in merged:
                merged[name, names[at]] = as_short_form(self.finder.find(name), found[at])
        return [
            own if at is None else merged[name, names[at]] for name, own, at in zip(names, found, longer, strict=True)
        ]

    def _weigh_window(
        self,
        found: Sequence[Candidates],
        text: str,
        spans: Sequence[tuple[int, int]],
        types: Sequence[str],
        read: Floats | None,
        expected: Floats | None,
    ) -> list[Weighed]:
        sizes = [len(own.profiles) for own in found]
        features = np.concatenate([own.features for own in found])
        beliefs = np.empty(0, np.float32)
        if len(features):
            slots: dict[int, int] = {}
            entities = np.array([slots.setdefault(p.number, len(slots)) for own in found for p in own.profiles])
            profiles = list({p.number: p for own in found for p in own.profiles}.values())
            mentions = np.repeat(np.arange(len(found)), sizes)
            words = set(content_words(text[max(0, spans[0][0] - _TEXT_MARGIN) : spans[-1][1] + _TEXT_MARGIN]))
            _add_words(features, found, words)
            add_roles(features, [own.words for own in found], sizes, text, spans, words)
            if self.context and self.entity_vectors and expected is not None:
                vectors = self.context.centred(self.entity_vectors.of(profiles))
                _add_context(features, mentions, entities, vectors, expected)
            if self.meanings and read is not None:
                add_meaning(
                    features, mentions, entities, profiles, self.meanings.with_and_without_label(profiles), read
                )
                if types:
                    add_types(features, mentions, types)
            beliefs = _vouched(
                self._settle(features, mentions, entities, profiles, found), features, mentions, entities
            )
        bounds = np.cumsum([0, *sizes]).tolist()
        return [
            Weighed(own.profiles, own.matches, features[a:b], beliefs[a:b])
            for own, (a, b) in zip(found, pairwise(bounds), strict=True)
        ]

    def _settle(
        self, features: Floats, mentions: Ints, entities: Ints, profiles: list[Profile], found: Sequence[Candidates]
    ) -> Floats:
        """Mean field: each candidate is compared with what the other names are believed to mean, a few times over."""
        beliefs = beliefs_of(features, self.weights, mentions, len(found))
        others, beside = voices_of(found)
        if not others.any():
            return beliefs
        linked, shared, classes = relations_of(profiles)
        held = np.zeros((len(found), len(profiles)), np.float32)
        voices, open_minded = others.sum(1, keepdims=True) + 1, np.zeros_like(held)
        rarity = np.array([(1 + profile.degree) ** -0.5 for profile in profiles], np.float32)
        for _ in range(ROUNDS):
            held[mentions, entities] = beliefs
            # Flattened beliefs let runners-up, such as the teams behind a list of countries, support each other.
            flat = (beliefs + 1e-12) ** 0.25
            open_minded[mentions, entities] = flat / np.bincount(mentions, flat)[mentions]
            columns = {
                "linked": np.log1p(others @ open_minded @ linked),
                "linked_to_rare": np.log1p(10 * (others @ held * rarity) @ linked),
                "shared_links": np.sqrt(others @ open_minded @ shared / voices),
                "same_class": beside @ held @ classes,
            }
            for name, values in columns.items():
                features[:, COLUMN[name]] = values[mentions, entities]
            features[:, COLUMN["person_linked"]] = features[:, COLUMN["person"]] * np.minimum(
                features[:, COLUMN["linked"]], 1
            )
            beliefs = beliefs_of(features, self.weights, mentions, len(found))
        return beliefs


def _vouched(beliefs: Floats, features: Floats, mentions: Ints, entities: Ints) -> Floats:
    """A short form's entity is as surely in the KB as its longer mention says."""
    is_short, surest = features[:, COLUMN["short_form"]] > 0, np.zeros(entities.max() + 1, np.float32)
    np.maximum.at(surest, entities[~is_short], beliefs[~is_short])
    shares = beliefs / np.maximum(np.bincount(mentions, beliefs), 1e-12)[mentions].astype(np.float32)
    vouched: Floats = np.maximum(beliefs, is_short * shares * surest[entities])
    return vouched


def _add_words(features: Floats, found: Sequence[Candidates], present: set[str]) -> None:
    known, values = dict[int, list[tuple[float, float]]](), []
    for own in found:
        if id(own) not in known:
            known[id(own)] = []
            for profile in own.profiles:
                rest = [word for word in profile.label_words if word not in own.words and word in profile.terms]
                shared = len((profile.terms & present).difference(own.words, rest))
                known[id(own)].append((sum(word in present for word in rest) / len(rest) if rest else 0, shared**0.5))
        values += known[id(own)]
    features[:, [COLUMN["label_in_text"], COLUMN["description_in_text"]]] = values


def _add_context(features: Floats, mentions: Ints, entities: Ints, vectors: Floats, expected: Floats) -> None:
    for at, name in enumerate(("context", "topic")):
        features[:, COLUMN[name]] = (expected[:, at] @ vectors.T)[mentions, entities]
    features[:, COLUMN["person_topic"]] = features[:, COLUMN["topic"]] * features[:, COLUMN["person"]]
    features[:, COLUMN["trained"]] = 1
    features[:, COLUMN["trained_person"]] = features[:, COLUMN["person"]]
