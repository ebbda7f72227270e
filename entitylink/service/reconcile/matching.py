"""Matching for the Reconciliation API 0.2: queries, types, properties and data extension."""

import re
from itertools import islice
from typing import Annotated, Any

from msgspec import Meta, Struct

from kbindex.entity import Entity
from kbindex.kb import KnowledgeBase
from kbindex.names import name_key
from kbindex.options import distinct
from kbindex.query.suggesting import life_years
from kbindex.results import BEARER, Hit

MOST_QUERIES = 1000
_LEAST_SCORED = 20  # of the namesakes that agree with the most properties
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
    return life_years(query.query or "") | wanted


def _comparable(name: str, value: str) -> str:
    return name_key(value.strip("/ ").rpartition("/")[2].replace(" ", "") if name in _IDENTIFYING else value)


def reconcile(kb: KnowledgeBase, queries: dict[str, Query]) -> dict[str, Any]:
    return {key: {"result": _results(kb, query)} for key, query in queries.items()}


def _results(kb: KnowledgeBase, query: Query) -> list[dict[str, Any]]:
    snapshot, name, wanted, limit = kb.snapshot, query.query or "", _wanted(query), int(query.limit or 10)
    classes = list(filter(snapshot.has_class, distinct(query.type or ())))
    if query.type and not classes:  # a type that nothing has fails only its own query
        return []
    lookup = kb.lookup(name, limit=1, classes=classes)
    alone = lookup.candidates[0].id if lookup.status == "unambiguous" and lookup.candidates else None
    hits = {
        number: Hit(number, BEARER, "id")
        for authority in _IDENTIFYING
        for number in snapshot.holders(authority, wanted.get(authority, ()))
        if _compare(kb, number, {authority: wanted[authority]})[0]
    }
    scored = islice(snapshot.namesakes(name, classes, wanted), max(limit, _LEAST_SCORED))
    hits |= {hit.number: hit for hit in scored}
    results = [_judge(kb, hit, rank, wanted, alone) for rank, hit in enumerate(hits.values())]
    # A match is safe only if no other namesake of the same years, however obscure, would be one.
    years = {name: wanted[name] for name in _YEARS if name in wanted}
    for hit in snapshot.namesakes(name, classes, years, least=1):
        if sum(result["match"] for result in results) > 1 or hit.matched_by == "spelling":
            break
        if hit.number not in hits and (result := _judge(kb, hit, len(hits), wanted, alone))["match"]:
            results.append(result)
    is_safe = sum(result["match"] for result in results) == 1
    for result in results:
        result["match"] = result["match"] and is_safe
        result["score"] = 100 if result["match"] else result["score"]
    best = sorted(results, key=lambda result: -result["score"])[:limit]
    return [result | {"type": [named(kb, name) for name in result["type"]]} for result in best]


def _compare(kb: KnowledgeBase, number: int, wanted: dict[str, set[str]]) -> tuple[set[str], set[str]]:
    """The properties on which an entity agrees, and those on which it clashes."""
    agreeing, clashing = set[str](), set[str]()
    entity = kb.snapshot.entity(number, with_names=False)
    for name, values in wanted.items():
        held = values_of(entity, name)
        labels = [named(kb, value)["name"] for value in held] if name not in PROPERTY_NAMES or name == "P31" else []
        if values & {_comparable(name, value) for value in held + labels}:
            agreeing.add(name)
        elif held:
            clashing.add(name)
    return agreeing, clashing


def _judge(kb: KnowledgeBase, hit: Hit, rank: int, wanted: dict[str, set[str]], alone: str | None) -> dict[str, Any]:
    """It may be a match if nothing contradicts it, and its name, an authority id or its life years single it out."""
    candidate = kb.snapshot.candidate(hit.number, hit.matched_by)
    agreeing, clashing = _compare(kb, hit.number, wanted) if wanted else (set(), set())
    singled_out = candidate.id == alone or not agreeing.isdisjoint(_IDENTIFYING)
    singled_out |= hit.matched_by != "spelling" and not agreeing.isdisjoint(_YEARS)
    guessed = hit.matched_by in ("spelling", "accents", "catalogue_form")
    score = (50 if guessed else 70) + 15 * len(agreeing) - 25 * len(clashing) - min(rank, 20) / 2
    return {
        "id": candidate.id,
        "name": candidate.label,
        "description": candidate.description or "",
        "type": kb.snapshot.card(hit.number).classes,
        "score": min(99, max(0, score)),
        "match": singled_out and not clashing,
    }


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
