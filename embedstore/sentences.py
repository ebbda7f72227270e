"""Sentences, and tidied views of them that remember where each character came from."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from sentencex import get_sentence_boundaries

from embedstore.documents import Span

LONGEST_SENTENCE = 2000
_SPLITTER_CHARS = 20_000
_WRAPPED_LINE = range(50, 121)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
# A word broken across lines. Before a capital the hyphen is the name's own.
_WORD_BREAK = re.compile(r"(?<=[^\W\d])[-\u00ad\u2010¬][ \t]*\r?\n[ \t]*(?=[^\W\d])|\u00ad")
HTML_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")


def sentence_spans(text: str, mentions: Sequence[Span] = ()) -> list[Span]:
    """The sentences, trimmed. None splits a mention, and only a mention makes one over LONGEST_SENTENCE."""
    cuts = [0]
    for paragraph_end in _paragraph_ends(text):
        for end in _cuts(text, cuts[-1], paragraph_end, _SPLITTER_CHARS):
            start = cuts[-1]
            flat = text[start:end].replace("\n", " ").replace("\r", " ")
            ends = {start + found["end_index"] for found in get_sentence_boundaries("en", flat)}
            for sentence_end in sorted({at for at in ends if start < at < end} | {end}):
                cuts += _cuts(text, cuts[-1], sentence_end, LONGEST_SENTENCE)
    crossed = {at for start, end in mentions for at in range(bisect_right(cuts, start), bisect_right(cuts, end - 1))}
    kept = [cut for at, cut in enumerate(cuts) if at not in crossed]
    return list(pairwise(kept))


def _paragraph_ends(text: str) -> Iterator[int]:
    """A line break ends a sentence, unless the lines look like wrapped prose."""
    wrapped = False
    for line in _LINE.finditer(text):
        content, following = line[0].strip(), text[line.end() : line.end() + 40].lstrip(" \t")[:1]
        unfinished = content[-1:].isalpha() or content.endswith((",", "-"))
        broken_word = content.endswith("-") and content[-2:-1].isalpha()
        in_prose = broken_word or (unfinished and (wrapped or len(content) in _WRAPPED_LINE))
        wrapped = bool(content) and (following.islower() or (following.isalnum() and in_prose))
        if line[0] and not wrapped:
            yield line.end()
    yield len(text)


def _cuts(text: str, start: int, end: int, longest: int) -> list[int]:
    """Where to cut a stretch into parts of at most `longest`, after a full stop or else a space."""
    cuts = []
    while end - start > longest:
        window = start + longest // 2, start + longest
        start = text.rfind(". ", *window) + 1 or text.rfind(" ", *window) + 1 or window[1]
        cuts.append(start)
    return [*cuts, end] if end > start else cuts


class View:
    """A sentence as a model should read it, with a way back to the document's offsets."""

    __slots__ = ("origins", "text")

    def __init__(self, document: str, span: Span) -> None:
        raw = document[span[0] : span[1]]
        self.text = raw.strip()
        start = span[1] - len(raw.lstrip())
        self.origins: Sequence[int] = range(start, start + len(self.text))
        self.rewrite(_WORD_BREAK, _mend)

    def rewrite(self, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str]) -> None:
        """Replace each match. What replaces it is taken to come from the match's own characters, in order."""
        parts, origins, done = list[str](), list[int](), 0
        for match in pattern.finditer(self.text):
            new, last = replace(match), len(self.text) - 1
            parts += self.text[done : match.start()], new
            origins += self.origins[done : match.start()]
            origins += [
                self.origins[min(match.start() + at, max(match.start(), match.end() - 1), last)]
                for at in range(len(new))
            ]
            done = match.end()
        if parts:
            self.text, self.origins = "".join(parts) + self.text[done:], origins + list(self.origins[done:])

    def in_view(self, span: Span) -> Span:
        return bisect_right(self.origins, span[0] - 1), bisect_right(self.origins, span[1] - 1)

    def in_document(self, span: Span) -> Span:
        return self.origins[span[0]], self.origins[span[1] - 1] + 1


def _mend(match: re.Match[str]) -> str:
    before, after = match.string[match.start() - 1 : match.start()], match.string[match.end() : match.end() + 1]
    return "-" if match[0][0] != "\u00ad" and after.isupper() and not before.isupper() else ""


def unescaped(entity: re.Match[str]) -> str:
    """Its one character, or the text as it is if it stands for none."""
    return letter if len(letter := html.unescape(entity[0])) == 1 else entity[0]


def surface_form(mention: str) -> str:
    """A mention's text as a name: on one line, with broken words mended and HTML entities read."""
    if "&" in mention:
        mention = HTML_ENTITY.sub(unescaped, mention)
    return " ".join((mention if mention.isprintable() else _WORD_BREAK.sub(_mend, mention)).split())


def sentence_around(text: str, span: Span) -> str:
    offset = max(0, span[0] - LONGEST_SENTENCE)
    part, inner = text[offset : span[1] + LONGEST_SENTENCE], (span[0] - offset, span[1] - offset)
    start, end = next(found for found in sentence_spans(part, [inner]) if found[1] > inner[0])
    return " ".join(part[start:end].split())
