"""What a generation of a KB says of itself."""

from typing import Literal

from msgspec import Struct

from kbindex.core.tables.layout import Layout
from kbindex.options import BuildOptions
from kbindex.records import PRESENT_KINDS

FORMAT = 2
MAIN, CHANGES = "main", "changes"


class Source(Struct):
    name: str
    kind: Literal["dump", "table", "changes"]
    location: str
    version: str | None = None
    priority: int = 0
    records: int = 0
    skipped_lines: int = 0
    passed_over: dict[str, int] = {}
    partial: bool = False
    date: str | None = None
    layout: Layout = Layout()


class Manifest(Struct):
    id: str
    options: BuildOptions
    format: int = FORMAT
    generation: int = 0
    created: str = ""
    sources: list[Source] = []
    popularity: Source | None = None
    layers: dict[str, int] = {}  # each layer's name, and the first entity number after it
    stamps: dict[str, str] = {}  # tell each layer from every other, for what is derived from it later
    kinds: dict[str, int] = {}
    names: int = 0
    updated: bool = False  # since it was built
    copy_of: int | None = None  # the generation that a repair or an upgrade copied

    @property
    def edition(self) -> int:
        """The generation that first had this content. What was made from one edition is not stale in its copies."""
        return self.copy_of or self.generation

    @property
    def has_dump(self) -> bool:
        return any(source.kind == "dump" for source in self.sources)

    @property
    def entities(self) -> int:
        return sum(self.kinds.get(kind, 0) for kind in PRESENT_KINDS)
