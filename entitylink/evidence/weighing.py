"""Weighing a document's candidates against their context and each other.

Mentions are weighed in windows of bounded size, so that time grows linearly with the document.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise

import numpy as np

from embedstore.pipeline import Encoded
from embedstore.vectors import Floats
from entitylink.evidence.candidates import CandidateFinder, Candidates
from entitylink.evidence.coherence import add_coherence
from entitylink.evidence.coreference import as_short_form, longer_forms, queries_of
from entitylink.evidence.entity_vectors import BuiltinVectors
from entitylink.evidence.features import COLUMN, block, put
from entitylink.evidence.meaning import readings_of, text_vectors
from entitylink.evidence.networks import Network, Weights
from entitylink.evidence.priors import Priors
from entitylink.evidence.profiles import Profile, Profiles
from entitylink.evidence.variants import Query
from entitylink.evidence.window import Window

WINDOW = 60
_TOPIC_CHARS = 1200
_JOINT = re.compile(r"\W{0,2}[,(]\W{0,2}| of | in ")


@dataclass
class Weighed:
    """One mention's candidates. `scores` and `features` end with a row for none, which has the rest of the belief."""

    profiles: list[Profile]
    matches: list[str]
    beliefs: Floats
    scores: Floats | None = None
    features: Floats | None = None
    added: dict[str, Floats] = field(default_factory=dict)  # what likeness or a store's own model has put on the scores

    def adjusted(self, kind: str, added: Floats) -> Weighed:
        assert self.scores is not None
        scores = self.scores + added
        odds = np.exp(scores - scores.max())
        return replace(
            self,
            beliefs=odds[:-1] / odds.sum(),
            scores=scores,
            added=self.added | {kind: self.added.get(kind, 0) + added},
        )


