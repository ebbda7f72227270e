"""What linking answers."""

from msgspec import UNSET, Struct, UnsetType

from embedstore.annotated import Annotated, FoundMention


class RankedCandidate(Struct):
    """On request, `evidence` is what each kind added to its log-odds against null, and `reasons` say it in words."""

    id: str
    label: str
    description: str | None
    matched_by: str
    confidence: float
    evidence: dict[str, float] | UnsetType = UNSET
    reasons: list[str] | UnsetType = UNSET


class LinkedMention(FoundMention):
    """`description` is the KB's. Where `entity` is None so is it, and `guess` may say what kind of thing is meant.

    `confidence` is then the chance that no candidate is right. `type` is person, place, organisation or other:
    the entity's, or for a null entity what the built-in model reads.
    """

    entity: str | None
    label: str | None
    confidence: float
    description: str | None
    candidates: list[RankedCandidate]
    guess: str | None = None
    type: str | None = None

    def caption(self) -> str:
        if self.entity:
            return f"{self.entity} {self.label}"
        return f"not linked; guess: {self.guess}" if self.guess else "not linked"


type Linked = Annotated[LinkedMention]
