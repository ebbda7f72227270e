"""Deriving a layer's catalogue from its tables: a slice at a time, and with every long array in a file."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from kbindex.catalogue import codes
from kbindex.catalogue.layer import (
    DIFFERENT_FROM,
    FAME_STEP,
    KINDS,
    NEWCOMER,
    POPULARITY_SHIFT,
    PRIORITY_SHIFT,
    SUMMARY_FILE,
    Layer,
    Summary,
)
from kbindex.catalogue.names_writer import write_names
from kbindex.core.arrays import (
    Array,
    ArrayFolder,
    chunks,
    column,
    is_first,
    list_column,
    looked_up,
    runs,
    text_blocks,
)
from kbindex.core.publish import scratch_folder
from kbindex.records import WIKIDATA, Fact
from kbindex.storage.database import Connection, attach, code_sql, quoted, quoted_list
from kbindex.storage.generations import Generation
from kbindex.storage.index import FIELD_SEPARATOR, ID_PREFIX
from kbindex.storage.layer import popularity_sql
from kbindex.storage.streaming import batches_of, in_slices

_decode_facts = msgspec.json.Decoder(list[Fact]).decode


def link_code_sql(identifier: str) -> str:
    is_item = f"regexp_full_match({identifier}, '{codes.ITEM_ID.pattern}')"
    return f"if({is_item}, substr({identifier}, 2)::UBIGINT, {code_sql(identifier, ID_PREFIX)})"


_DETAILS = ("description_lang", "sitelinks", "born", "died", "to_json(parents)", "to_json(links)", "facts", "wikipedia")
_COLUMNS = f"""
    number, coalesce(list_position({quoted_list(KINDS)}, kind) - 1, {len(KINDS)})::UTINYINT AS kind,
    coalesce({link_code_sql("id")}, 0) AS code,
    if(same_as IS NULL, 0, {link_code_sql("same_as")})::UBIGINT AS twin,
    coalesce(priority, 0)::SMALLINT AS priority, coalesce(least(greatest(popularity, 0), 1e38), 0)::FLOAT AS popularity,
    coalesce(source != '{WIKIDATA}' AND popularity = 0, false)::UTINYINT AS is_unrated,
    claim_properties, claim_items, [{link_code_sql("link")} FOR link IN links] AS links,
    [{link_code_sql("class")} FOR class IN classes] AS classes,
    concat({f", {quoted(FIELD_SEPARATOR)}, ".join(_DETAILS)}) AS details
