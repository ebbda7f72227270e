"""Anchors: the mentions whose entity can be known without labels."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from cluster.settings import Anchoring
from embedstore.words import content_words
from kbindex.names import loose_words
from kbindex.relations.forms import Match
from kbindex.snapshot import Snapshot

_RIVAL_FORMS = 16  # of each kind of match
_RIVAL_MARGIN = 0.09
_REMEMBERED = 300_000


class _Reading(Struct):
    """The one entity that a surface form names, and the entities whose longer names hold it."""

    entity: int
    words: list[str]
    rivals: list[int]


class Anchors:
    """A name is an anchor if it is unambiguous. Vetting also drops those that give a reason for doubt."""

    def __init__(self, kb: Snapshot, rule: Anchoring, surfaces: Iterable[str]) -> None:
        self._kb, self._rule = kb, rule
        self.readings = {surface: reading for surface in surfaces if (reading := self._read(surface))}
        # A large KB has millions of rivals, so their terms are worked out again when they are needed.
        self._terms = lru_cache(_REMEMBERED)(self._terms_of)
        self._profile = lru_cache(_REMEMBERED)(lambda entity: self._unit(Counter(self._terms(entity))))
        if rule == "vetted":
            entities = {entity for reading in self.readings.values() for entity in (reading.entity, *reading.rivals)}
            holders = Counter(term for entity in entities for term in set(self._terms(entity)))
            self._rarity = {term: 1 + math.log((1 + len(entities)) / (1 + n)) for term, n in holders.items() if n > 1}

    def in_document(self, text: str, surfaces: Sequence[str]) -> dict[str, int]:
        """The document's anchors: each surface form with its entity's number."""
        readings = {surface: self.readings[surface] for surface in surfaces if surface in self.readings}
        if self._rule == "vetted" and readings:
            parts = {
                tuple(words[start:end])
                for words in map(loose_words, set(surfaces))
                if len(words) <= 12
                for start in range(len(words))
                for end in range(start + 1, len(words) + (start > 0))
            }
            readings = {surface: reading for surface, reading in readings.items() if tuple(reading.words) not in parts}
            if any(reading.rivals for reading in readings.values()):
                context = Counter(set(content_words(text)))
                for entity in {reading.entity for reading in readings.values()}:
                    context.update(self._terms(entity))
                length = math.hypot(*(count * self._rarity.get(term, 0) for term, count in sorted(context.items())))
                readings = {
                    s: reading for s, reading in readings.items() if not self._outdone(reading, context, length)
                }
        return {surface: reading.entity for surface, reading in readings.items()}

    def _read(self, surface: str) -> _Reading | None:
        found = self._kb.lookup(surface, exact=self._rule == "exact")
        is_sure = found.status == "unambiguous" and found.candidates
        entity = self._kb.number_of(found.candidates[0].id) if is_sure else None
        if entity is None or self._rule != "vetted":
            return None if entity is None else _Reading(entity, [], [])
        words = loose_words(surface)
        forms = self._kb.forms(words, _RIVAL_FORMS)
        adjective_of = {form.entity for form in forms if form.match == Match.ADJECTIVE}
        card = self._kb.card(entity)
        common_noun = not card.is_own and card.label.islower() and not surface.islower()
        if common_noun or (adjective_of and entity not in adjective_of):
            return None
        rivals = {form.entity for form in forms if form.match in (Match.WHOLE, Match.FIRST_WORDS, Match.LAST_WORDS)} - {
            entity
        }
        return _Reading(entity, words, sorted(rivals))

    def _terms_of(self, entity: int) -> list[str]:
        card = self._kb.card(entity)
        return content_words(card.description) + [f"class {name}" for name in card.classes]

    def _unit(self, counts: Counter[str]) -> dict[str, float]:
        """Weights that give a tf-idf cosine when multiplied by another text's plain counts."""
        weights = {term: count * self._rarity[term] for term, count in counts.items() if term in self._rarity}
        length = math.hypot(*weights.values())
        return {term: weight * self._rarity[term] / length for term, weight in weights.items()}

    def _outdone(self, reading: _Reading, context: Counter[str], length: float) -> bool:
        """Whether a rival fits the document's words and its other anchors clearly better."""
        own = dict(Counter(self._terms(reading.entity)))
        own |= {word: context[word] for word in reading.words}
        hidden = sum((context[t] ** 2 - (context[t] - n) ** 2) * self._rarity.get(t, 0) ** 2 for t, n in own.items())

        def fit(entity: int) -> float:
            return sum(w * (context[t] - own.get(t, 0)) for t, w in self._profile(entity).items() if t in context)

        margin = _RIVAL_MARGIN * math.sqrt(max(0, length**2 - hidden))
        return bool(reading.rivals) and max(map(fit, reading.rivals)) > fit(reading.entity) + margin + 1e-9
