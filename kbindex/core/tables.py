"""CSV and TSV as people save them: any common delimiter, any header case, title rows and blank rows."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from kbindex.core.errors import InputError
from kbindex.core.files import MAX_LINE_CHARS, PathLike, plain_name

DELIMITERS = ",;\t|"
HEADER_SEARCH_LINES = 30
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_PLAIN_NUMBER = re.compile(r"\d+(\.\d*)?([eE][+-]?\d{1,2})?")


def is_table(path: PathLike) -> bool:
    return plain_name(path).suffix.lower() in (".csv", ".tsv")


def column_key(header: str) -> str:
    return "_".join(header.casefold().replace("-", " ").split())


class Table:
    """The rows under the first line that names every required column. "id|entity" accepts either as "id"."""

    def __init__(self, lines: Iterable[str], path: PathLike, required: Sequence[str], remedy: str) -> None:
        csv.field_size_limit(MAX_LINE_CHARS)
        self.path = path
        lines = iter(lines)
        head = list(islice(lines, HEADER_SEARCH_LINES))
        spellings = [[column_key(name) for name in column.split("|")] for column in required]
        wanted = {names[0] for names in spellings}

        def columns_of(cells: list[str]) -> list[str]:
            keys = [column_key(cell) for cell in cells]
            renames = {next((name for name in names if name in keys), None): names[0] for names in spellings}
            return [renames.get(key, key) for key in keys]

        splits = [
            max(
                (
                    (next(csv.reader([line.strip("\r\n")], delimiter=d, skipinitialspace=True), []), d)
                    for d in DELIMITERS
                ),
                key=lambda split: len(split[0]),
            )
            for line in head
        ]
        found = next((i for i, (cells, _) in enumerate(splits) if wanted <= set(columns_of(cells))), None)
        if splits and not wanted:  # any header will do, below a title
            found = max(range(len(splits[:5])), key=lambda at: min(2, sum(map(bool, splits[at][0]))))
        if found is None:
            widest = max((cells for cells, _ in splits[:5]), key=len, default=[])
            present = ", ".join(repr(cell[:40]) for cell in widest[:30]) or "none"
            needed = ", ".join(repr(names[0]) for names in spellings)
            raise InputError(f"{path} needs the columns {needed}; its columns are {present}. {remedy}")
        self.header, delimiter = splits[found]
        self.columns = columns_of(self.header)
        if repeated := sorted(name for name in wanted if self.columns.count(name) > 1):
            raise InputError(f"{path}, line {found + 1}: two columns are named {repeated[0]!r}. Rename one.")
        self._header_line = found + 1
        self._reader = csv.reader(
            chain(head[found + 1 :], lines), delimiter=delimiter, strict=True, skipinitialspace=True
        )

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        return ((line, dict(zip(self.columns, cells, strict=True))) for line, cells in self.rows())

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, with the number of its first line."""
        line = self._header_line + 1
        try:
            for cells in self._reader:
                if any(cell.strip() for cell in cells[len(self.columns) :]):
                    raise csv.Error(f"{len(cells)} cells under {len(self.columns)} columns")
                if any(cell.strip() for cell in cells) and cells != self.header:
                    yield line, (cells + [""] * len(self.columns))[: len(self.columns)]
                line = self._header_line + self._reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: {error}. Put quotes around cells that hold a delimiter, a quote or a "
                "line break, and double the quotes inside them."
            ) from None

    def amount(self, cell: str, line: int) -> float:
        """A count or a weight. 1,234 means two things, and so does 1.234 where semicolons hint at a decimal comma."""
        cell = cell.strip() or "0"
        if not _PLAIN_NUMBER.fullmatch(cell) or (self._reader.dialect.delimiter == ";" and _THOUSANDS.fullmatch(cell)):
            raise InputError(
                f"{self.path}, line {line}: {cell[:40]!r} is not a plain number. Write it like 1234.5, with no sign, "
                "thousands separator or decimal comma."
            )
        return float(cell)
