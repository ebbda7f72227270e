"""Matching for the Reconciliation API 0.2: queries, types, properties and data extension."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from kbindex.entity import Entity
from kbindex.kb import KnowledgeBase
from kbindex.names import name_key
from kbindex.options import distinct
from kbindex.query.suggesting import life_years
from kbindex.results import Candidate

MOST_QUERIES = 1000
_WEIGHED = 100  # candidates whose properties are compared
PROPERTY_NAMES = {
    "description": "description",
    "wikipedia": "Wikipedia title",
    "P31": "instance of",
    "P569": "year of birth",
    "P570": "year of death",
    "P214": "VIAF ID",
    "P227": "GND ID",
    "P244": "Library of Congress authority ID",
}
_IDENTIFYING = ("P214", "P227", "P244")
_YEARS = ("P569", "P570")
Short = Annotated[str, Meta(max_length=1000)]


class Reference(Struct):
    id: Short


class Property(Struct, forbid_unknown_fields=True):
    pid: Short
    v: Short | float | bool | Reference | Annotated[list[Short | float | bool | Reference], Meta(max_length=100)]


class Query(Struct, forbid_unknown_fields=True):
    query: Short | None = None
    type: Short | Annotated[list[Short], Meta(max_length=20)] | None = None
    limit: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    properties: Annotated[list[Property], Meta(max_length=50)] = []
    type_strict: str | None = None

    def __post_init__(self) -> None:
        if self.query is None and not self.properties:
            raise ValueError("a query needs a name or properties")


class Extension(Struct):
    ids: Annotated[list[Short], Meta(max_length=MOST_QUERIES)]
    properties: Annotated[list[Reference], Meta(max_length=50)]


def named(kb: KnowledgeBase, identifier: str) -> dict[str, str]:
    found = kb.by_id(identifier)
    return {"id": identifier, "name": found.label if found else identifier}


def values_of(entity: Entity, name: str) -> list[str]:
    single = {
        "description": entity.description,
        "wikipedia": entity.wikipedia,
        "P569": entity.born,
        "P570": entity.died,
    }
    if name in single:
        return [] if single[name] is None else [str(single[name])]
    return entity.classes if name == "P31" else entity.properties.get(name) or entity.statements.get(name, [])


def _wanted(query: Query) -> dict[str, set[str]]:
    wanted: dict[str, set[str]] = {}
    for given in query.properties:
        for value in given.v if isinstance(given.v, list) else [given.v]:
            text = value.id if isinstance(value, Reference) else str(value).removesuffix(".0")
            if given.pid in _YEARS and (digits := re.search(r"(?:^-|(?<!\d))\d{3,4}(?!\d)", text)):
                text = str(int(digits[0]))
            if text.strip():
                wanted.setdefault(given.pid, set()).add(_comparable(given.pid, text))
    for name, year in zip(_YEARS, life_years(query.query or ""), strict=True):
        if year:
            wanted.setdefault(name, {str(year)})
    return wanted


def _comparable(name: str, value: str) -> str:
    return name_key(value.strip("/ ").rpartition("/")[2].replace(" ", "") if name in _IDENTIFYING else value)


def reconcile(kb: KnowledgeBase, queries: dict[str, Query]) -> dict[str, Any]:
    wanted = {key: _wanted(query) for key, query in queries.items()}
    authorities = {(name, value) for own in wanted.values() for name in _IDENTIFYING for value in own.get(name, ())}
    holders = kb.snapshot.holders(authorities)
    found: dict[str, tuple[list[Candidate], bool]] = {}
    for key, query in queries.items():
        name, classes = query.query or "", list(filter(kb.snapshot.has_class, distinct(query.type or ())))
        if query.type and not classes:  # a type that nothing has fails only its own query
            found[key] = [], False
            continue
        lookup = kb.lookup(name, limit=_WEIGHED, classes=classes)
        by_authority = [
            kb.by_id(entity) for p, values in wanted[key].items() for v in values for entity in holders.get((p, v), ())
        ]
        candidates = [*filter(None, by_authority), *(lookup.candidates or kb.suggest(name, classes=classes))]
        found[key] = (
            list({c.id: c for c in candidates}.values()),
            lookup.status == "unambiguous" and bool(lookup.candidates),
        )
    entities = kb.snapshot.entities(
        {c.id for key, (own, _) in found.items() if wanted[key] for c in own}, with_names=False
    )
    return {key: {"result": _judge(kb, queries[key], wanted[key], *found[key], entities)} for key in queries}


def _judge(
    kb: KnowledgeBase,
    query: Query,
    wanted: dict[str, set[str]],
    candidates: list[Candidate],
    unambiguous: bool,
    entities: dict[str, Entity],
) -> list[dict[str, Any]]:
    """A match is safe if nothing contradicts it, and its name, an authority id or its life years single it out."""
    results = []
    for rank, candidate in enumerate(candidates):
        agreeing, clashing = set(), set()
        for name, values in wanted.items():
            held = values_of(entities[candidate.id], name)
            labels = [named(kb, value)["name"] for value in held] if name not in PROPERTY_NAMES or name == "P31" else []
            if values & {_comparable(name, value) for value in held + labels}:
                agreeing.add(name)
            elif held:
                clashing.add(name)
        guessed = candidate.matched_by in ("spelling", "accents", "catalogue_form")
        singled_out = (unambiguous and candidate.matched_by != "id") or not agreeing.isdisjoint(_IDENTIFYING)
        singled_out |= candidate.matched_by != "spelling" and not agreeing.isdisjoint(_YEARS)
        number = kb.snapshot.number_of(candidate.id)
        classes = () if number is None else kb.snapshot.card(number).classes
        score = (50 if guessed else 70) + 15 * len(agreeing) - 25 * len(clashing) - min(rank, 20) / 2
        results.append(
            {"id": candidate.id, "name": candidate.label, "description": candidate.description or ""}
            | {
                "type": [named(kb, name) for name in classes],
                "score": min(99, max(0, score)),
                "match": singled_out and not clashing,
            }
        )
    is_safe = sum(bool(result["match"]) for result in results) == 1 and len(results) < _WEIGHED
    for result in results:
        result["match"] = result["match"] and is_safe
        result["score"] = 100 if result["match"] else result["score"]
    return sorted(results, key=lambda result: -result["score"])[: int(query.limit or 10)]  # type: ignore[operator]


def extend(kb: KnowledgeBase, request: Extension) -> dict[str, Any]:
    entities, names = kb.snapshot.entities(request.ids, with_names=False), [wanted.id for wanted in request.properties]

    def cells(entity: Entity | None, name: str) -> list[dict[str, Any]]:
        values = values_of(entity, name) if entity else []
        if name in _YEARS:
            return [{"int": int(value)} for value in values]
        is_entity = entity and (name == "P31" or (name in entity.statements and name not in entity.properties))
        return [named(kb, value) if is_entity else {"str": value} for value in values]

    return {
        "meta": [{"id": name, "name": PROPERTY_NAMES.get(name, name)} for name in names],
        "rows": {
            identifier: {name: cells(entities.get(identifier), name) for name in names} for identifier in request.ids
        },
    }
