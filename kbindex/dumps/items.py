"""From one Wikidata entity's JSON to a Record. Typed decoding skips, unparsed, all that a KB does not keep."""

from collections import Counter
from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from kbindex.identifiers import is_item_id
from kbindex.kinds import KIND_OF_CLASS, KIND_OF_DESCRIPTION
from kbindex.languages import wiki_of
from kbindex.options import BuildOptions
from kbindex.records import ANY_LANGUAGE, Fact, Record, Translation, keyed_names

SCHOLARLY_ARTICLE = "Q13442814"
ARTICLES = "scholarly articles"
NAME_PROPERTIES = {
    "P1448": "official_name",
    "P1813": "short_name",
    "P1449": "nickname",
    "P742": "pseudonym",
    "P1549": "demonym",
    "P2002": "twitter",
}
AUTHORITY_PROPERTIES = ("P214", "P227", "P244")  # VIAF, GND, LCNAF
BORN, DIED, INSTANCE_OF, SUBCLASS_OF = "P569", "P570", "P31", "P279"


_CLASSES_START = b'"P31":[{"mainsnak":'
_ARTICLE_VALUE_ENDS = (b'"id":"Q13442814"', b'"numeric-id":13442814')


def is_plainly_an_article(text: bytes, start: int, end: int) -> bool:
    """Spots most lines of scholarly articles, the bulk of a dump, without parsing. Parsing finds the rest.

    Quotes inside JSON strings are escaped, so these patterns can only match structure.
    """
    if text.rfind(b'"sitelinks":{}', max(start, end - 160), end) < 0:
        return False
    at = text.find(_CLASSES_START, start, end)
    value_end = text.find(b"}", at, end) if at > 0 else -1  # the first object to close is the first class
    return (
        value_end > 0
        and text.endswith(_ARTICLE_VALUE_ENDS, at, value_end)
        and text.startswith(b'"rank":"normal"', text.find(b'"rank":', value_end, end))
        and text.startswith(b'{"type":"item"', start)
    )


class Term(Struct, gc=False):
    value: str


class Sitelink(Struct, gc=False):
    title: str


class Value(Struct, gc=False, rename={"number": "numeric-id", "entity_type": "entity-type"}):
    entity_type: str = ""
    number: int = 0
    id: str = ""
    text: str = ""
    language: str = ANY_LANGUAGE
    time: str = ""
    precision: float | None = None
    amount: str = ""
    latitude: float | None = None
    longitude: float | None = None


class DataValue(Struct, gc=False):
    value: Value | str


class Snak(Struct, gc=False):
    datavalue: DataValue | None = None


class Statement(Struct, gc=False):
    mainsnak: Snak
    rank: Literal["preferred", "normal", "deprecated"] = "normal"


class Redirect(Struct, gc=False, rename={"source": "from"}):
    source: str
    to: str


