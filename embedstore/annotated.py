"""Output documents: the input's shape, with something known about each mention."""

from collections.abc import Iterator
from html import escape
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType


class FoundMention(Struct):
    start: int
    end: int
    text: str

    def caption(self) -> str:
        """The few words shown beside the mention."""
        return ""


class Annotated[Found: FoundMention](Struct, kw_only=True):
    id: str | int | UnsetType = UNSET
    text: str
    mentions: list[Found]

    def segments(self) -> Iterator[tuple[str, Found | None]]:
        """The text in order, cut at its mentions. A mention inside another is passed over."""
        done = 0
        for mention in sorted(self.mentions, key=lambda mention: (mention.start, -mention.end)):
            if mention.start >= done:
                yield self.text[done : mention.start], None
                yield mention.text, mention
                done = mention.end
        yield self.text[done:], None

    def rows(self) -> list[dict[str, Any]]:
        """A dict for each mention, with the document's id."""
        return [{"document": None if self.id is UNSET else self.id, **msgspec.to_builtins(m)} for m in self.mentions]

    def _repr_html_(self) -> str:
        parts = (
            f"<mark>{escape(text)} <small>[{escape(mention.caption())}]</small></mark>" if mention else escape(text)
            for text, mention in self.segments()
        )
        return f'<div style="white-space: pre-wrap">{"".join(parts)}</div>'
