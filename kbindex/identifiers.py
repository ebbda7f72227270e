"""From the ways that labelled data names an entity (an id, a Wikipedia title, a URI) to the KB's id."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from kbindex.kb import KnowledgeBase
from kbindex.own_tables import plain_id
from kbindex.storage.database import quoted_list

_PAGE_URI = re.compile(r"https?://[^/]*(?:wikipedia\.org/wiki|dbpedia\.org/resource)/(.+)")


def as_title(label: str) -> str:
    page = _PAGE_URI.fullmatch(label)
    return (unquote(page[1]) if page else label).replace("_", " ")


def resolve_labels(kb: KnowledgeBase, labels: Iterable[str]) -> dict[str, str]:
    """The labels that stand for an entity of the KB, each with that entity's id."""
    distinct = set(labels)
    found = {label: entity.id for label in distinct if (entity := kb.by_id(plain_id(label)))}
    titles = {label: as_title(label) for label in distinct - found.keys()}
    wanted = f"SELECT unnest({quoted_list(titles.values())})"
    by_title = dict(
        kb.snapshot.select(f"SELECT wikipedia, id FROM entities WHERE wikipedia IN ({wanted}) ORDER BY id DESC")
    )
    return found | {label: by_title[title] for label, title in titles.items() if title in by_title}
