"""What commands print: tables for people, and JSON Lines for programs."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence

import msgspec

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_WIDEST_CELL = 90


def print_json(records: Iterable[object]) -> None:
    encode, write = msgspec.json.Encoder().encode, sys.stdout.buffer.write
    for record in records:
        write(encode(record) + b"\n")
    sys.stdout.buffer.flush()


def printable(text: str) -> str:
    """Text from a KB or a corpus, without the characters that would steer a terminal."""
    return _CONTROL.sub(" ", text)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), indent: str = "") -> None:
    cells = [[_cell(value) for value in row] for row in rows]
    if header and cells:
        cells.insert(0, list(header))
    widths = [min(_WIDEST_CELL, max(map(len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        print(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_record(record: object, as_json: bool) -> None:
    if as_json:
        print_json([record])
    else:
        print_table((key.replace("_", " "), value) for key, value in msgspec.to_builtins(record).items())


def _cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case Mapping():
            return ", ".join(f"{key}: {_cell(item)}" for key, item in value.items()) or "-"
        case list() | tuple():
            return "; ".join(map(_cell, value)) or "-"
    return printable(str(value))
