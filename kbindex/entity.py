"""All that a KB holds on one entity."""

from typing import Any

from msgspec import Struct

from kbindex.core.errors import InputError
from kbindex.identifiers import is_item_id
from kbindex.languages import wiki_of
from kbindex.records import ANY_LANGUAGE, Record


class EntityName(Struct):
    name: str
    lang: str
    source: str


class Entity(Struct):
    id: str
    kind: str
    label: str | None
    description: str | None
    source: str
    same_as: str | None
    wikipedia: str | None
    sitelinks: int
    popularity: float
    born: int | None
    died: int | None
    names: list[EntityName]
    descriptions: dict[str, str]
    classes: list[str]
    statements: dict[str, list[str]]
    links: list[str]
    properties: dict[str, list[str]]

    @classmethod
    def from_record(cls, record: Record) -> Entity:
        statements: dict[str, list[str]] = {}
        for number, item in zip(record.claim_properties, record.claim_items, strict=True):
            statements.setdefault(f"P{number}", []).append(f"Q{item}")
        properties: dict[str, list[str]] = {}
        for fact in record.facts:
            properties.setdefault(fact.property, []).append(fact.value)
        descriptions = {record.description_lang or ANY_LANGUAGE: record.description}
        descriptions |= {translation.lang: translation.description for translation in record.translations}
        return cls(
            record.id,
            record.kind,
            record.label,
            record.description,
            record.source,
            record.same_as,
            record.wikipedia,
            record.sitelinks,
            record.popularity or 0,
            record.born,
            record.died,
            [EntityName(name.name, name.lang, name.source) for name in record.names],
            {lang: text for lang, text in descriptions.items() if text},
            record.classes,
            statements,
            record.links,
            properties,
        )

    def to_wikidata_item(self) -> Any:
        """A qwikidata WikidataItem with the terms and item-valued statements that the KB kept."""
        from qwikidata.entity import WikidataItem

        identifier = self.same_as or self.id
        if not is_item_id(identifier):
            raise InputError(f"{self.id} is not a Wikidata item. Use its fields, or give it a same_as.")
        aliases: dict[str, list[dict[str, str]]] = {}
        for name in self.names:
            if name.source == "alias":
                aliases.setdefault(name.lang, []).append(_term(name.lang, name.name))
        labels = {name.lang: _term(name.lang, name.name) for name in self.names if name.source == "label"}
        if ANY_LANGUAGE in labels:  # qwikidata knows nothing of `mul`, and asks for English by default
            labels.setdefault("en", labels[ANY_LANGUAGE])
        title_langs = [name.lang for name in self.names if name.name == self.wikipedia and name.lang != ANY_LANGUAGE]
        wiki = wiki_of("en" if "en" in title_langs or not title_langs else title_langs[0])
        return WikidataItem(
            {
                "type": "item",
                "id": identifier,
                "labels": labels,
                "aliases": aliases,
                "descriptions": {lang: _term(lang, text) for lang, text in self.descriptions.items()},
                "sitelinks": {wiki: {"site": wiki, "title": self.wikipedia, "badges": []}} if self.wikipedia else {},
                "claims": {
                    name: [_statement(identifier, name, item) for item in items]
                    for name, items in self.statements.items()
                },
            }
        )


def _term(lang: str, value: str) -> dict[str, str]:
    return {"language": lang, "value": value}


def _statement(subject: str, name: str, item: str) -> dict[str, Any]:
    value = {"type": "wikibase-entityid", "value": {"entity-type": "item", "numeric-id": int(item[1:]), "id": item}}
    snak = {"snaktype": "value", "property": name, "datatype": "wikibase-item", "datavalue": value}
    return {"id": f"{subject}${name}-{item}", "type": "statement", "rank": "normal", "mainsnak": snak}
