"""Matching for the Reconciliation API 0.2: queries, types, properties and data extension."""

from itertools import islice
from typing import Annotated, Any

from msgspec import Meta, Struct

from entitylink.matching.name_matcher import Matcher
from entitylink.matching.values import (
    AUTHORITIES,
    YEARS,
    Wanted,
    compare,
    is_held,
    may_be_named,
    values_of,
    wanted_values,
)
from kbindex.entity import Entity
from kbindex.kb import KnowledgeBase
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


def _wanted(query: Query) -> Wanted:
    given = (
        (each.pid, value) for each in query.properties for value in (each.v if isinstance(each.v, list) else [each.v])
    )
    texts = (
        (name, value.id if isinstance(value, Reference) else str(value).removesuffix(".0")) for name, value in given
    )
    return life_years(query.query or "") | wanted_values(texts)


def reconcile(kb: KnowledgeBase, queries: dict[str, Query]) -> dict[str, Any]:
    return {key: {"result": _results(kb, query)} for key, query in queries.items()}


def _by_likeness(kb: KnowledgeBase, name: str, classes: list[str], wanted: Wanted, limit: int) -> list[dict[str, Any]]:
    """What `match` makes of a cell that is no name of the KB's. Only an address is an automatic match."""
    is_checked = all(is_held(kb.snapshot, each) for each in wanted)
    found = Matcher.open(kb, classes=classes, limit=limit).match_one(name, wanted)
    return [
        {"id": each.id, "name": each.label, "description": each.description or ""}
        | {"type": [named(kb, of) for of in kb.entity(each.id).classes], "score": round(100 * each.confidence, 1)}
        | {"match": each.id == found.entity and is_checked and "://" in name}
        for each in found.candidates
    ]


def _results(kb: KnowledgeBase, query: Query) -> list[dict[str, Any]]:
    snapshot, name, wanted, limit = kb.snapshot, query.query or "", _wanted(query), int(query.limit or 10)
    classes = list(filter(snapshot.has_class, distinct(query.type or ())))
    if query.type and not classes:  # a type that nothing has fails only its own query
        return []
    lookup = kb.lookup(name, limit=1, classes=classes)
    alone = lookup.candidates[0].id if lookup.status == "unambiguous" and lookup.candidates else None
    hits = {
        number: Hit(number, BEARER, "id")
        for authority in AUTHORITIES
        for number in snapshot.holders(authority, wanted.get(authority, ()))
        if compare(kb.snapshot, number, {authority: wanted[authority]})[0]
    }
    scored = islice(snapshot.namesakes(name, classes, wanted), max(limit, _LEAST_SCORED))
    bearers = {hit.number: hit for hit in scored}
    strangers = {kb.snapshot.card(n).id for n in hits.keys() - bearers.keys() if not may_be_named(snapshot, n, name)}
    hits |= bearers
    if name and not hits:
        return _by_likeness(kb, name, classes, wanted, limit)
    results = [_judge(kb, hit, rank, wanted, alone) for rank, hit in enumerate(hits.values())]
    # A match is safe only if no other namesake of the same years, however obscure, would be one.
    years = {name: wanted[name] for name in YEARS if name in wanted}
    for hit in snapshot.namesakes(name, classes, years, least=1):
        if sum(result["match"] for result in results) > 1 or hit.matched_by == "spelling":
            break
        if hit.number not in hits and (result := _judge(kb, hit, len(hits), wanted, alone))["match"]:
            results.append(result)
    matches = [result["id"] for result in results if result["match"]]
    is_safe = len(matches) == 1 and matches[0] not in strangers and all(is_held(snapshot, name) for name in wanted)
    for result in results:
        result["match"] = result["match"] and is_safe
        result["score"] = 100 if result["match"] else result["score"]
    best = sorted(results, key=lambda result: -result["score"])[:limit]
    return [result | {"type": [named(kb, name) for name in result["type"]]} for result in best]


def _judge(kb: KnowledgeBase, hit: Hit, rank: int, wanted: Wanted, alone: str | None) -> dict[str, Any]:
    """It may be a match if nothing contradicts it, and its name, an authority id or its life years single it out."""
    candidate = kb.snapshot.candidate(hit.number, hit.matched_by)
    agreeing, clashing = compare(kb.snapshot, hit.number, wanted)
    singled_out = candidate.id == alone or not agreeing.isdisjoint(AUTHORITIES)
    singled_out |= hit.matched_by != "spelling" and not agreeing.isdisjoint(YEARS)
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
        if name in YEARS:
            return [{"int": int(value)} for value in values]
        is_entity = entity and (name == "P31" or (name in entity.statements and name not in entity.properties))
        return [named(kb, value) if is_entity else {"str": value} for value in values]

    return {
        "meta": [{"id": name, "name": PROPERTY_NAMES.get(name, name)} for name in names],
        "rows": {
            identifier: {name: cells(entities.get(identifier), name) for name in names} for identifier in request.ids
        },
    }
