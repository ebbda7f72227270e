"""Uploaded tables, as CSV or XLSX."""

import io
import zipfile
from itertools import islice

from kbindex import InputError
from kbindex.core.files import text_lines
from kbindex.core.tables import HEADER_SEARCH_LINES, Table

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 200_000, 500, 3_000_000
LARGEST_UNPACKED = 100_000_000
_NAME = "The uploaded file"


def read_sheet(content: bytes) -> tuple[list[str], list[list[str]]]:
    """The header and the rows under it."""
    if content.startswith(b"PK\x03\x04"):
        header, rows = _read_workbook(content)
    else:
        table = Table(text_lines(io.BytesIO(content), _NAME), _NAME, [], "")
        header, rows = table.header, [cells for _, cells in islice(table.rows(), _most_rows(table.header) + 1)]
    if len(rows) > _most_rows(header):
        raise InputError(f"{_NAME} has over {_most_rows(header):,} rows. Split it, or use `kbindex lookup --file`.")
    return header, rows


def _most_rows(header: list[str]) -> int:
    return min(MOST_ROWS, MOST_CELLS // max(1, len(header)))


def _read_workbook(content: bytes) -> tuple[list[str], list[list[str]]]:
    from openpyxl import load_workbook

    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > LARGEST_UNPACKED:
            raise ValueError(f"it unpacks to over {LARGEST_UNPACKED // 10**6} MB")
        sheet = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets[0]
        sheet.reset_dimensions()
        values = islice(sheet.iter_rows(values_only=True), 1 << 20)
        filled = (["" if cell is None else str(cell) for cell in row[:MOST_COLUMNS]] for row in values if any(row))
        head = list(islice(filled, HEADER_SEARCH_LINES))
        at = max(range(len(head[:5])), key=lambda at: min(2, sum(map(bool, head[at]))))  # below any title
        header, width = head[at], max(map(len, head[at:]))
        rows = [*head[at + 1 :], *islice(filled, _most_rows([""] * width) + 1)]
    except Exception as error:  # openpyxl raises whatever its parsing meets
        raise InputError(f"{_NAME} is not a usable workbook ({str(error)[:100]}). Save it as CSV.") from None
    header, *rows = ((row + [""] * width)[:width] for row in (header, *rows))
    return header, rows
