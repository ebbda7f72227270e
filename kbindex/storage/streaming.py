"""Moving many rows into and out of DuckDB, and running long queries, in bounded memory."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from kbindex.core import tasks
from kbindex.core.progress import progress
from kbindex.core.publish import scratch_folder
from kbindex.storage.database import Connection, quoted, threads_of

BATCH_ROWS = 1 << 16


@contextmanager
def showing_progress(connection: Connection, description: str) -> Iterator[None]:
    done = threading.Event()

    def follow() -> None:
        with progress(description, 100, "%") as bar:
            while not done.wait(0.25):
                bar.update(max(0, connection.query_progress() - bar.n))

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        done.set()
        follower.join()


def batches_of(connection: Connection, sql: str) -> Iterator[Any]:
    """Arrow batches, of which all but the last are full."""
    return (batch for batch in connection.execute(sql).to_arrow_reader(BATCH_ROWS) if len(batch))


def name_batches(connection: Connection, description: str, table: str, columns: str) -> Iterator[Any]:
    ((count,),) = connection.execute(f"SELECT count(*) FROM {table}").fetchall()
    with progress(description, count, " names") as bar:
        for batch in batches_of(connection, f"SELECT {columns} FROM {table}"):
            yield batch
            bar.update(len(batch))


def in_slices[Result](
    connection: Connection, description: str, numbers: range, work: Callable[[Connection, range], Result]
) -> Iterator[Result]:
    """What `work` makes of each batch of entities, in order. DuckDB gives so few rows one thread, so several run."""

    def run(start: int) -> Result:
        with connection.cursor() as cursor:
            return work(cursor, range(start, min(numbers.stop, start + BATCH_ROWS)))

    with tasks.threads(threads_of(connection)) as runner, progress(description, len(numbers), " entities") as bar:
        for start, result in runner.map(run, numbers[::BATCH_ROWS]):
            yield result
            bar.update(min(BATCH_ROWS, numbers.stop - start))


def load_rows(connection: Connection, folder: Path, table: str, columns: dict[str, str], rows: Iterable[Any]) -> None:
    """Make a table by way of a file, which is far faster than binding values and does not import pandas."""
    with scratch_folder(folder) as scratch:
        with (scratch / "rows").open("wb") as file:
            file.writelines(msgspec.json.encode(dict(zip(columns, row, strict=True))) + b"\n" for row in rows)
        connection.execute(
            f"CREATE OR REPLACE TABLE {table} AS FROM {read_json_sql(scratch / 'rows', columns, 'uncompressed')}"
        )


def read_json_sql(path: Path, columns: dict[str, str], compression: str = "zstd") -> str:
    return (
        f"read_json({quoted(path)}, format = 'newline_delimited', compression = '{compression}', columns = {columns}, "
        "hive_partitioning = false)"
    )


@contextmanager
def stepping(connection: Connection, folder: Path, description: str) -> Iterator[Callable[[str, str], None]]:
    """A function that keeps a query's result on disk, as a table of the given name.

    DuckDB spills one join, grouping or sort well, and runs out of memory when several share a query.
    """

    def step(table: str, query: str) -> None:
        with showing_progress(connection, f"{description}: {table.replace('_', ' ')}"):
            connection.execute(f"CREATE OR REPLACE TABLE steps.{table} AS {query}")

    with scratch_folder(folder) as scratch:
        connection.execute(f"ATTACH {quoted(scratch / 'steps.duckdb')} AS steps; SET search_path = 'memory,steps'")
        yield step
        connection.execute("SET search_path = 'memory'; DETACH steps")
