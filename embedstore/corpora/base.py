"""What every format's reader is given, and gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from embedstore.documents import Document
from kbindex.core.files import Stream, head_of
from kbindex.core.tables.layout import Layout
from kbindex.core.text import encoding_of, text_lines


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    text_field: str = "text"
    id_field: str | None = None
    split: Literal["block", "line", "file"] | None = None
    labels: bool = False
    layout: Layout = field(default_factory=Layout)


@dataclass
class Opened:
    path: Path
    stream: Stream
    options: ReadOptions

    def lines(self) -> Iterator[str]:
        return text_lines(self.stream, self.path, self.encoding())

    def encoding(self) -> str:
        return encoding_of(head_of(self.stream), self.path, self.options.layout.encoding)


# A record's place in its file, and its document or what is wrong with it.
type Entry = tuple[str, Document | str]
type Reader = Callable[[Opened], Iterator[Entry]]
