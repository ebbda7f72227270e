"""Tweet corpora: NEEL's pair of files, and candidate files, whose rows bring their own candidates."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import UNSET

from embedstore.corpora.base import Entry, Opened
from embedstore.documents import Document, GivenCandidate, Mention
from kbindex.core.errors import InputError
from kbindex.core.files import plain_name
from kbindex.core.text import read_lines

_NEEL_LINE = re.compile(r"\|(\d+)\|,\|(.*)\|\s*")


def read_neel(opened: Opened) -> Iterator[Entry]:
    """The tweets, with the spans of the `_neel.gs` file beside them if there is one."""
    gold = min(opened.path.parent.glob("*_neel.gs*"), default=None, key=lambda path: not _is_gold_of(path, opened.path))
    spans = _neel_spans(gold) if gold and _is_gold_of(gold, opened.path) else None
    for number, line in enumerate(opened.lines(), 1):
        if tweet := _NEEL_LINE.fullmatch(line):
            yield (
                f"line {number}",
                Document(
                    tweet[2],
                    tweet[1],
                    None if spans is None else sorted(spans.get(tweet[1], []), key=lambda m: m.start),
                ),
            )
        elif line.strip():
            yield f"line {number}", "not of the form |id|,|text|"


def _is_gold_of(gold: Path, tweets: Path) -> bool:
    return plain_name(gold).name == f"{plain_name(tweets).stem}_neel.gs"


def _neel_spans(path: Path) -> dict[str, list[Mention]]:
    spans: dict[str, list[Mention]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                tweet, start, end, entity = line.split()[:4]
                spans.setdefault(tweet, []).append(
                    Mention(int(start), int(end), None if entity[:3] == "NIL" else entity)
                )
            except ValueError:
                raise InputError(f"{path}, line {number}: expected a tweet id, two offsets and an entity.") from None
    return spans


def read_candidate_rows(opened: Opened) -> Iterator[Entry]:
    """A row a document. Since output must match the rows one for one, a malformed row stops the reading."""
    for number, line in enumerate(opened.lines(), 1):
        if line.strip():
            try:
                yield f"line {number}", _candidate_row(line.rstrip("\r\n").split("\t"))
            except ValueError, IndexError:
                raise InputError(
                    f"{opened.path}, line {number}: expected two ids, a mention, its left and right context, "
                    "CANDIDATES, pageid,prior,title cells, GT: and the answer or -1, all separated by tabs."
                ) from None


def _candidate_row(cells: list[str]) -> Document:
    answer_at = cells.index("GT:", 6)
    if cells[5] != "CANDIDATES" or not cells[2].strip():
        raise ValueError
    candidates: dict[str, GivenCandidate] = {}
    for cell in cells[6:answer_at]:
        if cell and cell != "EMPTYCAND":
            identifier, prior, title = cell.split(",", 2)
            if not 0 <= float(prior) < math.inf:
                raise ValueError
            candidates.setdefault(identifier, GivenCandidate(identifier, float(prior), title))
    answer = cells[answer_at + 1].split(",")
    entity = UNSET if int(answer[0]) < 0 and len(answer) == 1 else answer[1]
    left, right = ("" if context == "EMPTYCTXT" else context for context in cells[3:5])
    start = len(left) + bool(left)
    mention = Mention(start, start + len(cells[2]), entity, list(candidates.values()))
    return Document(" ".join(filter(None, (left, cells[2], right))), cells[0], [mention], group=cells[0])
