"""From a ranker's beliefs and the user's overrides to answers."""

from dataclasses import dataclass

from embedstore.documents import Span
from embedstore.models.builtin.tokens import TYPES
from embedstore.pipeline import Encoded
from entitylink.evidence.explaining import evidence_of, reasons_of
from entitylink.evidence.features import block
from entitylink.evidence.networks import Network
from entitylink.evidence.weighing import Weighed
from entitylink.overrides import Overrides
from entitylink.results import LinkedMention, RankedCandidate
from kbindex.kb import KnowledgeBase
from kbindex.names import name_key

LISTED_CANDIDATES = 5
_READ_AS, _ENTITY_TYPES = (block(first, len(TYPES)) for first in ("read_as_person", "is_person"))


@dataclass
class Answers:
    """Candidates are explained if the network that scored them is given."""

    kb: KnowledgeBase | None
    overrides: Overrides
    threshold: float | None
    explained: Network | None

    def of(self, encoded: Encoded, ranked: list[Weighed]) -> list[LinkedMention]:
        text, types = encoded.document.text, encoded.types or [""] * len(ranked)
        return [
            self._answer(span, text[slice(*span)], name, kind, weighed)
            for span, name, kind, weighed in zip(encoded.spans, encoded.surfaces, types, ranked, strict=True)
        ]

    def _answer(self, span: Span, text: str, name: str, read_as: str, weighed: Weighed) -> LinkedMention:
        key, beliefs = name_key(name), weighed.beliefs.tolist()
        self.overrides.unused.pop(key, None)
        barred = self.overrides.never.get(key, ())
        order = sorted((at for at, p in enumerate(weighed.profiles) if p.id not in barred), key=lambda at: -beliefs[at])
        null = max(0, 1 - sum(beliefs))
        left = max(null + sum(beliefs[at] for at in order), 1e-9)  # the others share what the barred ones had
        listed = [self._candidate(weighed, at, beliefs[at] / left) for at in order[:LISTED_CANDIDATES]]
        if key in self.overrides.always:
            if not (found := self.kb and (chosen := self.overrides.always[key]) and self.kb.by_id(chosen)):
                return LinkedMention(*span, text, None, None, 1.0, None, listed, type=_type(weighed, None, read_as))
            forced = RankedCandidate(found.id, found.label, found.description, "override", 1.0)
            listed = [forced, *(candidate for candidate in listed if candidate.id != found.id)]
            order = [at for at in order if weighed.profiles[at].id == found.id]
        needed = null / left if self.threshold is None else self.threshold
        if listed and ((best := listed[0]).confidence >= needed or best.matched_by == "given"):
            kind = _type(weighed, next(iter(order), None), read_as)
            return LinkedMention(*span, text, best.id, best.label, best.confidence, best.description, listed, type=kind)
        confidence = round(max(0, 1 - sum(candidate.confidence for candidate in listed)), 4)
        return LinkedMention(*span, text, None, None, confidence, None, listed, type=_type(weighed, None, read_as))

    def _candidate(self, weighed: Weighed, at: int, confidence: float) -> RankedCandidate:
        profile = weighed.profiles[at]
        description = self.kb.snapshot.description(profile.number) if self.kb and profile.number >= 0 else profile.label
        candidate = RankedCandidate(profile.id, profile.label, description, weighed.matches[at], round(confidence, 4))
        if self.explained and weighed.features is not None and weighed.scores is not None:
            candidate.evidence = evidence_of(weighed, at, self.explained)
            candidate.reasons = reasons_of(candidate.evidence, candidate.matched_by)
        return candidate


def _type(weighed: Weighed, linked: int | None, read_as: str) -> str | None:
    """The entity's type settles it: a country's name may stand for its team. The mention's own breaks near ties."""
    if weighed.features is None:
        return read_as or None
    chances = weighed.features[-1, _READ_AS] / 4
    if linked is not None:
        chances = chances + weighed.features[linked, _ENTITY_TYPES]
    return TYPES[chances.argmax()] if chances.any() else TYPES[-1]
