"""Uploaded tables, within the service's limits."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from entitylink.matching.name_matcher import Matcher
from entitylink.matching.tables import ADDED, added_cells
from kbindex.core.errors import InputError
from kbindex.core.files import HEAD_BYTES
from kbindex.core.tables.layout import Layout
from kbindex.core.tables.reading import TableFile
from kbindex.core.tables.table import Row, Table
from kbindex.core.tables.writing import Style
from kbindex.kb import KnowledgeBase

MOST_ROWS, MOST_CELLS = 200_000, 3_000_000
LARGEST_UNPACKED = 100_000_000
_NAME = "The uploaded file"


def read_upload(content: bytes, layout: Layout) -> tuple[Table, list[Row]]:
    stream = io.BufferedReader(io.BytesIO(content), HEAD_BYTES)
    table = TableFile(stream, _NAME, layout, LARGEST_UNPACKED).whichever()
    most = min(MOST_ROWS, MOST_CELLS // len(table.header))
    rows = list(islice(table, most + 1))
    if len(rows) > most:
        raise InputError(f"{_NAME} has over {most:,} rows. Split it, or use `kbindex lookup --file`.")
    return table, rows


def download_style(table: Table) -> Style:
    """As the table was saved, but Excel reads UTF-8 only if it is marked."""
    style = table.grid.style
    return replace(style, encoding="utf-8-sig") if style.encoding == "utf-8" else style


def matched(kb: KnowledgeBase, header: list[str], rows: list[Row], column: int) -> Iterator[list[object]]:
    """The table with each name's ambiguity, and what `match` makes of it."""
    yield [*header, "kb_status", "kb_count", *ADDED]
    for row, match in zip(rows, Matcher.open(kb).match([row.value_at(column) for row in rows]), strict=True):
        found = kb.lookup(match.name, limit=1)
        yield [*row.cells, found.status, found.count, *added_cells(match)]
