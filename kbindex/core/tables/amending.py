"""A copy of a table's own file, with columns added, or replaced if they were added before."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from kbindex.core.errors import InputError
from kbindex.core.files import open_bytes, plain_name
from kbindex.core.tables.grids import WORKBOOK_SUFFIXES, Text
from kbindex.core.tables.layout import Layout
from kbindex.core.tables.table import Table
from kbindex.core.tables.writing import guarded, write_csv

type Cells = Mapping[int, Sequence[str | float]]  # by the number of their row


def amender_for(table: Table, target: Path, layout: Layout, added: list[str]) -> Callable[[Cells, Path], None]:
    """Refuses now what could not be written later."""
    source, suffix = Path(table.path), target.suffix.lower()
    is_workbook = table.grid.sheet is not None
    if is_workbook and not (zipfile.is_zipfile(source) and "xl/workbook.xml" in zipfile.ZipFile(source).namelist()):
        raise InputError(f"Columns can be added to an .xlsx or .xlsm workbook. Save {source} as one.")
    if (
        (suffix != source.suffix.lower())
        if is_workbook
        else (suffix in WORKBOOK_SUFFIXES or plain_name(target).name != target.name)
    ):
        wanted = source.suffix if is_workbook else plain_name(source).suffix or ".csv"
        raise InputError(f"The output is the same kind of file as {source}. Give it a name that ends in {wanted}.")
    if target.exists() and not (target.samefile(source) or _was_amended(target, added)):
        raise InputError(f"{target} already exists, and is no earlier result. Choose another name, or remove it first.")
    if is_workbook:
        from kbindex.core.tables.sheet_xml import amend_sheet

        return partial(amend_sheet, source, table.grid.sheet or "", table.header_number, added)
    return partial(_amend_text, table, layout, added)


def _was_amended(path: Path, added: list[str]) -> bool:
    from kbindex.core.tables.reading import TableFile

    with open_bytes(path) as stream:
        try:
            return TableFile(stream, path).has_columns(added)
        except InputError:
            return False


def _amend_text(table: Table, layout: Layout, added: list[str], cells: Cells, target: Path) -> None:
    style, width = table.grid.style, len(table.header)
    header = table.header + [name for name in added if name not in table.header]
    places = [header.index(name) for name in added]

    def amended(number: int, row: list[str]) -> Sequence[object]:
        if (new := added if number == table.header_number else cells.get(number)) is None:
            return row
        whole: list[object] = [*(row + [""] * width)[:width], *[""] * (len(header) - width)]
        for at, cell in zip(places, new, strict=True):
            is_decimal = isinstance(cell, float) and style.delimiter == ";"  # where commas mark decimals
            whole[at] = str(cell).replace(".", ",") if is_decimal else guarded(cell)
        return whole

    with open_bytes(table.path) as stream, target.open("wb") as file:
        text = Text(stream, table.path, layout)
        grid = next(each for each in text.grids if (each.style, each.is_split) == (style, table.grid.is_split))
        rows = text.whole_lines() if table.is_plain_list else grid.rows_from(1)
        write_csv((amended(*row) for row in rows if row[0] > bool(style.preamble)), file, style, passed_through=1 << 20)