def _entity_decoder(languages: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    def by_language(name: str, value: Any) -> Any:
        fields = [(f"in_{index}", value | None, None) for index in range(len(languages))]
        rename = {field[0]: language for field, language in zip(fields, languages, strict=True)}
        return msgspec.defstruct(name, fields, rename=rename, gc=False)

    empty_map = tuple[()]  # PHP writes an empty map as []
    terms, aliases = by_language("Terms", Term), by_language("Aliases", list[Term])
    fields: list[tuple[str, Any, Any]] = [
        ("id", str, ""),
        ("type", str, ""),
        ("labels", terms | empty_map | None, None),
        ("descriptions", terms | empty_map | None, None),
        ("aliases", aliases | empty_map | None, None),
        ("claims", dict[str, list[Statement]] | empty_map | None, None),
        ("sitelinks", dict[str, Raw] | empty_map | None, None),
        ("modified", str, ""),
        ("entities", dict[str, Raw] | None, None),
        ("redirects", Redirect | None, None),
        ("redirect", str, ""),
        ("entity", str, ""),
        ("missing", str | bool | None, None),
    ]
    return msgspec.json.Decoder(msgspec.defstruct("Entity", fields, gc=False))


class Findings(Struct):
    """What parsing gave besides records."""

    passed_over: Counter[str] = msgspec.field(default_factory=Counter)
    modified: str = ""


class ItemParser:
    def __init__(self, options: BuildOptions) -> None:
        # The first language outranks `mul`, and `mul` outranks the others.
        self.languages = tuple(dict.fromkeys([options.languages[0], ANY_LANGUAGE, *options.languages]))
        self.absent = (None,) * len(self.languages)
        self.translated = options.languages[1:]
        self.wikis = [(lang, wiki_of(lang)) for lang in self.languages if lang != ANY_LANGUAGE]
        self.all_items = options.all_items
        self.kept = frozenset([*AUTHORITY_PROPERTIES, *options.keep_properties])
        self.special = self.kept | {*NAME_PROPERTIES, BORN, DIED}
        self.decode = _entity_decoder(self.languages).decode
        self.decode_sitelink = msgspec.json.Decoder(Sitelink).decode

    def parse(self, json: memoryview | Raw, findings: Findings, asked_as: str = "") -> list[Record]:
        """The records of an entity or an API answer. Malformed input raises ValueError or a msgspec error."""
        entity = self.decode(json)
        if entity.type == "item" and entity.id:
            if entity.modified > findings.modified:
                findings.modified = entity.modified
            record = self._item(entity)
            if record is None:
                findings.passed_over[ARTICLES] += 1
                return []
            former = entity.redirects.source if entity.redirects else asked_as
            if former != record.id and is_item_id(former):
                return [record, Record(former, "redirect", same_as=record.id)]
            return [record]
        if entity.entities is not None:
            return [record for key, raw in entity.entities.items() for record in self.parse(raw, findings, key)]
        if entity.redirect and (entity.entity or entity.id):
            return [Record(entity.entity or entity.id, "redirect", same_as=entity.redirect)]
        if entity.missing is not None:
            return [Record(entity.id, "deleted")] if entity.id else []
        if entity.type and entity.id:
            plural = {"property": "properties", "lexeme": "lexemes"}.get(entity.type, "other entities")
            findings.passed_over[plural] += 1
            return []
        raise ValueError("not a Wikidata entity, which has an id and a type")

    def _item(self, entity: Any) -> Record | None:
        claims: dict[str, list[Statement]] = entity.claims or {}
        classes = _texts(claims[INSTANCE_OF]) if INSTANCE_OF in claims else []
        if SCHOLARLY_ARTICLE in classes and not self.all_items:
            return None
        record = Record(entity.id, classes=classes)
        names: dict[tuple[str, str], str] = {}
        self._add_terms(entity, record, names)
        if entity.sitelinks:
            self._add_titles(entity.sitelinks, record, names)
        if claims:
            _add_links(claims, record)
            if SUBCLASS_OF in claims:
                record.parents = _texts(claims[SUBCLASS_OF])
            if special := self.special.intersection(claims):
                for name in sorted(special):
                    self._add_literals(name, claims[name], record, names)
        record.names = keyed_names(names)
        if not classes:
            record.kind = KIND_OF_DESCRIPTION.get(record.description or "", "entity")
        for class_id in classes:
            if class_id in KIND_OF_CLASS and record.kind in ("entity", "internal"):
                record.kind = KIND_OF_CLASS[class_id]
        return record

    def _add_terms(self, entity: Any, record: Record, names: dict[tuple[str, str], str]) -> None:
        absent = self.absent
        labels = _values(entity.labels) if entity.labels else absent
        descriptions = _values(entity.descriptions) if entity.descriptions else absent
        aliases = _values(entity.aliases) if entity.aliases else absent
        for at, lang in enumerate(self.languages):
            label, description, others = labels[at], descriptions[at], aliases[at]
            if not (label or description or others):
                continue
            if label:
                names[label.value, lang] = "label"
                if record.label is None:
                    record.label = label.value
            if description and record.description is None:
                record.description, record.description_lang = description.value, lang
            if others:
                for alias in others:
                    names.setdefault((alias.value, lang), "alias")
            if lang in self.translated and (label or description):
                record.translations.append(Translation(lang, label and label.value, description and description.value))

    def _add_titles(self, sitelinks: dict[str, Raw], record: Record, names: dict[tuple[str, str], str]) -> None:
        record.sitelinks = len(sitelinks)
        for lang, wiki in self.wikis:
            if wiki in sitelinks:
                title = self.decode_sitelink(sitelinks[wiki]).title
                names.setdefault((title, lang), "wikipedia_title")
                if record.wikipedia is None:
                    record.wikipedia = title
                if record.label is None:
                    record.label = title.rsplit(" (", 1)[0] if title.endswith(")") else title
                    names.setdefault((record.label, lang), "wikipedia_title")

    def _add_literals(
        self, name: str, statements: list[Statement], record: Record, names: dict[tuple[str, str], str]
    ) -> None:
        if name in self.kept:
            for text in _texts(statements):
                record.facts.append(Fact(name, text))
        if name == BORN:
            record.born = _year(statements)
        elif name == DIED:
            record.died = _year(statements)
        elif source := NAME_PROPERTIES.get(name):
            for value in _current(statements):
                text, lang = (value, ANY_LANGUAGE) if isinstance(value, str) else (value.text, value.language)
                if lang in self.languages:
                    names.setdefault((text, lang), source)
                    if source == "twitter":
                        names.setdefault(("@" + text, lang), source)


item_parser = cache(ItemParser)
_values = msgspec.structs.astuple


def _add_links(claims: dict[str, list[Statement]], record: Record) -> None:
    properties, items = record.claim_properties, record.claim_items
    for name, statements in claims.items():
        for statement in statements:
            datavalue = statement.mainsnak.datavalue
            if datavalue is None:
                continue
            value = datavalue.value
            if type(value) is not Value or value.entity_type != "item":
                break  # all of a property's values have one type
            if statement.rank != "deprecated":
                properties.append(_property_number(name))
                items.append(value.number or _number(value.id))


def _number(identifier: str) -> int:
    if not (identifier[1:].isdecimal() and len(identifier) <= 12):
        raise ValueError(f"{identifier[:20]!r} is not an id")
    return int(identifier[1:])


_property_number = cache(_number)


def _current(statements: list[Statement]) -> list[Value | str]:
    return [found.value for each in statements if (found := each.mainsnak.datavalue) and each.rank != "deprecated"]


def _texts(statements: list[Statement]) -> list[str]:
    return [value if isinstance(value, str) else value.id or _as_text(value) for value in _current(statements)]


def _as_text(value: Value) -> str:
    if value.number:
        return f"{value.entity_type[:1].upper() if value.entity_type != 'item' else 'Q'}{value.number}"
    if value.latitude is not None:
        return f"{value.latitude},{value.longitude}"
    return value.text or value.time or value.amount


def _year(statements: list[Statement]) -> int | None:
    for value in _current([s for s in statements if s.rank == "preferred"] or statements):
        # Below precision 9 a date names a decade or a century, not a year.
        if isinstance(value, Value) and value.time and (value.precision or 9) >= 9:
            year = int(value.time[: value.time.index("-", 1)])
            return year if abs(year) < 10**9 else None
    return None