class Passage:
    """A document's windows, with the evidence that needs no other mention's beliefs."""

    def __init__(self, encoded: Encoded, queries: Sequence[Query], sources: list[int], found: list[Candidates]) -> None:
        self.encoded, self._longer = encoded, longer_forms(queries, found)
        self._types = [query.type for query in queries]
        self._names, self._sources = [query.name for query in queries], sources
        merged: dict[tuple[int, int], Candidates] = {}
        self.found = list(found)
        for at, longer in enumerate(self._longer):
            if longer is not None:
                pair = id(found[at]), id(found[longer])
                self.found[at] = merged[pair] = merged.get(pair) or as_short_form(found[at], found[longer])
        text, spans = encoded.document.text, encoded.spans
        self._is_joined = [bool(_JOINT.fullmatch(text, end, start)) for (_, end), (start, _) in pairwise(spans)]
        self._is_joined.append(False)
        bounds = np.linspace(0, len(found), -(-len(found) // WINDOW) + 1).astype(int).tolist()
        self.parts = [slice(*pair) for pair in pairwise(bounds)]
        self.windows: list[Window] = []

    def texts(self) -> list[str]:
        """What each window speaks of."""
        starts = (max(0, self.encoded.spans[part.start][0] - _TOPIC_CHARS // 4) for part in self.parts)
        return [self.encoded.document.text[start : start + _TOPIC_CHARS] for start in starts]

    def read(self, texts: Floats, vectors: BuiltinVectors, weights: Weights) -> None:
        """`texts` has the vectors of `texts()`."""
        encoded, found, self._texts = self.encoded, self.found, texts
        readings = self.readings()
        following = [
            own.words * is_joined for own, is_joined in zip([*found[1:], found[0]], self._is_joined, strict=True)
        ]
        shortening = np.array([self._shortening(at, longer) for at, longer in enumerate(self._longer)], np.float32)
        for part in self.parts:
            window = Window(found[part], vectors)
            window.add_meaning(readings[part], weights)
            window.add_words(encoded.document.text, encoded.spans[part], following[part])
            window.features[:, block("has_longer", 5)] = shortening[part][window.mentions]
            is_inherited = [match == "short_form" for own in found[part] for match in (*own.matches, "")]
            proposed = np.array(encoded.proposed[part] or [0] * len(window.found))[window.mentions]
            put(window.features, {"inherited": is_inherited, "found": encoded.is_open, "proposed": proposed})
            self.windows.append(window)

    def readings(self) -> Floats:
        texts = np.repeat(self._texts, [part.stop - part.start for part in self.parts], 0)
        return readings_of(self._names, self.encoded.vectors[self._sources], texts)

    def confer(self, weights: Weights) -> None:
        """Let every mention hear what the others believe by themselves."""
        beliefs = [window.shares(weights.alone(window.features) + window.likeness) for window in self.windows]
        self._add_longer_beliefs(beliefs)
        for window, part, own in zip(self.windows, self.parts, beliefs, strict=True):
            add_coherence(window, self._is_joined[part], own)

    def leaders(self) -> dict[int, int]:
        """The mentions that mean just what another does: a defined abbreviation, and one named person's surname."""
        first_names: dict[str, set[str]] = {}
        for own, kind in zip(self.found, self._types, strict=True):
            if kind == "person" and len(own.words) > 1:
                first_names.setdefault(own.words[-1], set()).add(own.words[0])
        surnames = {
            at: longer
            for at, longer in enumerate(self._longer)
            if longer is not None and all(self._shortening(at, longer))
            if len(first_names[self.found[at].words[-1]]) == 1 and len(self.found[longer].words[0]) > 1
        }
        return surnames | {at: source for at, source in enumerate(self._sources) if source != at}

    def _shortening(self, at: int, longer: int | None) -> tuple[bool, ...]:
        if longer is None:
            return (False,) * 5
        closes = self.found[longer].words[-1] == self.found[at].words[-1]
        return True, self._types[longer] == "person", self._types[longer] == self._types[at], closes, longer < at

    def _add_longer_beliefs(self, beliefs: list[Floats]) -> None:
        if not any(longer is not None for longer in self._longer):
            return
        each = [row for window, own in zip(self.windows, beliefs, strict=True) for row in window.by_mention(own)]
        for window, part in zip(self.windows, self.parts, strict=True):
            column = window.features[:, COLUMN["longer_belief"]]
            for own, longer, start in zip(window.found, self._longer[part], window.bounds.tolist(), strict=False):
                if longer is not None:
                    *shares, none = each[longer].tolist()
                    held = {p.number: share for p, share in zip(self.found[longer].profiles, shares, strict=True)}
                    column[start : start + len(own.features)] = [*(held.get(p.number, 0) for p in own.profiles), none]


class Weigher:
    """Its documents have the built-in model's vectors and types, and their mentions are in reading order."""

    def __init__(self, profiles: Profiles, weights: Weights, priors: Priors, inexact: Network | None = None) -> None:
        """With the `inexact` network, names that the KB lacks get candidates by likeness."""
        self.weights, self.vectors, self._inexact = weights, BuiltinVectors(profiles), inexact
        self.finder = CandidateFinder(profiles, weights.shortlist, priors, inexact is not None)
        # Spans are chosen among exact names.
        self.exact_finder = (
            CandidateFinder(profiles, weights.shortlist, priors, False) if self.finder.by_likeness else self.finder
        )

    def weigh(self, documents: Sequence[Encoded]) -> Iterator[list[Weighed]]:
        for passage in self.passages(documents):
            weighed: list[Weighed] = []
            passage.confer(self.weights)
            for window in passage.windows:
                scores = self.weights.together(window.features) + window.likeness
                parts = map(window.by_mention, (window.shares(scores), scores, window.features, window.likeness))
                for own, beliefs, own_scores, features, gains in zip(window.found, *parts, strict=True):
                    added = {} if own.alike is None else {"likeness": gains}
                    weighed.append(Weighed(own.profiles, own.matches, beliefs[:-1], own_scores, features, added))
            for at, leader in passage.leaders().items():
                weighed[at] = replace(weighed[leader], matches=["short_form"] * len(weighed[leader].matches))
            yield weighed

    def passages(self, documents: Sequence[Encoded]) -> Iterator[Passage]:
        asked = [queries_of(encoded) for encoded in documents]
        found = self.finder.find([query for queries, _ in asked for query in queries])
        # One large batch of entities is read faster than many small ones.
        self.vectors.load(chain.from_iterable(own.profiles for own in found[: 50 * WINDOW]))
        waiting = iter(found)
        passages = [
            Passage(e, *own, list(islice(waiting, len(e.spans)))) for e, own in zip(documents, asked, strict=True)
        ]
        texts = iter(text_vectors([text for passage in passages for text in passage.texts()]))
        for passage in passages:
            if passage.parts:
                passage.read(np.array(list(islice(texts, len(passage.parts)))), self.vectors, self.weights)
            if self._inexact:
                for window in passage.windows:
                    window.add_likeness(self._inexact)
            yield passage
