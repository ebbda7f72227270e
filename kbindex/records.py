"""The one shape that every source's entities take on their way into the tables."""

from typing import Literal

from msgspec import Struct

from kbindex.names import name_key, without_accents

WIKIDATA = "wikidata"
ANY_LANGUAGE = "mul"

type Kind = Literal["entity", "left_out", "disambiguation", "name", "internal", "redirect", "deleted"]
PRESENT_KINDS = ("entity", "disambiguation", "name", "internal")

# From the most telling to the least. The first two are all that the exact rule sees.
NAME_SOURCES = (
    "label",
    "alias",
    "wikipedia_title",
    "official_name",
    "short_name",
    "nickname",
    "pseudonym",
    "demonym",
    "twitter",
)


class Name(Struct, gc=False, omit_defaults=True):
    name: str
    key: str
    lang: str
    source: str
    plain: str | None = None


class Translation(Struct, gc=False):
    lang: str
    label: str | None
    description: str | None


class Fact(Struct, gc=False):
    property: str
    value: str


class Record(Struct, gc=False, omit_defaults=True):
    """An entity with its names. `piece` and `position` say where it stood, and give it its row."""

    id: str
    kind: Kind = "entity"
    label: str | None = None
    description: str | None = None
    description_lang: str | None = None
    wikipedia: str | None = None
    sitelinks: int = 0
    popularity: float | None = None
    names: list[Name] = []
    classes: list[str] = []
    parents: list[str] = []
    claim_properties: list[int] = []
    claim_items: list[int] = []
    links: list[str] = []
    born: int | None = None
    died: int | None = None
    facts: list[Fact] = []
    translations: list[Translation] = []
    same_as: str | None = None
    source: str = WIKIDATA
    piece: int = 0
    position: int = 0


def keyed_names(sources: dict[tuple[str, str], str]) -> list[Name]:
    """Names from a map of (name, language) to the name's source. Blank ones are dropped."""
    names = []
    for (name, lang), source in sources.items():
        if key := name_key(name):
            plain = None if key.isascii() else without_accents(key)
            names.append(Name(name, key, lang, source, None if plain == key else plain))
    return names


def rekeyed(record: Record) -> Record:
    """A record whose names were keyed by an earlier format."""
    record.names = keyed_names({(name.name, name.lang): name.source for name in record.names})
    return record
