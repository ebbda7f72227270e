"""The one table reader. It finds the sheet, the delimiter and the header, or says why it cannot."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, Stream, head_of, open_bytes
from kbindex.core.progress import notice_once
from kbindex.core.tables.grids import LARGEST_WORKBOOK, Grid, Numbered, Text, filled, is_table, is_workbook, sheets
from kbindex.core.tables.layout import Layout
from kbindex.core.tables.table import Table, column_key, column_keys

NAME_COLUMN = "name|names"


@contextmanager
def open_table(path: PathLike, required: Sequence[str], remedy: str, layout: Layout | None = None) -> Iterator[Table]:
    with open_bytes(path) as stream:
        yield TableFile(stream, path, layout).with_columns(required, remedy)


class TableFile:
    """A file whose table is yet to be found. With no `layout`, the caller has no options for one to offer."""

    def __init__(
        self, stream: Stream, path: PathLike, layout: Layout | None = None, largest: int = LARGEST_WORKBOOK
    ) -> None:
        self._path, self._layout, self._has_options = path, layout or Layout(), layout is not None
        if (self._layout.header_row or 0) < 0:
            raise InputError("Rows are counted from 1. Header row 0 means that there is no header.")
        self._text = None if is_workbook(head_of(stream)) else Text(stream, path, self._layout)
        grids = self._text.grids if self._text else sheets(stream, path, self._layout, largest)
        self._grids = [grid for grid in grids if grid.head]
        if not self._grids:
            below = f" from row {self._layout.header_row} on" if self._layout.header_row else ""
            raise InputError(f"{path} holds no rows{below}. Check that it is the right file.")

    def with_columns(self, required: Sequence[str], remedy: str) -> Table:
        """The table whose header names every required column."""
        if table := self._find(required):
            return table
        raise self._lacking(self._guess(), required, remedy)

    def has_columns(self, required: Sequence[str]) -> bool:
        return any(self._headers(grid, required) for grid in self._grids)

    def of_names(self, remedy: str) -> Table:
        """The table with a column of names, or else a list with no header, whose column is given that name."""
        if table := self._find([NAME_COLUMN], may_be_a_list=True):
            return table
        table = self._guess()
        if "name" not in table.columns:
            raise self._lacking(table, [NAME_COLUMN], remedy)
        if len(table.sheets) > 1:
            raise self._several_sheets(self._grids, "hold something")
        if is_table(self._path) and not table.has_header and self._layout.header_row is None:
            first = next(cell for cell in table.grid.head[0][1] if cell.strip())
            notice_once(f"{self._path} has no header 'name', so {first[:40]!r} is a name too. If not, pass --column.")
        return table

    def whichever(self) -> Table:
        """The likeliest table, for a caller that shows the user its sheet and header."""
        if not self._text:  # the sheet is shown, so several with names are no reason to stop
            named = [grid for grid in self._grids if self._headers(grid, [NAME_COLUMN])]
            grid = max(named or self._grids, key=lambda grid: grid.size)
            headers = self._headers(grid, [NAME_COLUMN])
            return self._under(grid, headers[0]) if headers else self._guess_in(grid)
        return self._find([NAME_COLUMN], may_be_a_list=True) or self._guess()

    def _find(self, required: Sequence[str], may_be_a_list: bool = False) -> Table | None:
        if self._layout.header_row == 0:
            table = self._guess()
            return table if set(map(column_key, required)) <= set(table.columns) else None
        found = [grid for grid in self._grids if self._headers(grid, required)]
        if self._text and found:
            found = self._by_likeliest_delimiter(found, self._headers(found[0], required)[0][0])
        if len(found) > 1:
            raise self._several_sheets(found, f"have the columns {_listed(required)}")
        if not found:
            return None
        grid, (header, *others) = found[0], self._headers(found[0], required)
        if may_be_a_list and not grid.is_split and header != grid.head[0] and not is_table(self._path):
            return None  # a plain list that happens to hold the word
        if wider := next((other for other in others if len(filled(other[1])) > len(filled(header[1]))), None):
            raise InputError(
                f"{self._path}: {grid.place(header[0])} and {grid.place(wider[0])} both look like the header. "
                + ("Choose one with --header-row." if self._has_options else "Remove the rows above the header.")
            )
        table = self._under(grid, header, required)
        if repeated := next((key for key in _keys(required) if table.columns.count(key) > 1), None):
            raise InputError(f"{self._path}, {grid.place(header[0])}: two columns are named {repeated!r}. Rename one.")
        return table

    def _by_likeliest_delimiter(self, found: list[Grid], header_line: int) -> list[Grid]:
        """None of them if the header has a likelier delimiter: "Name, first name;Price" has no column "Name"."""
        assert self._text
        line = self._text.lines[header_line - 1]
        rivals = [grid for grid in self._grids if grid.is_split and grid.style.delimiter in line]
        best = self._text.likeliest([grid for grid in rivals if grid in found or self._is_tabular(grid)] or found)
        return [grid for grid in found if grid is best]

    def _headers(self, grid: Grid, required: Sequence[str]) -> list[Numbered]:
        """The rows that name every required column. A delimiter that the header lacks is none."""
        rows = grid.head if self._layout.header_row is None else grid.head[: bool(self._layout.header_row)]
        least = 2 if self._text and grid.is_split else 1
        return [row for row in rows if len(row[1]) >= least and {*_keys(required)} <= {*column_keys(row[1], required)}]

    def _guess(self) -> Table:
        if not self._text:
            return self._guess_in(max(self._grids, key=lambda grid: grid.size))
        tabular = [grid for grid in self._grids if grid.is_split and self._is_tabular(grid)]
        return self._guess_in(self._text.likeliest(tabular or self._grids[-1:]))

    def _is_tabular(self, grid: Grid) -> bool:
        """Whether most rows hold the delimiter. With a space after it, it is punctuation: "Dickens, Charles"."""
        assert self._text
        delimiter, lines = grid.style.delimiter, self._text.lines
        cut = (
            len(cells) > 1 and (delimiter == "\t" or delimiter in lines[number - 1].replace(f"{delimiter} ", ""))
            for number, cells in grid.head
        )
        return 2 * sum(cut) > len(grid.head)

    def _guess_in(self, grid: Grid) -> Table:
        """The header is the first row to fill the columns that most rows fill. A single column has none."""
        if self._layout.header_row:
            return self._under(grid, grid.head[0])
        uses = Counter(at for _, cells in grid.head for at in filled(cells))
        usual = sorted(at for at, count in uses.items() if 2 * count >= len(grid.head)) or [min(uses)]
        if len(usual) == 1 or self._layout.header_row == 0:
            return self._without_header(grid, usual)
        full = [row for row in grid.head if filled(row[1]) >= set(usual[1:])]  # an index column may have no name
        numbers = {number for number, _ in grid.head}
        joined = [row for row in full[:2] if row[0] + 1 in numbers]  # a blank row follows a title
        return self._under(grid, (joined or full or grid.head)[0])

    def _without_header(self, grid: Grid, usual: list[int]) -> Table:
        header = [str(at + 1) for at in range(max(len(cells) for _, cells in grid.head))]
        if len(usual) == 1:
            header[usual[0]] = "name"
        is_plain_list = not grid.is_split and not is_table(self._path)
        table = self._table(
            grid, header, self._text.whole_lines() if self._text and is_plain_list else grid.rows_from(1)
        )
        table.is_plain_list = is_plain_list
        return table

    def _under(self, grid: Grid, header: Numbered, required: Sequence[str] = ()) -> Table:
        number, cells = header
        if alike := [above for above, own in grid.head if above < number and filled(own) >= filled(cells)]:
            notice_once(f"{self._path}: the header is {grid.place(number)}, so {grid.place(alike[0])} is a title.")
        rows = grid.rows_from(number)
        table = self._table(grid, next(rows)[1], rows, required)
        table.header_number = number
        return table

    def _table(self, grid: Grid, header: list[str], rows: Iterator[Numbered], required: Sequence[str] = ()) -> Table:
        table = Table(self._path, grid, header, rows, required)
        table.sheets = [each.sheet for each in self._grids if each.sheet is not None]
        return table

    def _lacking(self, likeliest: Table, required: Sequence[str], remedy: str) -> InputError:
        grid = likeliest.grid
        shown = likeliest.header if likeliest.has_header or self._layout.header_row == 0 else grid.head[0][1]
        present = ", ".join(repr(cell[:40]) for cell in shown[:30] if cell.strip())
        where = "its columns" if grid.sheet is None else f"the columns of its sheet {grid.sheet!r}"
        options = "--header-row (0 for none)" + ("" if self._text else " and --sheet")
        offer = f" If that is not the header, see {options}." if self._has_options else ""
        return InputError(f"{self._path} needs the columns {_listed(required)}; {where} are {present}. {remedy}{offer}")

    def _several_sheets(self, grids: list[Grid], likeness: str) -> InputError:
        remedy = "Choose one with --sheet." if self._has_options else "Hide or remove all but one."
        return InputError(
            f"{self._path}: the sheets {', '.join(repr(g.sheet) for g in grids)} all {likeness}. {remedy}"
        )


def _keys(required: Sequence[str]) -> list[str]:
    return [column_key(column.partition("|")[0]) for column in required]


def _listed(required: Sequence[str]) -> str:
    return ", ".join(repr(column.partition("|")[0]) for column in required)