"""


def write_catalogue(connection: Connection, generation: Generation, layer: str, main: Layer | None, to: Path) -> None:
    """`main` is the catalogue below this one, if there is one."""
    with scratch_folder(to) as scratch:
        writer = _Writer(connection, generation, layer, main, ArrayFolder(to), ArrayFolder(scratch))
        writer.write_entities()
        writer.write_shadowed()
        writer.write_inlinks()
        writer.write_standings()
        writer.write_hierarchy()
        writer.write_ranks()
        write_names(connection, generation, layer, ArrayFolder(to), ArrayFolder(scratch).mapped("kind"))
        writer.write_summary()


def _unsigned(largest: int | None, least: str = "u4") -> np.dtype[Any]:
    return np.promote_types(np.min_scalar_type(largest or 0), least)


def _distinct(values: Array) -> Array:
    return np.asarray((ordered := np.sort(values))[is_first(ordered)])


class _Writer:
    def __init__(
        self,
        connection: Connection,
        generation: Generation,
        layer: str,
        main: Layer | None,
        arrays: ArrayFolder,
        scratch: ArrayFolder,
    ) -> None:
        self._connection, self._generation, self._main = connection, generation, main
        self._arrays, self._scratch, self._tables = arrays, scratch, attach(connection, generation, layer)
        self._numbers = range(generation.first_number(layer), generation.manifest.layers[layer])
        self._kinds: Counter[str] = Counter()

    def write_entities(self) -> None:
        ((links, own_links, item, name),) = self._connection.execute(f"""
            SELECT coalesce(sum(len(claim_items)), 0), coalesce(sum(len(links)), 0), max(list_max(claim_items)),
                   max(list_max(claim_properties))
            FROM {self._tables}.entities
        """).fetchall()
        types = _unsigned(links + own_links), _unsigned(2**63 if own_links else item), _unsigned(name, "u2")
        slices = in_slices(self._connection, "Indexing links", self._numbers, partial(self._slice, *types))
        for sizes, targets, properties, classes, details, facts, columns in slices:
            self._arrays.append_lists("links", sizes, targets)
            self._arrays.append_lists("classes", *classes)
            self._arrays.append_texts("details", details)
            self._arrays.append(properties=properties, facts=facts)
            self._scratch.append(linked=targets[properties != DIFFERENT_FROM], used=_distinct(classes[1]), **columns)
            self._kinds.update(dict(zip(KINDS, np.bincount(columns["kind"]).tolist(), strict=False)))
        self._arrays.sorted("facts")

    def _slice(self, size_type: Any, link_type: Any, property_type: Any, cursor: Connection, numbers: range) -> Any:
        rows = f"(FROM {self._tables}.entities WHERE number >= {numbers.start} AND number < {numbers.stop})"
        batch = next(batches_of(cursor, f"SELECT {_COLUMNS} FROM {rows}"), None)
        if batch is None or not np.array_equal(column(batch, "number"), np.arange(numbers.start, numbers.stop)):
            # A repeated id leaves a gap.
            every = f"range({numbers.start}, {numbers.stop}) AS every(number)"
            batch = next(
                batches_of(cursor, f"SELECT {_COLUMNS} FROM {every} LEFT JOIN {rows} USING (number) ORDER BY 1")
            )
        (claims, targets), (own_sizes, own) = list_column(batch, "claim_items"), list_column(batch, "links")
        after_claims = np.repeat(np.cumsum(claims), own_sizes)
        class_sizes, classes = list_column(batch, "classes")
        columns = {
            name: column(batch, name) for name in ("kind", "code", "twin", "priority", "popularity", "is_unrated")
        }
        return (
            (claims + own_sizes).astype(size_type),
            np.insert(targets.astype(link_type), after_claims, own),
            np.insert(list_column(batch, "claim_properties")[1].astype(property_type), after_claims, 0),
            (class_sizes.astype(np.uint32), classes),
            text_blocks(batch["details"]),
            _facts(cursor, rows),
            columns | {"claims": claims},
        )

    def write_shadowed(self) -> None:
        numbers = [number for (number,) in self._connection.execute(f"FROM {self._tables}.shadowed").fetchall()]
        names = []
        if self._main:
            names = [at for number in numbers for at in self._main.names_of(number)]
            self._kinds.subtract(self._main.index.fields(number)[6] or "entity" for number in numbers)
        self._arrays.append(
            shadowed=np.array(sorted(numbers), np.uint32), shadowed_names=np.array(sorted(names), np.int64)
        )

    def write_inlinks(self) -> None:
        linked = self._scratch.sorted("linked")
        if not self._main:
            for targets, counts in runs(linked):
                self._arrays.append(targets=targets.astype(np.uint64), inlinks=counts.astype(np.int32))
            return
        lost = self._main.linked(self._arrays.mapped("shadowed").astype(np.int64))
        targets, places = np.unique(np.concatenate([linked, lost]), return_inverse=True)
        gains = np.bincount(places, np.repeat([1, -1], [len(linked), len(lost)]))
        self._arrays.append(targets=targets, inlinks=gains.astype(np.int32))

    def write_standings(self) -> None:
        tables = [(self._arrays.mapped("targets"), self._arrays.mapped("inlinks"))]
        tables += [(self._main.targets, self._main.inlinks)] if self._main else []
        has_wikidata = any(source.name == WIKIDATA for source in self._generation.manifest.sources)
        columns, counts = self._scratch.all(), np.zeros(NEWCOMER + 1, np.int64)
        for part in chunks(len(self._numbers)):
            own, twins = (sum(looked_up(columns[of][part], *table) for table in tables) for of in ("code", "twin"))
            bears, popularity = columns["kind"][part] == KINDS.index("entity"), columns["popularity"][part]
            fame = (popularity + np.where(own, own, twins) + columns["claims"][part] / 10).astype(np.float32)
            steps = np.minimum(NEWCOMER - 1, np.rint(np.log1p(fame) / FAME_STEP))
            fames = (np.where(columns["is_unrated"][part] & has_wikidata, NEWCOMER, steps) * bears).astype(np.uint8)
            # The bits of floats that are not negative sort as the floats do.
            standings = (columns["priority"][part].astype(np.int64) + (3 << 15)).astype(np.uint64) << PRIORITY_SHIFT
            standings |= popularity.view(np.uint32).astype(np.uint64) << POPULARITY_SHIFT | fame.view(np.uint32) >> 15
            self._arrays.append(fames=fames, standings=standings * bears)
            counts += np.bincount(fames, minlength=len(counts))
        self._arrays.append(fame_counts=counts)

    def write_hierarchy(self) -> None:
        edges = f"SELECT unnest(parents) AS parent, id, number FROM {self._tables}.entities"
        self._write_query(
            f"SELECT {link_code_sql('parent')}, {link_code_sql('id')}, number FROM ({edges}) ORDER BY ALL",
            parents=np.uint64,
            children=np.uint64,
            child_numbers=np.int32,
        )
        self._scratch.append(used=self._arrays.mapped("parents"))
        for used, _ in runs(self._scratch.sorted("used")):
            self._arrays.append(used_classes=used)

    def write_ranks(self) -> None:
        """The popularity table by code, in which an update finds its entities."""
        manifest = self._generation.manifest
        ranks = f"SELECT {link_code_sql('id')} AS code, rank FROM {popularity_sql(self._generation)}"
        is_needed = manifest.popularity and manifest.has_dump and not self._main
        self._write_query(f"{ranks} ORDER BY code, rank DESC" if is_needed else "", ranked=np.uint64, ranks=np.float64)

    def write_summary(self) -> None:
        own = f"SELECT DISTINCT unnest(classes) FROM {self._tables}.entities WHERE source != '{WIKIDATA}' ORDER BY 1"
        names = self._arrays.size("name_entities") - self._arrays.size("shadowed_names")
        summary = Summary(
            dict(self._kinds), names, [name for (name,) in self._connection.execute(own).fetchall()], self._properties()
        )
        (self._arrays.path / SUMMARY_FILE).write_bytes(msgspec.json.encode(summary))

    def _properties(self) -> list[str]:
        query = f"""
            SELECT 'P' || name FROM (SELECT DISTINCT unnest(claim_properties) AS name FROM {self._tables}.entities)
            UNION SELECT unnest(facts ->> '$[*].property') FROM {self._tables}.entities WHERE facts IS NOT NULL
            ORDER BY 1
        """
        return [name for (name,) in self._connection.execute(query).fetchall()]

    def _write_query(self, query: str, **types: Any) -> None:
        self._arrays.append(**{name: np.empty(0, kind) for name, kind in types.items()})
        for batch in batches_of(self._connection, query) if query else ():
            self._arrays.append(**{name: column(batch, at).astype(types[name]) for at, name in enumerate(types)})


def _facts(cursor: Connection, rows: str) -> Array:
    """Each fact's code above its entity's number."""
    titled = cursor.execute(f"SELECT number, wikipedia FROM {rows} WHERE wikipedia IS NOT NULL").fetchall()
    found = [codes.fact_code(codes.TITLE, title) << 32 | number for number, title in titled]
    for number, facts in cursor.execute(f"SELECT number, facts FROM {rows} WHERE facts IS NOT NULL").fetchall():
        found += [codes.fact_code(fact.property, fact.value) << 32 | number for fact in _decode_facts(facts)]
    for name, of in ((codes.BORN, "born"), (codes.DIED, "died")):
        query = f"SELECT {of}, list(number) FROM {rows} WHERE {of} IS NOT NULL GROUP BY ALL"
        for year, numbers in cursor.execute(query).fetchall():
            found += map((codes.fact_code(name, str(year)) << 32).__or__, numbers)
    return np.array(found, np.uint64)
