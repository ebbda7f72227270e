"""A user's own entities, and popularity tables, as JSON Lines or a table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from kbindex.building.vocabularies import is_vocabulary, read_vocabulary
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, head_of, open_bytes
from kbindex.core.progress import notice
from kbindex.core.tables.grids import is_workbook
from kbindex.core.tables.layout import Layout
from kbindex.core.tables.reading import TableFile, open_table
from kbindex.core.tables.table import Row, column_key
from kbindex.core.text import encoding_of, text_lines
from kbindex.identifiers import plain_id
from kbindex.records import ANY_LANGUAGE, Fact, Record, keyed_names
from kbindex.storage.manifest import Source

_LISTS = ("aliases", "types", "links")
# Quotes inside JSON strings are escaped, so these can only match keys. Wikidata's JSON has no key "label".
_OWN_KEY = re.compile(rb'"label"\s*:', re.IGNORECASE)
_WIKIDATA_KEY = re.compile(
    rb'"(labels|claims|sitelinks|entities|lemmas|missing|redirect)"\s*:|"type"\s*:\s*"(item|property|lexeme)"'
)
_REMEDY = "A source is a Wikidata JSON dump, or your own entities as JSON Lines or a table."


class OwnEntity(Struct):
    id: str | int
    label: str
    aliases: list[str] | None = None
    description: str | None = None
    wikipedia: str | None = None
    popularity: Annotated[float, Meta(ge=0, le=1e30)] | None = None
    types: list[str] | None = None
    links: list[str | int] | None = None
    same_as: str | int | None = None


_FIELDS = OwnEntity.__struct_fields__


def is_own_table(content: bytes) -> bool:
    """Whether a file that starts with `content` is a user's table, and not Wikidata's JSON."""
    start = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start.startswith((b"{", b"[")):
        return bool(start) and not re.search(rb'(?m)^\{"type":"item"', start)
    return bool(_OWN_KEY.search(start)) or (start.startswith(b"{") and not _WIKIDATA_KEY.search(start))


def read_own_table(table: Source, languages: Sequence[str]) -> Iterator[tuple[str, Record]]:
    """Each entity with its place. A curated list is corrected, not skipped over, so any fault stops the reading."""
    path, others = table.location, dict[str, None]()
    if is_vocabulary(path):
        yield from read_vocabulary(table, languages)
        return
    for place, fields in _entries(path, table.layout):
        keyed = {column_key(name): value for name, value in fields.items()}
        facts = [fact for name, value in keyed.items() if name not in _FIELDS for fact in _facts(name, value)]
        others |= dict.fromkeys(fact.property for fact in facts)
        try:
            yield place, _record(msgspec.convert(keyed, OwnEntity, strict=False), facts, table.name)
        except (msgspec.MsgspecError, ValueError) as error:
            raise InputError(
                f"{place}: {error}. Each entity needs an id and a label; aliases, types and links are lists."
            ) from None
    if others:
        notice(
            f"{path}: kept {', '.join(repr(name[:40]) for name in list(others)[:20])} as properties. "
            f"The columns with a meaning of their own are {', '.join(_FIELDS)}."
        )


def _facts(name: str, value: object) -> list[Fact]:
    values = (each for each in (value if isinstance(value, list) else [value]) if each not in (None, ""))
    return [Fact(name, each if isinstance(each, str) else msgspec.json.encode(each).decode()) for each in values]


def _record(entity: OwnEntity, facts: list[Fact], source: str) -> Record:
    identifier, label = plain_id(entity.id), entity.label.strip()
    if not identifier or not label or not identifier.isprintable():
        raise ValueError("the id or the label is empty or unprintable")
    names = {(label, ANY_LANGUAGE): "label"}
    for alias in entity.aliases or []:
        names.setdefault((alias.strip(), ANY_LANGUAGE), "alias")
    if entity.wikipedia:
        names.setdefault((entity.wikipedia, ANY_LANGUAGE), "wikipedia_title")
    return Record(
        identifier,
        label=label,
        description=entity.description or None,
        wikipedia=entity.wikipedia or None,
        popularity=entity.popularity,
        names=keyed_names(names),
        classes=[plain_id(name).replace("|", "/") for name in entity.types or []],
        links=[plain_id(link) for link in entity.links or []],
        same_as=plain_id(entity.same_as) if entity.same_as else None,
        facts=facts,
        source=source,
    )


def _entries(path: PathLike, layout: Layout) -> Iterator[tuple[str, dict[str, Any]]]:
    with open_bytes(path) as stream:
        head = head_of(stream)
        encoding = None if is_workbook(head) else encoding_of(head, path, layout.encoding)
        start = head.decode(encoding, "replace").lstrip() if encoding else ""
        if re.match(r"\[\s*\{", start):
            raise InputError(f"{path} is one JSON array. Save it as JSON Lines, an object a line: jq -c '.[]'")
        if not start.startswith("{"):
            table = TableFile(stream, path, layout).with_columns(["id", "label"], _REMEDY)
            yield from ((row.place, _fields(row)) for row in table)
        elif layout.sheet is not None or layout.header_row is not None:
            raise InputError(f"{path} is JSON Lines, which has no sheets or header. Leave those options out.")
        else:
            yield from _objects(text_lines(stream, path, encoding), path)


def _objects(lines: Iterable[str], path: PathLike) -> Iterator[tuple[str, dict[str, Any]]]:
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield f"{path}, line {number}", decode(line)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: {error}. Each line is one JSON object.") from None


def _fields(row: Row) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for at, (name, key) in enumerate(zip(row.table.header, row.table.columns, strict=True)):
        if not (cell := row.value_at(at)):
            continue
        if key in _LISTS:  # a list may be spread over several columns of one name
            fields[key] = fields.get(key, []) + _cell_list(cell)
        else:
            fields[name or f"column {at + 1}"] = row.amount(key) if key == "popularity" else cell
    return fields


def _cell_list(cell: str) -> list[str]:
    try:
        return list(map(str, msgspec.json.decode(cell, type=list[str | int])))
    except msgspec.MsgspecError:
        return [part.strip() for part in re.split(r"[|;\n]", cell) if part.strip()]


def read_popularity(path: PathLike) -> Iterator[tuple[str, float]]:
    with open_table(path, ["entity|id|qid", "qrank|popularity|views|count"], "Add a header line.") as table:
        yield from ((plain_id(row["entity"]), row.amount("qrank")) for row in table if row["qrank"])
