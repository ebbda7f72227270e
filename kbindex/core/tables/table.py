"""The rows under a table's header, with their cells as saved and their values by column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kbindex.core.errors import InputError
from kbindex.core.files import PathLike
from kbindex.core.tables.grids import Grid, Numbered, filled, quoting_error
from kbindex.core.tables.writing import unguarded

_SPACES = " \u00a0\u202f'"
# By the mark that groups thousands. The other one is then the decimal mark.
_NUMBERS = {
    grouping: re.compile(rf"(\d+|[1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+)([{decimal}]\d*)?([eE][+-]?\d{{1,2}})?")
    for grouping, decimal in (",.", ".,")
}


def column_key(header: str) -> str:
    return "_".join(header.casefold().replace("-", " ").split())


def column_keys(header: Sequence[str], required: Sequence[str]) -> list[str]:
    """The key of each cell. A required column written "id|entity" is known as "id" under either name."""
    keys, renames = list(map(column_key, header)), {}
    for column in required:
        spellings = list(map(column_key, column.split("|")))
        renames[next((spelling for spelling in spellings if spelling in keys), None)] = spellings[0]
    return [renames.get(key, key) for key in keys]


class Table:
    """`header` is as the user wrote it, and `columns` has its keys. The rows can be read once."""

    def __init__(
        self, path: PathLike, grid: Grid, header: list[str], rows: Iterator[Numbered], required: Sequence[str] = ()
    ) -> None:
        self.path, self.grid, self.header, self._rows = path, grid, header, rows
        self.columns = column_keys(header, required)
        self.header_number, self.is_plain_list = 0, False
        self.sheets: list[str] = []

    @property
    def has_header(self) -> bool:
        return self.header_number > 0

    def __iter__(self) -> Iterator[Row]:
        width = len(self.header)
        for number, cells in self._rows:
            row = Row(self, number, (cells + [""] * width)[:width])
            if filled(cells[width:]):
                raise quoting_error(row.place, f"{len(cells)} cells under {width} columns")
            # Files that were joined repeat their header. In a single column that may be a name like any other.
            if filled(cells) and (row.cells != self.header or width == 1 or not self.has_header):
                yield row


@dataclass
class Row:
    table: Table
    number: int
    cells: list[str]

    @property
    def place(self) -> str:
        return f"{self.table.path}, {self.table.grid.place(self.number)}"

    def __getitem__(self, column: str) -> str:
        return self.value_at(self.table.columns.index(column))

    def value_at(self, at: int) -> str:
        """A cell's text, without spaces around it or our guard against formulas."""
        return unguarded(self.cells[at].strip())

    def amount(self, column: str) -> float:
        """A count or a weight. 1,234 means two things, and so does 1.234 where semicolons hint at a decimal comma."""
        cell = self[column] or "0"
        if cell.isdecimal():
            return float(cell)
        readings = {
            float(re.sub(f"[{grouping}{_SPACES}]", "", cell).replace(",", "."))
            for grouping, pattern in _NUMBERS.items()
            if pattern.fullmatch(cell)
        }
        if len(readings) > 1 and "." in cell and self.table.grid.style.delimiter != ";":
            return float(cell)
        if len(readings) != 1:
            problem = "may be read in two ways" if readings else "is not a count or a weight"
            raise InputError(f"{self.place}: {cell[:40]!r} {problem}. Write it like 1234.5, with no sign or separator.")
        return readings.pop()
