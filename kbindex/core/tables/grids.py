"""A file as grids of cells: each sheet of a workbook, or a text cut at each delimiter that it may have."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, Stream, head_of, plain_name
from kbindex.core.tables.layout import Layout
from kbindex.core.tables.writing import FOR_EXCEL, Style
from kbindex.core.text import MAX_LINE_CHARS, OLD_OFFICE_MAGIC, encoding_of, text_lines

# The number of a row, or of its first line, and its cells.
type Numbered = tuple[int, list[str]]

DELIMITERS = "\t;,|"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
HEAD_ROWS = 50
LARGEST_WORKBOOK = 1_000_000_000  # bytes, unpacked
_BYTES_PER_CELL = 20
_HEAD_LINES, _HEAD_CHARS = 200, 1_000_000
_WORKBOOK_PARTS = re.compile(rb"xl/|opendocument\.spreadsheet")


@dataclass(eq=False)
class Grid:
    """`head` has the first rows that hold anything, and `rows_from` all rows from a number on. Read it once."""

    head: list[Numbered]
    rows_from: Callable[[int], Iterator[Numbered]]
    style: Style
    sheet: str | None = None
    size: int = 0
    is_split: bool = True

    def place(self, number: int) -> str:
        return f"line {number}" if self.sheet is None else f"sheet {self.sheet!r}, row {number}"


def is_table(path: PathLike) -> bool:
    return plain_name(path).suffix.lower() in (".csv", ".tsv", *WORKBOOK_SUFFIXES)


def is_workbook(head: bytes) -> bool:
    if head.startswith(OLD_OFFICE_MAGIC):
        return "WordDocument".encode("utf-16-le") not in head
    return head.startswith(b"PK\x03\x04") and b"word/" not in head and bool(_WORKBOOK_PARTS.search(head))


def filled(cells: list[str]) -> set[int]:
    return {at for at, cell in enumerate(cells) if cell.strip()}


def _head(rows: Iterator[Numbered], layout: Layout) -> list[Numbered]:
    return list(islice((row for row in rows if row[0] >= (layout.header_row or 0) and filled(row[1])), HEAD_ROWS))


class Text:
    """A delimited file. Its last grid is not split at all, so that a one-column list keeps its commas."""

    def __init__(self, stream: Stream, path: PathLike, layout: Layout) -> None:
        if layout.sheet is not None:
            raise InputError(f"{path} is no workbook, so it has no sheets. Leave --sheet out.")
        csv.field_size_limit(MAX_LINE_CHARS)
        encoding = encoding_of(head_of(stream), path, layout.encoding)
        self._path, self._rest, self.lines = path, text_lines(stream, path, encoding), list[str]()
        chars = 0
        for line in self._rest:
            self.lines.append(line)
            chars += len(line)
            if (past := len(self.lines) - (layout.header_row or 0)) > _HEAD_LINES or (past > 0 and chars > _HEAD_CHARS):
                break
        first = self.lines[0] if self.lines else ""
        declared = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\t]*\s*', first, re.IGNORECASE)
        if declared:
            self.lines[0] = "\n"
        line_end = "\r\n" if first.endswith("\r\n") else "\n"
        style = partial(Style, encoding=encoding, line_end=line_end, preamble=first if declared else "")
        delimiters = [declared[1]] if declared else [d for d in DELIMITERS if any(d in line for line in self.lines)]
        self.grids = [self._grid(style(d), d, layout) for d in delimiters]
        own = declared[1] if declared else "\t" if plain_name(path).suffix.lower() == ".tsv" else ","
        self.grids.append(self._grid(style(own), None, layout))

    def likeliest(self, grids: list[Grid]) -> Grid:
        """Of several ways to cut the text, the one that gives the most regular table."""
        if len(grids) > 1:
            from clevercsv import Detector

            sample = "".join(line for line in self.lines[:HEAD_ROWS] if line.strip())[:20_000]
            dialect = Detector().detect(sample, delimiters=[grid.style.delimiter for grid in grids])
            grids = [grid for grid in grids if dialect and grid.style.delimiter == dialect.delimiter] or grids
        return grids[0]

    def whole_lines(self) -> Iterator[Numbered]:
        """A plain list's lines, in which quotes are text."""
        return ((number, [line.rstrip("\r\n")]) for number, line in enumerate(chain(self.lines, self._rest), 1))

    def _grid(self, style: Style, delimiter: str | None, layout: Layout) -> Grid:
        cut_at = delimiter or "\0"  # which no line holds

        def rows_from(first: int) -> Iterator[Numbered]:
            # A space after each of the header's delimiters belongs to the delimiter. Otherwise it is the user's.
            opening = "".join(self.lines[first - 1 : first])
            spaced = 0 < opening.count(cut_at) == opening.count(f"{cut_at} ")
            lines = chain(self.lines[first - 1 :], self._rest)
            return self._rows(csv.reader(lines, delimiter=cut_at, strict=True, skipinitialspace=spaced), first)

        head = _head(self._rows(csv.reader(self.lines, delimiter=cut_at, skipinitialspace=True), 1), layout)
        return Grid(head, rows_from, style, is_split=delimiter is not None)

    def _rows(self, reader: Any, first: int) -> Iterator[Numbered]:
        number = first
        try:
            for cells in reader:
                yield number, cells
                number = first + reader.line_num
        except csv.Error as error:
            raise quoting_error(f"{self._path}, line {number}", str(error)) from None


def quoting_error(place: str, problem: str) -> InputError:
    return InputError(
        f"{place}: {problem}. Put quotes around cells that hold a delimiter, a quote or a line break, and double the "
        "quotes inside them."
    )


def sheets(stream: Stream, path: PathLike, layout: Layout, largest: int) -> list[Grid]:
    """The sheet asked for, or else the visible ones that hold anything."""
    import zipfile

    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

    if layout.encoding:
        raise InputError(f"{path} is a workbook, which knows its own encoding. Leave --encoding out.")
    content = io.BytesIO(stream.read(largest + 1))
    try:
        parts = zipfile.ZipFile(content).infolist() if zipfile.is_zipfile(content) else []
        if max(len(content.getbuffer()), sum(part.file_size for part in parts)) > largest:
            raise InputError(f"{path} unpacks to over {largest // 10**6:,} MB. Save the sheet as CSV.")
        content.seek(0)
        book = load_workbook(content)
        listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
        if layout.sheet is not None:
            names = [sheet.name for sheet in listed if sheet.name.casefold() == layout.sheet.casefold()]
            if not names:
                held = ", ".join(repr(sheet.name) for sheet in listed)
                raise InputError(f"{path} has no sheet {layout.sheet!r}. Choose one of {held}.")
        loaded = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path} is not a usable workbook ({str(error)[:100]}). Save the sheet as CSV.") from None
    if sum(sheet.height * sheet.width for sheet in loaded) > largest // _BYTES_PER_CELL:
        raise InputError(f"{path} spans over {largest // _BYTES_PER_CELL:,} cells. Save the sheet as CSV.")
    return [
        Grid(_head(_sheet_rows(sheet, 1), layout), partial(_sheet_rows, sheet), FOR_EXCEL, sheet.name, sheet.height)
        for sheet in loaded
        if sheet.height
    ]


def _sheet_rows(sheet: Any, first: int) -> Iterator[Numbered]:
    rows = islice(enumerate(sheet.iter_rows(), 1), first - 1, None)
    return ((number, list(map(_as_text, cells))) for number, cells in rows)


def _as_text(cell: object) -> str:
    """As a spreadsheet shows a value that has no format."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e17 else f"{cell:.15g}"
    return str(cell)
