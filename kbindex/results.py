"""What a lookup or an update answers, and the rule that decides a name's status."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

type Status = Literal["unambiguous", "ambiguous", "unknown"]
type Test = Callable[[Any], Any]  # from an array of entities' numbers to a numpy array of whether each passes
BEARER, LEFT_OUT, MARKER, INTERNAL = range(4)  # what an entity is to a name


class Candidate(Struct, gc=False):
    id: str
    label: str
    description: str | None
    matched_by: str
    source: str
    popularity: float


class Card(Struct, gc=False):
    """What the index holds on an entity. Text that the entity lacks is empty."""

    id: str
    label: str
    description: str
    popularity: float
    is_own: bool  # from one of the user's tables
    classes: tuple[str, ...]
    same_as: str


class Hit(Struct, gc=False):
    number: int
    role: int
    matched_by: str

    @property
    def is_bearer(self) -> bool:
        return self.role == BEARER

    @property
    def is_marker(self) -> bool:
        return self.role == MARKER


class Lookup(Struct, gc=False):
    """`count` is the number of bearers, or of hits by the exact rule; `candidates` may list fewer."""

    name: str
    status: Status
    count: int
    markers: int
    reason: str
    candidates: list[Candidate]

    def _repr_html_(self) -> str:
        from html import escape

        cells = ((c.id, c.label, c.description or "") for c in self.candidates)
        rows = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in cells)
        return f"<b>{escape(self.name)}</b>: {self.status} ({self.reason})<table>{rows}</table>"


class Update(Struct):
    """`vanished` counts the ids that are gone or merged, and `vanished_file` lists them."""

    generation: int
    entities: int
    vanished: int
    vanished_sample: list[str]
    vanished_file: str


class Estimate(Struct):
    """`seconds` is the whole build's time, with the download. `peak_bytes` is the free disk that it needs."""

    items: int
    download_bytes: int
    download_seconds: int
    seconds: int
    kb_bytes: int
    peak_bytes: int


@lru_cache(maxsize=4096)
def verdict(count: int, markers: int, exact: bool = False, left_out: int = 0) -> tuple[Status, str]:
    """A status and its reason. By the exact rule, markers are disambiguation pages and are among those counted."""
    if not count and not markers:
        return "unknown", "no entity bears this name"
    noun = "exact hit" if exact else "bearer"
    reason = f"{count:,} {noun}s" if count > 1 else f"one {noun}" if count else f"no {noun}"
    if left_out:
        reason += f" ({left_out:,} left out by a class filter)"
    if markers:
        reason += (
            ", among them a disambiguation page"
            if exact
            else ", and a disambiguation page or name item points to others"
        )
    return ("unambiguous" if count == 1 and not markers else "ambiguous"), reason
