"""Loading a spool into one layer's DuckDB file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kbindex.kinds import KIND_OF_CLASS
from kbindex.records import WIKIDATA
from kbindex.storage.copies import POPULARITY_FILE
from kbindex.storage.database import (
    SCHEMA_SQL,
    Connection,
    members_sql,
    quoted,
    quoted_list,
    subclasses_sql,
)
from kbindex.storage.generations import Generation
from kbindex.storage.manifest import MAIN
from kbindex.storage.spool import SpoolState
from kbindex.storage.streaming import read_json_sql, showing_progress

_COLUMNS = {
    **dict.fromkeys(["id", "kind", "label", "description", "description_lang", "wikipedia"], "VARCHAR"),
    **dict.fromkeys(["source", "same_as"], "VARCHAR"),
    **dict.fromkeys(["sitelinks", "born", "died", "piece", "position"], "INTEGER"),
    **dict.fromkeys(["classes", "parents", "links"], "VARCHAR[]"),
    **dict.fromkeys(["claim_properties", "claim_items"], "BIGINT[]"),
    **dict.fromkeys(["facts", "translations"], "JSON"),
    "popularity": "DOUBLE",
    "names": "STRUCT(name VARCHAR, key VARCHAR, lang VARCHAR, source VARCHAR, plain VARCHAR)[]",
}


def popularity_sql(generation: Generation) -> str:
    return read_json_sql(generation.folder / POPULARITY_FILE, {"id": "VARCHAR", "rank": "DOUBLE"})


@contextmanager
def new_database(connection: Connection, generation: Generation, layer: str) -> Iterator[None]:
    """Inside the block the layer's empty tables are in the database `draft`."""
    # Trying the compression methods that never win on these columns takes a third of the time of storing them.
    connection.execute(f"""
        ATTACH {quoted(generation.database(layer))} AS draft (STORAGE_VERSION 'v1.5.0');
        SET disabled_compression_methods = 'fsst,dictionary,zstd,alprd,chimp,patas,roaring'
    """)
    with connection.cursor() as cursor:
        cursor.execute(f"USE draft; {SCHEMA_SQL.read_text(encoding='utf-8')}")
    yield
    connection.execute("DETACH draft")
    generation.manifest.stamps[layer] = os.urandom(16).hex()


def load_layer(connection: Connection, generation: Generation, layer: str, spool: Path, state: SpoolState) -> None:
    """Above the main layer this reads the tables `replaced`, `ancestors` and `ranks`, which say what lies below."""
    connection.execute(f"""
        SET VARIABLE first_numbers = {quoted(state.first_rows)}::INTEGER[];
        CREATE OR REPLACE VIEW records AS
        SELECT getvariable('first_numbers')[coalesce(piece, 0) + 1] + coalesce(position, 0) AS number,
               * REPLACE (coalesce(kind, 'entity') AS kind, coalesce(source, '{WIKIDATA}') AS source)
        FROM {read_json_sql(spool, _COLUMNS)}
    """)
    with new_database(connection, generation, layer):
        with showing_progress(connection, "Storing entities"):
            connection.execute(f"INSERT INTO draft.entities {_entities_sql(generation, layer)}")
        with showing_progress(connection, "Finding repeated ids and internal pages"):
            _drop_superseded(connection)
            _mark_subclasses(connection, layer)
        with showing_progress(connection, "Sorting names"):
            connection.execute("""
                INSERT INTO draft.names BY NAME
                FROM (SELECT unnest(names, recursive := true), number AS entity FROM records)
                WHERE entity NOT IN (FROM superseded) ORDER BY key
            """)
        if layer != MAIN:
            connection.execute("INSERT INTO draft.shadowed FROM replaced")
    generation.manifest.layers[layer] = state.first_rows[-1]


def _hierarchy_sql(rows: str, layer: str) -> str:
    return rows if layer == MAIN else f"(SELECT id, parents FROM {rows} UNION ALL FROM ancestors)"


def _entities_sql(generation: Generation, layer: str) -> str:
    manifest = generation.manifest
    options = manifest.options
    known = _hierarchy_sql("records", layer)
    unwanted = [
        f"number {test} ({members_sql(classes, 'records', known)})"
        for test, classes in (("NOT IN", options.include_classes), ("IN", options.exclude_classes))
        if classes
    ]
    # On top of Wikidata, the user's own entities are always wanted.
    filtered = "true" if layer == MAIN else f"source = '{WIKIDATA}'"
    left_out = f"kind = 'entity' AND {filtered} AND ({' OR '.join(unwanted)})" if unwanted else "false"
    priorities = "".join(f" WHEN {quoted(source.name)} THEN {source.priority}" for source in manifest.sources)
    ranks, rank = "", "NULL"
    if manifest.popularity:
        table = popularity_sql(generation) if layer == MAIN else "ranks"
        ranks, rank = f"LEFT JOIN (SELECT id, max(rank) AS rank FROM {table} GROUP BY id) USING (id)", "rank"
    details = ["label", "description", "description_lang", "wikipedia", "born", "died"]
    details += ["claim_properties", "claim_items", "links", "facts", "translations"]
    return f"""
        BY NAME SELECT number, id, source, same_as, classes, parents, coalesce(sitelinks, 0) AS sitelinks,
            if(left_out, 'left_out', kind) AS kind, coalesce({rank}, popularity, sitelinks, 0) AS popularity,
            CASE source {priorities} ELSE 0 END AS priority,
            {", ".join(f"CASE WHEN NOT left_out THEN {column} END AS {column}" for column in details)}
        FROM (SELECT *, {left_out} AS left_out FROM records) {ranks}
    """


def _drop_superseded(connection: Connection) -> None:
    """Of records with one id, the last counts."""
    connection.execute("""
        CREATE OR REPLACE TABLE repeats AS SELECT hash(id) FROM draft.entities GROUP BY ALL HAVING count(*) > 1;
        CREATE OR REPLACE TABLE superseded AS SELECT number FROM draft.entities WHERE hash(id) IN (FROM repeats)
            QUALIFY number < max(number) OVER (PARTITION BY id);
        DELETE FROM draft.entities WHERE number IN (FROM superseded)
    """)


def _mark_subclasses(connection: Connection, layer: str) -> None:
    """Reading knows a page by a few classes. Only now is it known which classes are below them."""
    for kind, outranked in (
        ("internal", "'entity', 'left_out'"),
        ("disambiguation", "'entity', 'left_out', 'internal'"),
    ):
        roots = {name for name, of_class in KIND_OF_CLASS.items() if of_class == kind}
        found = connection.execute(subclasses_sql(roots, _hierarchy_sql("draft.entities", layer))).fetchall()
        if below := {name for (name,) in found} - roots:
            connection.execute(f"""
                UPDATE draft.entities SET kind = '{kind}'
                WHERE source = '{WIKIDATA}' AND kind IN ({outranked}) AND number IN (
                    SELECT number FROM (SELECT number, unnest(classes) AS class FROM draft.entities)
                    WHERE class IN (SELECT unnest({quoted_list(below)}))
                )
            """)
