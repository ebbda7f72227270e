"""A user's own entities, and popularity tables, as JSON Lines or CSV."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, read_lines
from kbindex.core.tables import Table
from kbindex.records import ANY_LANGUAGE, Record, keyed_names

_LISTS = ("aliases", "types", "links")
_ITEM_URI = re.compile(r"https?://www\.wikidata\.org/(?:entity|wiki)/(Q\d+)")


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


def is_own_table(content: bytes) -> bool:
    """Whether a file that starts with `content` is a user's table, and not Wikidata's JSON."""
    start = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start.startswith((b"{", b"[")):
        return bool(start) and b'"type":"item"' not in start
    marks = rb'"(labels|claims|sitelinks|entities|lemmas|missing|redirect)"\s*:|"type"\s*:\s*"(item|property|lexeme)"'
    return start.startswith(b"{") and not re.search(marks, start)


def plain_id(identifier: str | int) -> str:
    text = str(identifier).strip()
    return match[1] if (match := _ITEM_URI.fullmatch(text)) else text


def read_own_table(path: PathLike, source: str) -> Iterator[tuple[int, Record]]:
    """Each entity with its line. A curated list is corrected, not skipped over, so any fault stops the reading."""
    for line, fields in _rows(path):
        try:
            entity = msgspec.convert(msgspec.json.decode(fields) if isinstance(fields, str) else fields, OwnEntity)
            identifier, label = plain_id(entity.id), entity.label.strip()
            if not identifier or not label or not identifier.isprintable():
                raise ValueError("the id or the label is empty or unprintable")
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {line}: {error}. Each entity needs an id and a label; "
                "aliases, types and links are lists."
            ) from None
        names = {(label, ANY_LANGUAGE): "label"}
        for alias in entity.aliases or []:
            names.setdefault((alias.strip(), ANY_LANGUAGE), "alias")
        if entity.wikipedia:
            names.setdefault((entity.wikipedia, ANY_LANGUAGE), "wikipedia_title")
        record = Record(
            identifier,
            label=label,
            description=entity.description or None,
            wikipedia=entity.wikipedia or None,
            popularity=entity.popularity,
            names=keyed_names(names),
            classes=[plain_id(name).replace("|", "/") for name in entity.types or []],
            links=[plain_id(link) for link in entity.links or []],
            same_as=plain_id(entity.same_as) if entity.same_as else None,
            source=source,
        )
        yield line, record


def _rows(path: PathLike) -> Iterator[tuple[int, str | dict[str, Any]]]:
    lines, head = read_lines(path), []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    if head and head[-1].lstrip().startswith("{"):
        yield from ((number, line) for number, line in enumerate(chain(head, lines), 1) if line.strip())
        return
    remedy = "A source is a Wikidata JSON dump, or your own entities as JSON Lines or CSV."
    table = Table(chain(head, lines), path, ["id", "label"], remedy)
    for number, row in table:
        fields: dict[str, Any] = {name: cell.strip() for name, cell in row.items() if cell.strip()}
        fields |= {name: _cell_list(fields[name]) for name in _LISTS if name in fields}
        if "popularity" in fields:
            fields["popularity"] = table.amount(fields["popularity"], number)
        yield number, fields


def _cell_list(cell: str) -> Any:
    try:
        return msgspec.json.decode(cell, type=list[str | int])
    except msgspec.MsgspecError:
        return [part.strip() for part in re.split(r"[|;\n]", cell) if part.strip()]


def read_popularity(path: PathLike) -> Iterator[tuple[str, float]]:
    table = Table(read_lines(path), path, ["entity|id|qid", "qrank|popularity|views|count"], "Add a header line.")
    for line, row in table:
        yield plain_id(row["entity"]), table.amount(row["qrank"], line)
