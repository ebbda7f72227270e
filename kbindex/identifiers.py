"""The ways that people write an entity's id: a QID, its URI, or the address of its Wikipedia page."""

import re
from urllib.parse import quote, unquote

WIKIDATA_URI, OWN_URI = "http://www.wikidata.org/entity/", "urn:kbindex:entity:"
_ITEM_URI = re.compile(r"https?://www\.wikidata\.org/(?:entity|wiki)/(Q\d+)")
_PAGE_URI = re.compile(r"https?://[^/]*(?:wikipedia\.org/wiki|dbpedia\.org/resource)/(.+)")


def is_item_id(identifier: str) -> bool:
    return identifier[:1] == "Q" and identifier[1:].isdecimal() and identifier.isascii()


def plain_id(identifier: str | int) -> str:
    text = str(identifier).strip()
    return match[1] if (match := _ITEM_URI.fullmatch(text)) else text


def entity_uri(identifier: str) -> str:
    return WIKIDATA_URI + identifier if is_item_id(identifier) else OWN_URI + quote(identifier, safe="")


def as_title(label: str) -> str:
    page = _PAGE_URI.fullmatch(label)
    return (unquote(page[1]) if page else label).replace("_", " ")
