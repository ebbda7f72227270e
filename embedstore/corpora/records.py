"""Corpora of records with fields: JSON Lines (ELEVANT's too), tables and Parquet."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from embedstore.corpora.base import Entry, Opened, ReadOptions
from embedstore.documents import Document, Mention
from kbindex.core.errors import InputError
from kbindex.core.tables.reading import TableFile
from kbindex.core.tables.table import Row, Table, column_key

_REMEDY = "Name the right one with --text-field or --id-field."
_UNREADABLE = (msgspec.MsgspecError, RecursionError, ValueError)


class _Span(Struct):
    start: int
    end: int
    entity: Any = UNSET


class _ElevantLabel(Struct):
    span: tuple[int, int]
    entity_id: str
    parent: int | None = None
    coref: bool = False


def record_document(record: dict[str, Any], options: ReadOptions) -> Document | str:
    for field in _named(options):
        if field not in record:
            return f"no field {field!r}; the fields are {', '.join(list(record)[:30]) or 'none'}. {_REMEDY[:-1]}"
    text, identifier = record[options.text_field], record.get(options.id_field or "id")
    if not isinstance(text, str | None):
        return f"the field {options.text_field!r} is not text"
    if not isinstance(identifier, str | int | None):
        identifier = str(identifier)
    try:
        return Document(text or "", None if identifier == "" else identifier, _mentions(record))
    except _UNREADABLE as error:
        return f"bad mentions: {error}"


def _mentions(record: dict[str, Any]) -> list[Mention] | None:
    if given := record.get("mentions"):
        spans = msgspec.convert(
            msgspec.json.decode(given) if isinstance(given, str) else given, list[_Span], strict=False
        )
        return [Mention(s.start, s.end, s.entity if s.entity in (None, UNSET) else str(s.entity)) for s in spans]
    labels = record.get("labels")
    if isinstance(labels, list) and (
        "evaluation_span" in record or any(isinstance(x, dict) and "span" in x for x in labels)
    ):
        return [
            Mention(*label.span, None if label.entity_id.startswith(("<", "Unknown")) else label.entity_id)
            for label in msgspec.convert(labels, list[_ElevantLabel])
            if label.parent is None and not label.coref and label.entity_id not in ("QUANTITY", "DATETIME")
        ]
    return [] if given == [] else None


def read_json_lines(opened: Opened) -> Iterator[Entry]:
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    for number, line in enumerate(opened.lines(), 1):
        if line.strip():
            try:
                yield f"line {number}", record_document(decode(line), opened.options)
            except _UNREADABLE as error:
                yield f"line {number}", f"not a JSON object on one line ({error})"


def read_table(opened: Opened) -> Iterator[Entry]:
    for row in table_of(opened):
        yield row.table.grid.place(row.number), row_document(row, opened.options)


def table_of(opened: Opened) -> Table:
    return TableFile(opened.stream, opened.path, opened.options.layout).with_columns(_named(opened.options), _REMEDY)


def row_document(row: Row, options: ReadOptions) -> Document | str:
    """The text is taken as it was saved, so that offsets into it hold."""
    record = dict(zip(row.table.columns, row.cells, strict=True))
    record |= {field: record[column_key(field)] for field in _named(options)}
    others = {field: record[field].strip() for field in (options.id_field or "id", "mentions") if field in record}
    return record_document(others | {options.text_field: record[options.text_field]}, options)


def _named(options: ReadOptions) -> list[str]:
    return list(filter(None, (options.text_field, options.id_field)))


def read_parquet(opened: Opened) -> Iterator[Entry]:
    import pyarrow.parquet

    options, number = opened.options, 0
    try:
        table = pyarrow.parquet.ParquetFile(opened.path)
        columns = table.schema_arrow.names
        if problem := next((f for f in (options.text_field, options.id_field) if f and f not in columns), None):
            raise InputError(
                f"{opened.path} has no column {problem!r}; its columns are {', '.join(columns)}. {_REMEDY}"
            )
        wanted = [name for name in columns if name in (options.text_field, options.id_field or "id", "mentions")]
        for batch in table.iter_batches(256, columns=wanted):
            for record in batch.to_pylist():
                number += 1
                yield f"row {number}", record_document(record, options)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{opened.path} is not a readable Parquet file ({error}). Give it whole, as a file.") from None
