"""DuckDB connections to a generation's layers."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from kbindex.core.errors import StorageError
from kbindex.core.publish import scratch_folder
from kbindex.options import DEFAULT_MEMORY
from kbindex.records import ANY_LANGUAGE, NAME_SOURCES, PRESENT_KINDS
from kbindex.storage.generations import Generation
from kbindex.storage.index import HASH_MASK
from kbindex.storage.manifest import CHANGES, MAIN

type Connection = duckdb.DuckDBPyConnection

SCHEMA_SQL = Path(__file__).with_name("schema.sql")
PRESENT = f"kind IN {PRESENT_KINDS}"
_MEMORY_PER_THREAD = 200_000_000


def quoted(text: object) -> str:
    """A string literal, for statements that take no parameters. Binding one also makes DuckDB import pandas."""
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def quoted_list(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(quoted, texts))}]::VARCHAR[]"


def key_hash_sql(key: str) -> str:
    """The index's `key_hash` of an expression. DuckDB's md5_number_lower gives the same, four times slower."""
    return f"(md5_number({key}) >> 64)::UBIGINT"


def code_sql(key: str, prefix: str = "") -> str:
    """The masked hash under which the postings hold a key."""
    prefixed = f"{quoted(prefix)} || {key}" if prefix else key
    return f"({key_hash_sql(prefixed)} & {HASH_MASK}::UBIGINT)"


def name_numbers_sql(generation: Generation) -> str:
    """A name's source and language as their places in NAME_SOURCES and in the KB's languages."""
    languages = quoted_list([ANY_LANGUAGE, *generation.manifest.options.languages])
    return f"""
        (list_position({quoted_list(NAME_SOURCES)}, source) - 1)::UTINYINT AS source,
        (list_position({languages}, lang) - 1)::USMALLINT AS lang
    """


def new_connection(spill: Path, memory: int = DEFAULT_MEMORY, workers: int | None = None) -> Connection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(spill)})
    # DuckDB's limit covers its buffers only, so half of the budget is left for the rest.
    threads = max(1, min(workers or threads_of(connection), memory // 2 // _MEMORY_PER_THREAD))
    connection.execute(f"SET memory_limit = '{memory // 2}B'; SET threads = {threads}")
    return connection


@contextmanager
def connect(folder: Path, memory: int | None = None, workers: int | None = None) -> Iterator[Connection]:
    """A connection for long work, which spills into `folder`. A command that gives `memory` has --memory."""
    with (
        scratch_folder(folder) as spill,
        explained_failures(folder, is_adjustable=memory is not None),
        new_connection(spill, memory or DEFAULT_MEMORY, workers) as connection,
    ):
        connection.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
        connection.execute("SET streaming_buffer_size = '16MB'")  # lets DuckDB work ahead while a batch is used
        yield connection


def spill_folder(generation: Generation) -> Path:
    """Beside the KB, since the system's temporary folder is often small, or in memory."""
    return generation.root if os.access(generation.root, os.W_OK) else Path(tempfile.gettempdir())


def threads_of(connection: Connection) -> int:
    return int(connection.execute("SELECT current_setting('threads')").fetchall()[0][0])


@contextmanager
def explained_failures(place: Path, is_adjustable: bool = False) -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        reason = str(error).splitlines()[0]
        remedy = "Raise --memory, or free some disk" if is_adjustable else "Free some disk"
        raise StorageError(f"Out of memory or disk at {place} ({reason}). {remedy}.") from None
    except (
        duckdb.IOException,
        duckdb.FatalException,
        duckdb.TransactionException,
        duckdb.SerializationException,
    ) as error:
        reason = str(error).splitlines()[0]
        if "No space left" in reason or "File too large" in reason:
            raise OSError(errno.ENOSPC, "No space left on device", str(place)) from None
        raise StorageError(f"DuckDB cannot use {place} ({reason}). Check it with `kbindex verify`.") from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def attach(connection: Connection, generation: Generation, layer: str, prefix: str = "") -> str:
    """Attach a layer for reading, and return its name in SQL."""
    alias = f"{prefix}{layer}_layer"
    connection.execute(f"ATTACH IF NOT EXISTS {quoted(generation.database(layer))} AS {alias} (READ_ONLY)")
    return alias


def create_views(connection: Connection, generation: Generation, prefix: str = "") -> None:
    """`entities`, `names` and `statements`, over all of the generation's layers."""
    main = attach(connection, generation, MAIN, prefix)
    for table, number in (("entities", "number"), ("names", "entity")):
        rows = f"FROM {main}.{table}"
        if CHANGES in generation.manifest.layers:
            changes = attach(connection, generation, CHANGES, prefix)
            rows += f" WHERE {number} NOT IN (FROM {changes}.shadowed) UNION ALL FROM {changes}.{table}"
        connection.execute(f"CREATE OR REPLACE VIEW {prefix}{table} AS {rows}")
    connection.execute(f"""
        CREATE OR REPLACE VIEW {prefix}statements AS
        SELECT number AS entity, id, 'P' || unnest(claim_properties) AS property, 'Q' || unnest(claim_items) AS target
        FROM {prefix}entities
        UNION ALL SELECT number, id, NULL, unnest(links) FROM {prefix}entities
    """)


def subclasses_sql(classes: Iterable[str], entities: str) -> str:
    """A query for the given classes and all below them, by the `id` and `parents` of a relation."""
    return f"""
        WITH RECURSIVE edges AS MATERIALIZED (SELECT id, unnest(parents) AS parent FROM {entities}),
        found(id) AS (
            SELECT unnest({quoted_list(classes)}) UNION SELECT edges.id FROM edges JOIN found ON parent = found.id
        ) SELECT id FROM found
    """


def unknown_classes(connection: Connection, classes: Iterable[str]) -> list[str]:
    """Those that are no entity's id, class or superclass."""
    return [
        name
        for name, text in ((name, quoted(name)) for name in classes)
        if not connection.execute(
            f"SELECT 1 FROM entities WHERE id = {text} OR {text} IN classes OR {text} IN parents LIMIT 1"
        ).fetchall()
    ]


def members_sql(classes: Iterable[str], entities: str, subclasses_from: str) -> str:
    """A query for the numbers of the entities that belong to any of the classes."""
    return f"""
        SELECT number FROM (SELECT number, unnest(classes) AS class FROM {entities})
        WHERE class IN ({subclasses_sql(classes, subclasses_from)})
    """
