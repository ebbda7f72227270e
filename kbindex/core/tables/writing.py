"""Writing CSV. Our own text cannot run as a spreadsheet formula, and the user's cells are left alone."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO

# Apostrophes before a formula get one more, so that taking one off always gives the text back.
_FORMULA = re.compile(r"(?![+-]\d[\d.,]*\Z)'*(\s*[=+@-]|[\t\r])")


@dataclass(frozen=True)
class Style:
    """How a CSV is saved. `preamble` is Excel's `sep=` line, if there is one."""

    delimiter: str = ","
    encoding: str = "utf-8"
    line_end: str = "\n"
    preamble: str = ""


PLAIN, FOR_EXCEL = Style(), Style(encoding="utf-8-sig")


def guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(
    rows: Iterable[Sequence[object]], stream: IO[bytes], style: Style = PLAIN, passed_through: int = 0
) -> None:
    """The first `passed_through` cells of each row are the user's. A letter that cannot be encoded is escaped."""
    text = codecs.getwriter(style.encoding)(stream, "backslashreplace")
    writer = csv.writer(text, delimiter=style.delimiter, lineterminator=style.line_end)
    for number, row in enumerate(rows):
        if not number:  # a failure before the first row leaves no output
            text.write(style.preamble)
        writer.writerow([*row[:passed_through], *map(guarded, row[passed_through:])])
    stream.flush()
