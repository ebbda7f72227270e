"""Files of names, one a line or a column of a table, and the same files with ids added."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, read_lines
from kbindex.core.tables import Table, column_key, is_table
from kbindex.results import Lookup

Row = TypeVar("Row")
_REMEDY = "Choose the column of names with --column. A plain list, one name a line, should end in .txt."
_ADDED = ("status", "count", "id", "label", "description", "candidates")


def _some(path: PathLike, rows: Iterable[Row]) -> Iterator[Row]:
    count = 0
    for count, row in enumerate(rows, 1):  # noqa: B007
        yield row
    if not count:
        raise InputError(f"{path} holds no names. Check that it is the right file.")


def name_rows(path: PathLike, column: str | None) -> tuple[list[str], Iterator[tuple[list[str], str]]]:
    """A file's header, and each row's cells with its name."""
    if not column and not is_table(path):
        lines = (line.strip() for line in read_lines(path) if line.strip())
        return ["name"], _some(path, (([line], line) for line in lines))
    table = Table(read_lines(path), path, [column or "name|names"], _REMEDY)
    at = table.columns.index(column_key(column or "name"))
    return table.header, _some(path, ((cells, cells[at].strip()) for _, cells in table.rows()))


def name_frequencies(path: PathLike, column: str | None, frequency: str | None) -> dict[str, float]:
    weighted: Iterable[tuple[str, float]]
    if frequency:
        table = Table(read_lines(path), path, [column or "name|names", frequency], _REMEDY)
        name_key, weight_key = column_key(column or "name"), column_key(frequency)
        weighted = ((row[name_key].strip(), table.amount(row[weight_key], line)) for line, row in _some(path, table))
    else:
        weighted = ((name, 1) for _, name in name_rows(path, column)[1])
    totals: dict[str, float] = {}
    for name, weight in weighted:
        if name:
            totals[name] = totals.get(name, 0) + weight
    return totals


def with_ids(
    header: Sequence[str], rows: Iterable[tuple[Sequence[str], str]], lookup: Callable[[str], Lookup]
) -> Iterator[list[object]]:
    """The table with added columns. Only an unambiguous name gets an id; the others get their candidates."""
    yield [*header, *(f"kb_{column}" for column in _ADDED)]
    for cells, name in rows:
        found = lookup(name)
        sure = found.candidates[0] if found.status == "unambiguous" and found.candidates else None
        entity = [sure.id, sure.label, sure.description] if sure else ["", "", ""]
        yield [*cells, found.status, found.count, *entity, "|".join(candidate.id for candidate in found.candidates)]
