"""Figures on how ambiguous a list of names is, or a whole KB."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from kbindex.query.matching import Matcher
from kbindex.records import ANY_LANGUAGE
from kbindex.results import verdict
from kbindex.storage.generations import Generation
from kbindex.storage.manifest import Manifest

_BINS = {0: "0", 1: "1", 2: "2", 5: "3-5", 10: "6-10", 100: "11-100", 1000: "101-1000", 2**63: "over 1000"}


class NameCount(Struct):
    name: str
    count: int
    markers: int


class Ambiguity(Struct):
    """Totals and shares count each name by its frequency, which is 1 unless one was given."""

    names: int
    total: float
    unambiguous: float
    ambiguous: float
    unknown: float
    share_unambiguous: float
    ambiguous_by_bearers: float
    ambiguous_by_markers_only: float
    histogram: dict[str, float]
    most_ambiguous: list[NameCount]
    rule: str
    languages: list[str]
    provenance: dict[str, Any]

    def rows(self) -> Iterator[tuple[str, str, object]]:
        """Everything as (section, key, value), for a table."""
        yield from (
            ("summary", field, value) for field, value in asdict(self).items() if isinstance(value, int | float)
        )
        yield from (("bearers per name", size, weight) for size, weight in self.histogram.items())
        yield from (("most ambiguous", entry.name, entry.count) for entry in self.most_ambiguous)
        for key, value in {"rule": self.rule, "languages": self.languages, **self.provenance}.items():
            yield "provenance", key, " ".join(value) if isinstance(value, list) else value


def measure(
    matcher: Matcher,
    generation: Generation,
    names: Iterable[str] | Mapping[str, float] | None,
    exact: bool,
    languages: tuple[str, ...],
    top: int,
    memory: int,
) -> Ambiguity:
    manifest = generation.manifest
    weights: dict[tuple[int, int], float] = {}
    if names is None:
        weights, most = _whole_kb(generation, exact, languages, top, memory)
        distinct = int(sum(weights.values()))
    else:
        frequencies: Mapping[str, float] = names if isinstance(names, Mapping) else Counter(names)
        counts = []
        for name, frequency in frequencies.items():
            found = matcher.filtered(name, 1, exact, languages) if exact or languages else matcher.lookup(name, 1)
            weights[found.count, found.markers] = weights.get((found.count, found.markers), 0) + frequency
            if found.status == "ambiguous":
                counts.append(NameCount(name, found.count, found.markers))
        most = heapq.nsmallest(top, counts, key=lambda entry: (-entry.count, -entry.markers, entry.name))
        distinct = len(frequencies)
    statuses = dict.fromkeys(("unambiguous", "ambiguous", "unknown"), 0.0)
    histogram = dict.fromkeys(_BINS.values(), 0.0)
    for (count, markers), weight in weights.items():
        statuses[verdict(count, markers, exact)[0]] += weight
        histogram[next(label for bound, label in _BINS.items() if count <= bound)] += weight
    total, by_bearers = sum(weights.values()), sum(weight for (count, _), weight in weights.items() if count > 1)
    return Ambiguity(
        names=distinct,
        total=total,
        unambiguous=statuses["unambiguous"],
        ambiguous=statuses["ambiguous"],
        unknown=statuses["unknown"],
        share_unambiguous=statuses["unambiguous"] / total if total else 0.0,
        ambiguous_by_bearers=by_bearers,
        ambiguous_by_markers_only=statuses["ambiguous"] - by_bearers,
        histogram=histogram,
        most_ambiguous=most,
        rule="exact" if exact else "default",
        languages=list(languages or manifest.options.languages),
        provenance=_provenance(manifest),
    )


def _provenance(manifest: Manifest) -> dict[str, Any]:
    return {
        "sources": [Path(source.location).name for source in manifest.sources],
        "dump_date": max((source.date for source in manifest.sources if source.date), default=None),
        "partial": any(source.partial for source in manifest.sources),
        "all_items": manifest.options.all_items,
        "include_classes": list(manifest.options.include_classes),
        "exclude_classes": list(manifest.options.exclude_classes),
        "generation": manifest.generation,
    }


def _whole_kb(
    generation: Generation, exact: bool, languages: tuple[str, ...], top: int, memory: int
) -> tuple[dict[tuple[int, int], float], list[NameCount]]:
    from sqlalchemy import Integer, Select, case, column, func, select, table, true

    from kbindex.storage.database import connect, create_views, spill_folder
    from kbindex.storage.schema import entities, names
    from kbindex.storage.streaming import stepping

    others = table("other_kinds", column("number"), column("kind"))
    kind = func.coalesce(others.c.kind, "entity")
    counted = true() if exact else kind.in_(["entity", "left_out"])
    marking = kind.in_(["disambiguation"] if exact else ["disambiguation", "name"])
    pairs = table("distinct_pairs", column("name"), column("counted"), column("marking"))
    steps: dict[str, Select[*tuple[Any, ...]]] = {
        "other_kinds": select(entities.c.number, entities.c.kind).where(entities.c.kind != "entity"),
        "pairs": select((names.c.name if exact else names.c.key).label("name"), names.c.entity)
        .add_columns(case((counted, 1), else_=0).label("counted"), case((marking, 1), else_=0).label("marking"))
        .outerjoin(others, others.c.number == names.c.entity)
        .where(names.c.source.in_(["label", "alias"]) if exact else kind != "internal")
        .where(names.c.lang.in_([ANY_LANGUAGE, *languages]) if languages else true()),
        "distinct_pairs": select("*").select_from(table("pairs")).distinct(),
        "per_name": select(pairs.c.name, func.sum(pairs.c.counted).cast(Integer).label("hits"))
        .add_columns(func.sum(pairs.c.marking).cast(Integer).label("markers"))
        .group_by(pairs.c.name),
    }
    folder = spill_folder(generation)
    with connect(folder, memory) as connection, stepping(connection, folder, "Counting names") as step:
        create_views(connection, generation)
        connection.execute("SET preserve_insertion_order = false")
        for name, query in steps.items():
            step(name, str(query.compile(compile_kwargs={"literal_binds": True})))
        groups = connection.execute(f"""
            SELECT hits, markers, count(*), min(name, {max(1, top)}) FROM per_name
            GROUP BY ALL ORDER BY hits DESC, markers DESC
        """).fetchall()
    most = [
        NameCount(name, hits, markers)
        for hits, markers, _, firsts in groups
        if verdict(hits, markers, exact)[0] == "ambiguous"
        for name in firsts
    ]
    return {(hits, markers): size for hits, markers, size, _ in groups}, most[:top]
