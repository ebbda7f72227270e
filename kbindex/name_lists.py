"""Files of names, one a line or a column of a table, and the same files with ids added."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from kbindex.core.files import PathLike, read_lines
from kbindex.core.tables import Table, column_key, is_table, parse_amount
from kbindex.results import Lookup

_REMEDY = "Choose the column of names with --column. A plain list, one name a line, should end in .txt."
_ADDED = ("status", "count", "id", "label", "description", "candidates")


def name_rows(path: PathLike, column: str | None) -> tuple[list[str], Iterator[tuple[list[str], str]]]:
    """A file's header, and each row's cells with its name."""
    if not column and not is_table(path):
        lines = (line.strip("\r\n") for line in read_lines(path) if line.strip())
        return ["name"], (([line], line) for line in lines)
    table = Table(read_lines(path), path, [column or "name|names"], _REMEDY)
    at = table.columns.index(column_key(column or "name"))
    return table.header, ((cells, cells[at].strip()) for _, cells in table.rows())


def name_frequencies(path: PathLike, column: str | None, frequency: str | None) -> dict[str, float]:
    weighted: Iterable[tuple[str, float]]
    if frequency:
        table = Table(read_lines(path), path, [column or "name|names", frequency], _REMEDY)
        name_key, weight_key = column_key(column or "name"), column_key(frequency)
        weighted = ((row[name_key].strip(), parse_amount(row[weight_key], path, line)) for line, row in table)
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
