"""Mending the tagged spans where their own letters show them to be wrong."""

import re
from collections.abc import Iterable

from embedstore.documents import Span

_STRAY = "-–—/,:⁰¹²³⁴⁵⁶⁷⁸⁹™®©"
_SIGNS = re.compile(r"(?<=[A-Z+])(?:#|\+\+?)(?![\w#+])")
_HYPHENATED_NAME = re.compile(r"[-‐‑][^\W\d_]")
_INITIALS = re.compile(r"(?:[A-Z]\.)+[A-Z]")


def mended(text: str, tagged: Iterable[Span]) -> list[Span]:
    spans: list[Span] = []
    for start, end in tagged:
        name = text[start:end]
        start, end = end - len(name.lstrip(_STRAY + " ")), start + len(name.rstrip(_STRAY + " "))
        if not any(map(str.isalnum, text[start:end])) or _is_prefix(text, start, end):
            continue
        if spans and _INITIALS.fullmatch(text, spans[-1][0], end - (text[end - 1] == ".")):
            start = spans.pop()[0]
        if signs := _SIGNS.match(text, end):
            end = signs.end()
        elif text[end : end + 1] == "." and _INITIALS.fullmatch(text, start, end):
            end += 1
        spans.append((start, end))
    return spans


def _is_prefix(text: str, start: int, end: int) -> bool:
    """As in "anti-American"."""
    return text[start:end].islower() and bool(_HYPHENATED_NAME.match(text, end)) and text[end + 1].isupper()
