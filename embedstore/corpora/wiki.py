"""Wikipedia's text: WikiExtractor's output, and MediaWiki's XML dumps."""

import html
import re
from collections.abc import Iterator
from typing import Any

from embedstore.corpora.base import Entry, Opened
from embedstore.corpora.xml import elements
from embedstore.documents import Document
from kbindex.core.errors import require_extra
from kbindex.core.text import MAX_LINE_CHARS

_UNREAD_TAGS = {"ref", "table", "gallery", "math", "timeline", "imagemap"}
_NOT_AN_ARTICLE = re.compile(r"\s*:?\s*[^\s:]+:\S")  # File:, Category: and their names in other languages


def read_wikiextractor(opened: Opened) -> Iterator[Entry]:
    identifier, first, size = None, 0, 0
    lines: list[str] = []
    for number, line in enumerate(opened.lines(), 1):
        if line.startswith("<doc "):
            if first:
                yield f"line {first}", "<doc> is never closed"
            named = re.search(r'\bid="([^"]*)"', line)
            identifier, first, lines, size = named[1] if named else None, number, [], 0
        elif line.strip() == "</doc>" and first:
            text = html.unescape(re.sub(r"(<|&lt;)(a href=[^>]*?|/a)(>|&gt;)", "", "".join(lines)))
            yield (
                f"line {first}",
                Document(text.strip(), identifier) if size <= MAX_LINE_CHARS else "too long a document",
            )
            first = 0
        elif first and (size := size + len(line)) <= MAX_LINE_CHARS:
            lines.append(line)
    if first:
        yield f"line {first}", "<doc> is never closed"


def articles(opened: Opened) -> Iterator[tuple[Any, str, str | None, str]]:
    """Each page of the main namespace: its element, its title, where it redirects to, and its wikitext."""
    for page in elements(opened.stream, opened.path, "page"):
        if page.findtext("{*}ns", "0") == "0":
            redirect = page.find("{*}redirect")
            revisions = page.findall("{*}revision/{*}text")
            target = None if redirect is None else redirect.get("title", "")
            yield page, page.findtext("{*}title", ""), target, (revisions[-1].text if revisions else None) or ""


def read_mediawiki(opened: Opened) -> Iterator[Entry]:
    require_extra("wiki", "A MediaWiki dump")
    for page, title, redirect, wikitext in articles(opened):
        if redirect is None:
            yield f"line {page.sourceline}", Document(f"{title}\n\n{_prose(wikitext)}", page.findtext("{*}id") or title)


def _prose(wikitext: str) -> str:
    import mwparserfromhell
    from mwparserfromhell.nodes import Heading, Tag, Wikilink

    def is_prose(node: Any) -> bool:
        if isinstance(node, Tag):
            return str(node.tag).lower() not in _UNREAD_TAGS
        return not isinstance(node, Heading) and not (
            isinstance(node, Wikilink) and _NOT_AN_ARTICLE.match(str(node.title))
        )

    code = mwparserfromhell.parse(wikitext, skip_style_tags=True)
    code.nodes = [node for node in code.nodes if is_prose(node)]
    return re.sub(r"'{2,}", "", code.strip_code()).strip()
