"""Single lookups beside an indexed SQLite file, batches, and the command's start-up."""

import sqlite3
import sys
from pathlib import Path
from statistics import median

import click

from benchmarks.measuring import KBINDEX, run, timed
from kbindex import KnowledgeBase
from kbindex.core.output import print_table
from kbindex.names import name_key


def sqlite_copy(kb, path):
    """SQLite at its best: names clustered in answer order, counts stored with them, and the file memory-mapped."""
    exists, database = path.exists(), sqlite3.connect(path)
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA mmap_size = 100000000000")
    if exists:
        return database
    database.executescript("""
        CREATE TABLE entities (number INTEGER PRIMARY KEY, id, label, description, popularity);
        CREATE TABLE names (key, rank, bearers, markers, entity, source, PRIMARY KEY (key, rank)) WITHOUT ROWID
    """)
    queries = {
        "entities VALUES (?, ?, ?, ?, ?)": "SELECT number, id, label, description, popularity FROM entities",
        "names VALUES (?, ?, ?, ?, ?, ?)": """
            SELECT key, row_number() OVER (same ORDER BY kind != 'entity', popularity DESC, entity),
                   count(*) FILTER (kind = 'entity') OVER same, count(*) FILTER (kind != 'entity') OVER same,
                   entity, pairs.source
            FROM (SELECT key, entity, min(source) AS source FROM names GROUP BY ALL) AS pairs
            JOIN entities ON number = entity WHERE kind != 'internal' WINDOW same AS (PARTITION BY key) ORDER BY 1, 2
        """,
    }
    for target, query in queries.items():
        with kb.snapshot.queries.cursor() as cursor:
            cursor.execute(f"SET memory_limit = '8GB'; {query}")
            while rows := cursor.fetchmany(100_000):
                database.executemany(f"INSERT INTO {target}", rows)
    database.commit()
    return database


@click.command(help=__doc__)
@click.argument("kb_path", type=click.Path(exists=True, path_type=Path))
@click.argument("sqlite_path", type=click.Path(path_type=Path))
def main(kb_path, sqlite_path):
    kb = KnowledgeBase.open(kb_path)
    database = sqlite_copy(kb, sqlite_path)
    names = kb.sql(
        "SELECT name FROM (SELECT any_value(name) AS name FROM names GROUP BY key) USING SAMPLE 200000 (reservoir, 1)"
    )
    names = sorted(names["name"].to_pylist(), key=hash)
    crowded = kb.ambiguity(top=1).most_ambiguous[0]

    def in_sqlite(name):
        return database.execute(
            """SELECT bearers, markers, id, label, description, source, popularity
               FROM names JOIN entities ON number = entity WHERE key = ? ORDER BY rank LIMIT 10""",
            [name_key(name)],
        ).fetchall()

    def each(function, names):
        return (
            median(timed(lambda: [function(name) and None for name in names])[0] for _ in range(3)) / len(names) * 1e6
        )

    assert all(kb.lookup(name).count == (in_sqlite(name) or [[0]])[0][0] for name in names[:1000])
    ours, theirs = each(kb.lookup, names), each(in_sqlite, names)
    starts = [
        (
            run(KBINDEX, "lookup", names[0], "--kb", kb_path).seconds,
            run(sys.executable, "-c", "import duckdb, click").seconds,
        )
        for _ in range(15)
    ]
    rows = [
        ("one lookup, µs", ours),
        ("in SQLite, µs", theirs),
        ("times as fast", theirs / ours),
        ("lookup_many, names a second", len(names) / timed(kb.lookup_many, names)[0]),
        ("lookup_arrow, names a second", len(names) / timed(kb.lookup_arrow, names)[0]),
        ("status of a usual name, µs", each(lambda name: kb.lookup(name, limit=1), names)),
        (
            f"status of one with {crowded.count:,} bearers, µs",
            each(lambda name: kb.lookup(name, limit=1), [crowded.name] * 10_000),
        ),
        ("kbindex lookup, ms", 1000 * median(ours for ours, _ in starts)),
        ("import duckdb, click, ms", 1000 * median(theirs for _, theirs in starts)),
    ]
    print_table(rows)


if __name__ == "__main__":
    main()
