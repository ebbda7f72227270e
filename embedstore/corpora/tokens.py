"""Corpora of a token a line: AIDA TSV and CoNLL IOB. Tokens are joined by spaces, sentences by line breaks."""

from collections.abc import Callable, Iterator
from itertools import chain

from msgspec import UNSET, UnsetType

from embedstore.corpora.base import Entry, Opened
from embedstore.corpora.plain import LONGEST_BLOCK
from embedstore.documents import Document, Mention

# A line's token; its tag's prefix (O, B, I, E, S); its type; and its entity.
Token = tuple[str, str, str, str | UnsetType | None]


def _aida_token(line: str) -> Token:
    token, *fields = line.rstrip("\r\n").split("\t")
    if not any(fields):
        return token, "O", "", UNSET
    if fields[0] not in ("B", "I") or len(fields) < 3:
        raise ValueError("a marked token needs B or I, its mention and its entity")
    return token, fields[0], "", fields[3] if len(fields) > 3 and fields[3] else None


def _conll_token(line: str) -> Token:
    token, *fields = line.split()
    prefix, _, kind = fields[-1].partition("-") if fields else ("", "", "")
    if prefix not in ("O", "B", "I", "E", "S", "L", "U"):
        raise ValueError("the last column is not a tag such as O, B-PER or I-PER")
    return token, {"L": "E", "U": "S"}.get(prefix, prefix), kind, UNSET


def _read(opened: Opened, parse: Callable[[str], Token]) -> Iterator[Entry]:
    parts: list[str] = []
    mentions: list[Mention] = []
    identifier, problem, open_kind, first_line, size, separator = None, "", None, 1, 0, ""
    for number, line in enumerate(chain(opened.lines(), ["-DOCSTART-"]), 1):
        starts_document = line.startswith("-DOCSTART-")
        if starts_document or (not line.strip() and size > LONGEST_BLOCK):
            if parts or problem:
                yield f"line {first_line}", problem or Document("".join(parts), identifier, mentions)
            parts, mentions, problem, first_line, size, separator = [], [], "", number, 0, ""
            identifier = line.partition("(")[2].rpartition(")")[0] or None
        if starts_document or not line.strip():
            open_kind, separator = None, "\n" if parts else ""
            continue
        try:
            token, prefix, kind, entity = parse(line)
        except ValueError as error:
            problem, first_line = problem or str(error), first_line if problem else number
            continue
        parts += separator, token
        size += len(separator) + len(token)
        if prefix in ("I", "E") and kind == open_kind:
            mentions[-1].end = size
        elif prefix != "O":
            mentions.append(Mention(size - len(token), size, entity))
        open_kind, separator = kind if prefix in ("B", "I") else None, " "


def read_aida(opened: Opened) -> Iterator[Entry]:
    return _read(opened, _aida_token)


def read_conll(opened: Opened) -> Iterator[Entry]:
    return _read(opened, _conll_token)
