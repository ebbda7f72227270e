"""Loading a spool into one layer's DuckDB file."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from kbindex.records import WIKIDATA, Record
from kbindex.storage.copies import POPULARITY_FILE
from kbindex.storage.database import (
    SCHEMA_SQL,
    Connection,
    attach,
    create_views,
    members_sql,
    quoted,
    showing_progress,
)
from kbindex.storage.generations import Generation
from kbindex.storage.manifest import MAIN
from kbindex.storage.spool import SpoolState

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


def _read_json(path: Path, columns: dict[str, str]) -> str:
    return (
        f"read_json({quoted(path)}, format = 'newline_delimited', compression = 'zstd', columns = {columns}, "
        "hive_partitioning = false)"
    )


def popularity_sql(generation: Generation) -> str:
    return _read_json(generation.folder / POPULARITY_FILE, {"id": "VARCHAR", "rank": "DOUBLE"})


def load_layer(connection: Connection, generation: Generation, layer: str, spool: Path, state: SpoolState) -> None:
    # Trying the compression methods that never win on these columns takes a third of the time of storing them.
    connection.execute(f"""
        ATTACH {quoted(generation.database(layer))} AS draft (STORAGE_VERSION 'v1.5.0');
        SET disabled_compression_methods = 'fsst,dictionary,zstd,alprd,chimp,patas,roaring';
        USE draft; {SCHEMA_SQL.read_text(encoding="utf-8")}; USE memory;
        SET VARIABLE first_numbers = {quoted(state.first_rows)}::INTEGER[];
        CREATE OR REPLACE VIEW records AS
        SELECT getvariable('first_numbers')[coalesce(piece, 0) + 1] + coalesce(position, 0) AS number,
               * REPLACE (coalesce(kind, 'entity') AS kind, coalesce(source, '{WIKIDATA}') AS source)
        FROM {_read_json(spool, _COLUMNS)}
    """)
    with showing_progress(connection, "Storing entities"):
        connection.execute(f"INSERT INTO draft.entities {_entities_sql(connection, generation, layer)}")
    with showing_progress(connection, "Finding repeated ids"):
        _drop_superseded(connection)
    with showing_progress(connection, "Sorting names"):
        connection.execute("""
            INSERT INTO draft.names BY NAME
            FROM (SELECT unnest(names, recursive := true), number AS entity FROM records)
            WHERE entity NOT IN (FROM superseded) ORDER BY key
        """)
    if layer != MAIN:
        main = attach(connection, generation, MAIN)
        connection.execute(
            f"INSERT INTO draft.shadowed SELECT number FROM {main}.entities WHERE id IN (SELECT id FROM draft.entities)"
        )
    connection.execute("DETACH draft")
    generation.manifest.layers[layer] = state.first_rows[-1]
    generation.manifest.stamps[layer] = os.urandom(16).hex()


def _entities_sql(connection: Connection, generation: Generation, layer: str) -> str:
    manifest = generation.manifest
    options = manifest.options
    known = "records"
    if layer != MAIN:
        main = attach(connection, generation, MAIN)
        known = f"(SELECT id, parents FROM records UNION ALL SELECT id, parents FROM {main}.entities)"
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
        table = popularity_sql(generation)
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


def count_contents(connection: Connection, generation: Generation) -> tuple[dict[str, int], int]:
    """The entities of each kind, and the number of names."""
    create_views(connection, generation)
    kinds = dict(connection.execute("SELECT kind, count(*) FROM entities GROUP BY kind ORDER BY kind").fetchall())
    return kinds, connection.execute("SELECT count(*) FROM names").fetchall()[0][0]


def fetch_records(connection: Connection, entities: str, names: str) -> Iterator[Record]:
    """Rows of an entities relation as Records again, with their names from a names relation."""
    result = connection.execute(f"""
        WITH chosen AS MATERIALIZED (FROM {entities}),
        named AS (
            SELECT entity AS number,
                   list({{name: name, key: key, lang: lang, source: source, plain: plain}} ORDER BY name, lang) AS names
            FROM {names} WHERE entity IN (SELECT number FROM chosen) GROUP BY entity
        )
        SELECT json_merge_patch('{{}}', to_json(whole)) FROM (
            SELECT * REPLACE (facts::JSON AS facts, translations::JSON AS translations)
            FROM chosen LEFT JOIN named USING (number)
        ) AS whole ORDER BY number
    """)
    while rows := result.fetchmany(2048):
        yield from (msgspec.json.decode(json, type=Record) for (json,) in rows)
