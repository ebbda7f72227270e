"""Training text as passages: a few paragraphs of an article, with the links that its editors made."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from embedstore import Corpus
from embedstore.corpora.base import Opened, ReadOptions
from embedstore.corpora.wiki import articles
from entitylink.evidence.priors import page_title, redirect_of
from kbindex.core.files import open_bytes

PASSAGE_CHARS = 700
_STRETCH_CHARS = 9000  # of wikitext. Links thin out further down, since a name is linked once
_UNREAD_TAGS = {"ref", "table", "gallery", "math", "timeline", "imagemap", "pre"}
_OTHER_NAMESPACE = re.compile(r"\s*:?\s*[^\s:]+:\S")
_LEFTOVER_MARKUP = re.compile(r"[{}|<>=\[\]]")
_OPEN, _MIDDLE, _CLOSE = "\ue000", "\ue001", "\ue002"  # private-use characters that mark a link
_MARKED_LINK = re.compile(f"{_OPEN}([^{_OPEN}{_MIDDLE}]*){_MIDDLE}([^{_OPEN}{_CLOSE}]+){_CLOSE}")


class Link(Struct, array_like=True):
    start: int
    end: int
    title: str


class Name(Struct, array_like=True):
    start: int
    end: int
    kind: str


class Passage(Struct):
    """`article` is the title of a wiki's page. `names` are the teacher's."""

    source: str
    article: str
    text: str
    links: list[Link] = []
    names: list[Name] = []


def plain_passages(path: Path, held_out: frozenset[str]) -> Iterator[Passage]:
    """A blank line parts articles, and an article's first line may be its title."""
    for document in Corpus(path):
        lines = document.text.splitlines()
        if lines[0].strip() not in held_out:
            yield from (Passage(path.name, "", text) for text in _joined(lines))


def wiki_passages(path: Path, is_wanted: Callable[[str], bool], stretches: Sequence[int] = (0,)) -> list[Passage]:
    """Some stretches of each article that is wanted by its title, with links led through redirects."""
    redirects, passages = dict[str, str](), list[Passage]()
    with open_bytes(path) as stream:
        for _, title, target, wikitext in articles(Opened(path, stream, ReadOptions())):
            if redirect := redirect_of(target, wikitext):
                redirects[title] = redirect
            elif is_wanted(title) and not _OTHER_NAMESPACE.match(title):
                lines = (line for number in stretches for line in _marked_lines(_stretch(wikitext, number)))
                passages += (_with_links(path.name, title, text) for text in _joined(lines))
    for passage in passages:
        for link in passage.links:
            link.title = redirects.get(link.title, link.title)
    return [passage for passage in passages if passage.links]


def _stretch(wikitext: str, number: int) -> str:
    """Whole lines."""
    start, end = number * _STRETCH_CHARS, (number + 1) * _STRETCH_CHARS
    text = wikitext[start:] if len(wikitext) <= end else wikitext[start:end].rpartition("\n")[0]
    return text.partition("\n")[2] if number else text


def _marked_lines(wikitext: str) -> Iterator[str]:
    import mwparserfromhell
    from mwparserfromhell.nodes import Heading, Tag, Wikilink

    parts = []
    for node in mwparserfromhell.parse(wikitext, skip_style_tags=True).nodes:
        if isinstance(node, Wikilink):
            shown = (node.text or node.title).strip_code().strip()
            if shown and not _OTHER_NAMESPACE.match(str(node.title)):
                parts.append(f"{_OPEN}{page_title(str(node.title))}{_MIDDLE}{shown}{_CLOSE}")
        elif not isinstance(node, Heading) and not (isinstance(node, Tag) and str(node.tag).lower() in _UNREAD_TAGS):
            parts.append(mwparserfromhell.wikicode.Wikicode([node]).strip_code(collapse=False))
    text = html.unescape(re.sub(r"'{2,}", "", "".join(parts)))
    text = re.sub(f"{_CLOSE}([a-z]+)", rf"\1{_CLOSE}", text)  # [[Greek]]s links the whole word
    return (" ".join(line.split()) for line in text.splitlines() if not _LEFTOVER_MARKUP.search(line))


def _joined(lines: Iterable[str]) -> Iterator[str]:
    passage = ""
    for line in filter(None, map(str.strip, lines)):
        passage += "\n" * bool(passage) + line
        if len(passage) >= PASSAGE_CHARS:
            yield passage
            passage = ""
    if len(passage) > 40:
        yield passage


def _with_links(source: str, article: str, marked: str) -> Passage:
    passage, done = Passage(source, article, ""), 0
    for link in _MARKED_LINK.finditer(marked):
        passage.text += marked[done : link.start()] + link[2]
        passage.links.append(Link(len(passage.text) - len(link[2]), len(passage.text), link[1]))
        done = link.end()
    passage.text += marked[done:]
    return passage
