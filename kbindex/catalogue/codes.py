"""The numbers that stand for ids and facts. They hold in every layer and generation."""

import re
from zlib import crc32

from kbindex.names import name_key, without_accents
from kbindex.storage.index import HASH_MASK, ID_PREFIX, key_hash

ITEM_ID = re.compile(r"Q[1-9][0-9]{0,11}")
ITEM_CODES = 10**12
TITLE, BORN, DIED = "wikipedia", "P569", "P570"  # facts that have columns of their own


def id_code(identifier: str) -> int:
    """The index's hash of an id."""
    return key_hash(ID_PREFIX + identifier) & HASH_MASK


def link_code(identifier: str) -> int:
    """An item's number, which takes half the room of a hash, and for any other id its hash."""
    return int(identifier[1:]) if ITEM_ID.fullmatch(identifier) else id_code(identifier)


def value_key(value: str) -> str:
    """The form in which a property's values are compared."""
    return without_accents(name_key(value)).strip(" .,;")


def fact_code(name: str, value: str) -> int:
    """Short, so a few facts share one: whoever has the code may not have the fact."""
    return crc32(f"{name} {value_key(value).replace(' ', '')}".encode("utf-8", "surrogatepass"))
