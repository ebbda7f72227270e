"""Adding cells to one sheet of an .xlsx. Loading and saving it with a library loses charts and formulas' values."""

import posixpath
import re
import zipfile
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from lxml import etree

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LONGEST_CELL = 32_767


def amend_sheet(
    source: Path,
    sheet: str,
    header_number: int,
    added: list[str],
    cells: Mapping[int, Sequence[str | float]],
    target: Path,
) -> None:
    with zipfile.ZipFile(source) as book, zipfile.ZipFile(target, "w") as copy:
        part = _part_of(book, sheet)
        root = _parsed(book, part)
        rows = _numbered(root)
        shared = [
            text for name in book.namelist() if name.lower() == "xl/sharedstrings.xml" for text in _parsed(book, name)
        ]
        held = {_text(cell, shared): at for at, cell in rows.get(header_number, (None, {}))[1].items()}
        free = count(1 + max((at for _, own in rows.values() for at, cell in own.items() if len(cell)), default=0))
        columns = [held.get(name) or next(free) for name in added]
        for number, values in [*[(header_number, added)] * bool(header_number), *cells.items()]:
            _fill(*rows[number], number, dict(zip(columns, values, strict=True)))
        for dimension in root.iterfind("{*}dimension"):
            widest = max(at for _, own in rows.values() for at in own)
            dimension.set("ref", f"{dimension.get('ref', 'A1').partition(':')[0]}:{_letters(widest)}{max(rows)}")
        for entry in book.infolist():
            is_changed = entry.filename == part
            content = etree.tostring(root, encoding="UTF-8", xml_declaration=True) if is_changed else book.read(entry)
            copy.writestr(entry, content)


def _parsed(book: zipfile.ZipFile, part: str) -> Any:
    return etree.fromstring(book.read(part), etree.XMLParser(resolve_entities=False))


def _part_of(book: zipfile.ZipFile, sheet: str) -> str:
    entry = next(each for each in _parsed(book, "xl/workbook.xml").iterfind(".//{*}sheet") if each.get("name") == sheet)
    wanted = next(value for name, value in entry.items() if name.endswith("}id"))
    path = next(each.get("Target") for each in _parsed(book, "xl/_rels/workbook.xml.rels") if each.get("Id") == wanted)
    return str(posixpath.normpath(posixpath.join("xl", path)).lstrip("/"))


def _numbered(root: Any) -> dict[int, tuple[Any, dict[int, Any]]]:
    """Each row with its cells by column. One that does not say where it is follows the one before."""
    rows, number = dict[int, tuple[Any, dict[int, Any]]](), 0
    for row in root.iterfind("{*}sheetData/{*}row"):
        number, column = int(row.get("r", number + 1)), 0
        rows[number] = row, {}
        for cell in row.iterfind("{*}c"):
            letters = cell.get("r", "").rstrip("0123456789")
            column = sum(26**at * (ord(letter) - 64) for at, letter in enumerate(reversed(letters))) or column + 1
            rows[number][1][column] = cell
    return rows


def _text(cell: Any, shared: list[Any]) -> str:
    holder = shared[int(cell.findtext("{*}v"))] if cell.get("t") == "s" else cell
    return "".join(part.text or "" for part in holder.iterfind(".//{*}t"))


def _fill(row: Any, cells: dict[int, Any], number: int, values: Mapping[int, str | float]) -> None:
    namespace = row.tag.removesuffix("row")
    row.attrib.pop("spans", None)
    for column, value in values.items():
        if column not in cells:
            row.insert(sum(at < column for at in cells), cells.setdefault(column, row.makeelement(f"{namespace}c")))
        (cell := cells[column])[:] = []
        cell.set("r", f"{_letters(column)}{number}")
        cell.set("t", "inlineStr" if isinstance(value, str) and value else "n")
        if isinstance(value, float):
            etree.SubElement(cell, f"{namespace}v").text = str(value)
        elif value:
            text = etree.SubElement(etree.SubElement(cell, f"{namespace}is"), f"{namespace}t")
            text.text = _NOT_IN_XML.sub(" ", value)[:_LONGEST_CELL]


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""
