"""What linking answers."""

from msgspec import UNSET, Struct, UnsetType

from embedstore.annotated import FoundMention


class RankedCandidate(Struct):
    """`evidence`, when asked for, is what each kind of evidence added to the candidate's score."""

    id: str
    label: str
    description: str | None
    matched_by: str
    confidence: float
    evidence: dict[str, float] | UnsetType = UNSET


class LinkedMention(FoundMention):
    """Where `entity` is None, `confidence` is the chance that no candidate is right, and the clusters describe it."""

    entity: str | None
    label: str | None
    confidence: float
    description: str | None
    candidates: list[RankedCandidate]

    def caption(self) -> str:
        return f"{self.entity} {self.label}" if self.entity else "not in the KB"
