"""What every format's reader is given, and gives."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from embedstore.documents import Document
from kbindex.core.files import text_lines


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    text_field: str = "text"
    id_field: str | None = None
    split: Literal["block", "line", "file"] | None = None
    labels: bool = False


@dataclass
class Opened:
    path: Path
    stream: "io.BufferedReader[Any]"
    options: ReadOptions

    def lines(self) -> Iterator[str]:
        return text_lines(self.stream, self.path)


# A record's place in its file, and its document or what is wrong with it.
Entry: TypeAlias = tuple[str, Document | str]
Reader: TypeAlias = Callable[[Opened], Iterator[Entry]]
