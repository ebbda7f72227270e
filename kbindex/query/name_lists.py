"""Files of names, one a line or a column of a table, and the same files with ids added."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, open_bytes
from kbindex.core.tables.layout import Layout
from kbindex.core.tables.reading import NAME_COLUMN, TableFile
from kbindex.core.tables.table import Row, Table, column_key
from kbindex.results import Candidate, Lookup

_REMEDY = "Choose the column of names with --column."
_ADDED = ("status", "count", "id", "label", "description", "candidates")


class NameList:
    def __init__(self, table: Table, column: str) -> None:
        self.table, self._at = table, table.columns.index(column_key(column))

    def __iter__(self) -> Iterator[tuple[Row, str]]:
        row = None
        for row in self.table:
            yield row, row.value_at(self._at)
        if row is None:
            raise InputError(f"{self.table.path} holds no names. Check that it is the right file.")


@contextmanager
def open_names(path: PathLike, column: str | None, layout: Layout, frequency: str | None = None) -> Iterator[NameList]:
    with open_bytes(path) as stream:
        file = TableFile(stream, path, layout)
        required = [column or NAME_COLUMN, *([frequency] if frequency else [])]
        table = file.with_columns(required, _REMEDY) if column or frequency else file.of_names(_REMEDY)
        yield NameList(table, column or "name")


def name_frequencies(names: NameList, frequency: str | None) -> dict[str, float]:
    totals: dict[str, float] = {}
    for row, name in names:
        if name:
            totals[name] = totals.get(name, 0) + (row.amount(column_key(frequency)) if frequency else 1)
    return totals


def with_ids(
    header: Sequence[str],
    rows: Iterable[tuple[Sequence[str], str]],
    lookup: Callable[[str], Lookup],
    suggest: Callable[[Lookup], list[Candidate]] | None = None,
) -> Iterator[list[object]]:
    """The table with added columns. Only an unambiguous name gets an id; the others get their candidates."""
    yield [*header, *(f"kb_{column}" for column in _ADDED), *(["kb_suggestions"] if suggest else [])]
    for cells, name in rows:
        found = lookup(name)
        sure = found.candidates[0] if found.status == "unambiguous" and found.candidates else None
        entity = [sure.id, sure.label, sure.description] if sure else ["", "", ""]
        listed = [found.candidates, *([suggest(found)] if suggest else [])]
        yield [*cells, found.status, found.count, *entity, *("|".join(c.id for c in each) for each in listed)]
