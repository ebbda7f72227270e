"""Matching a table's column, and giving the table back with the answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import tee
from typing import Any

from kbindex.core.errors import InputError
from kbindex.core.files import STDIN, PathLike
from kbindex.core.progress import progress
from kbindex.core.publish import new_output, staged
from kbindex.core.tables.amending import amender_for
from kbindex.core.tables.layout import Layout
from kbindex.core.tables.table import Row, column_key
from kbindex.query.name_lists import NameList, open_names

type Stream = Callable[[Iterable[tuple[str, Sequence[str]]], Sequence[str]], Iterator[Any]]  # a Matcher's

ADDED = ["kb_id", "kb_label", "kb_description", "kb_candidates", "kb_confidence"]


def added_cells(match: Any) -> list[str | float]:
    chosen = match.candidates[0] if match.entity else None
    described = [chosen.id, chosen.label, chosen.description or ""] if chosen else ["", "", ""]
    return [*described, "|".join(each.id for each in match.candidates), match.confidence]


def matched_rows(stream: Stream, names: NameList, by: Sequence[str]) -> Iterator[tuple[Row, Any]]:
    """Each of `by` is a column, or COLUMN=PROPERTY."""
    table, places, properties = names.table, [], []
    for given in by:
        column, _, name = (given, "", given) if column_key(given) in table.columns else given.rpartition("=")
        if table.columns.count(column_key(column)) != 1:
            held = ", ".join(repr(cell[:40]) for cell in table.header[:30])
            raise InputError(f"{table.path} needs one column {column or given!r} for --by. Its columns are {held}.")
        places.append(table.columns.index(column_key(column)))
        properties.append(name.upper() if name[:1] in "pP" and name[1:].isdecimal() else column_key(name))
    rows, asked = tee(names)
    matches = stream(((name, list(map(row.value_at, places))) for row, name in asked), properties)
    with progress("Matching", None, " rows") as bar:
        for match, (row, _) in zip(matches, rows, strict=True):
            yield row, match
            bar.update()


def write_matched(
    stream: Stream, path: PathLike, output: PathLike, column: str | None, by: Sequence[str], layout: Layout
) -> tuple[int, int]:
    """`output` may be the table itself, or an earlier result."""
    if str(path) == STDIN:
        raise InputError("--output gives back the table's own file. Save the table first, or use --json.")
    target = new_output(output, overwrite=True)
    with open_names(path, column, layout) as names:
        amend, cells = amender_for(names.table, target, layout, ADDED), {}
        for row, match in matched_rows(stream, names, by):
            cells[row.number] = added_cells(match)
    with staged(target) as draft:
        amend(cells, draft)
    return sum(bool(own[0]) for own in cells.values()), len(cells)
