"""Plain text: a document per block, per line or per file."""

from collections.abc import Iterable, Iterator
from itertools import chain

from embedstore.corpora.base import Entry, Opened
from embedstore.documents import Document

LONGEST_BLOCK = 1_000_000


def read_text(opened: Opened) -> Iterator[Entry]:
    lines = opened.lines()
    if opened.options.split == "line":
        yield from ((f"line {n}", Document(line.rstrip("\r\n"))) for n, line in enumerate(lines, 1) if line.strip())
        return
    head: list[str] = []
    if opened.options.split == "file":
        size = 0
        while size <= LONGEST_BLOCK and (line := next(lines, "")):
            head.append(line)
            size += len(line)
        if not (following := next(lines, "")):
            yield "line 1", Document("".join(head), opened.path.name)
            return
        head.append(following)  # a file this long is a collection
    yield from _blocks(chain(head, lines))


def _blocks(lines: Iterable[str]) -> Iterator[Entry]:
    block: list[str] = []
    size = 0
    for number, line in enumerate(chain(lines, [""]), 1):
        if block and (not line.strip() or size + len(line) > LONGEST_BLOCK):
            yield f"line {number - len(block)}", Document("".join(block).rstrip("\r\n"))
            block, size = [], 0
        if line.strip():
            block.append(line)
            size += len(line)
