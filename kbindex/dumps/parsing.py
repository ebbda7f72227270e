"""The workers' task: from a piece of a dump to packed records."""

from codecs import BOM_UTF8

import msgspec
from msgspec import Raw, Struct

from kbindex.dumps.items import ARTICLES, Findings, is_plainly_an_article, item_parser
from kbindex.dumps.pieces import DAMAGE, Piece
from kbindex.options import BuildOptions
from kbindex.storage.spool import Packer

LONGEST_RECORD = 64 << 20
_MALFORMED = (msgspec.MsgspecError, ValueError, RecursionError)
_COMMA = ord(",")
_MOST_PROBLEMS = 10_000


class Task(Struct):
    number: int
    piece: Piece
    options: BuildOptions


class Parsed(Struct):
    """A piece need not start or end on a line, so the bytes outside its line breaks are handed back."""

    packed: bytes = b""
    records: int = 0
    good: int = 0
    line_breaks: int = 0
    problems: list[tuple[int, str]] = []
    findings: Findings = msgspec.field(default_factory=Findings)
    head: bytes = b""
    tail: bytes = b""
    opened: bool = False
    closed: bool | None = None
    cut_off: bool = False
    damage: str = ""


class LineParser:
    def __init__(self, number: int, options: BuildOptions) -> None:
        self.parser, self.packer, self.result = item_parser(options), Packer(number), Parsed()

    def add(self, text: bytes, start: int = 0) -> int:
        """Parse the whole lines from `start` on, without copying them, and return where the rest begins."""
        result, parse, pack, view = self.result, self.parser.parse, self.packer.add, memoryview(text)
        skip_articles, findings = not self.parser.all_items, result.findings
        while (end := text.find(b"\n", start)) >= 0:
            line, start, listed = start, end + 1, text[end - 1] == _COMMA
            result.line_breaks += 1
            if listed and skip_articles and is_plainly_an_article(text, line, end):
                findings.passed_over[ARTICLES] += 1
            else:
                try:
                    pack(parse(view[line : end - listed], findings))
                except _MALFORMED:
                    self._add_unusual(text[line:end])
                    continue
            result.good += 1
            result.closed = False
        return start

    def add_record(self, text: bytes) -> None:
        """Parse one line, or one indented document."""
        self.result.line_breaks += 1
        self._add_unusual(text)

    def _add_unusual(self, line: bytes) -> None:
        """Brackets, blank lines, arrays on one line, and what is truly malformed."""
        result = self.result
        line = line.removeprefix(BOM_UTF8).strip(b", \t\r\n")
        if not line:
            return
        result.opened |= line.startswith(b"[") and (line.endswith((b"[", b"}", b"]")))
        result.closed = line.endswith(b"]")
        try:
            inner = line.removeprefix(b"[").removesuffix(b"]").rstrip(b", \t\r\n")
            for entity in msgspec.json.decode(b"[" + inner + b"]", type=list[Raw]):
                self.packer.add(self.parser.parse(entity, result.findings))
                result.good += 1
        except _MALFORMED as error:
            if len(result.problems) < _MOST_PROBLEMS:
                result.problems.append((result.line_breaks, str(error)[:200]))

    def finish(self) -> Parsed:
        self.result.packed, self.result.records = self.packer.finish(), self.packer.count
        return self.result


def parse_piece(task: Task) -> Parsed:
    parser = LineParser(task.number, task.options)
    result, piece = parser.result, task.piece
    result.cut_off = piece.cut_off
    unfinished: list[memoryview] = []
    unfinished_bytes = 0
    try:
        for part in piece.content():
            view = memoryview(part)
            if start := part.find(b"\n") + 1:
                line = b"".join([*unfinished, view[:start]])
                unfinished, unfinished_bytes = [], 0
                if result.head:
                    parser.add(line)
                else:
                    result.head = line
                start = parser.add(part, start)
            unfinished.append(view[start:])
            unfinished_bytes += len(part) - start
            if unfinished_bytes > LONGEST_RECORD:
                break  # the reader refuses a line this long
    except EOFError:
        result.cut_off = True
    except DAMAGE as error:
        result.damage = str(error) or "invalid compressed data"
    result.tail = b"".join(unfinished)
    return parser.finish()
