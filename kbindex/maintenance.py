"""Checking a KB, repairing its index, and bringing an older format up to date."""

import tempfile
from pathlib import Path

from kbindex.core.errors import StorageError
from kbindex.core.publish import sole_writer
from kbindex.storage.database import connect
from kbindex.storage.index import Index
from kbindex.storage.layer import count_contents
from kbindex.storage.manifest import FORMAT, Generation


def migrate(root: Path) -> Generation:
    from kbindex.storage.migrate import rewrite

    with sole_writer(root, "kb"):
        generation = Generation.current(root)
        if generation.manifest.format < FORMAT:
            rewrite(generation, upgrade=True)
    return Generation.current(root)


def verify(root: Path, repair: bool) -> None:
    generation = Generation.current(root)
    with connect(Path(tempfile.gettempdir())) as connection:
        counted = count_contents(connection, generation)
        for table in ("entities", "names"):  # reading every block makes DuckDB check its checksum
            connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {table}").fetchall()
    if counted != (generation.manifest.kinds, generation.manifest.names):
        raise StorageError(f"The tables in {generation.folder} do not match their manifest. Build the KB again.")
    if repair:
        from kbindex.storage.migrate import rewrite  # importing Alembic takes longer than the check

        with sole_writer(root, "kb"):
            rewrite(Generation.current(root), upgrade=False)
        generation = Generation.current(root)
    for layer in generation.manifest.layers:
        Index(generation.index(layer)).check()
