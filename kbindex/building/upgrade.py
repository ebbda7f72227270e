"""Bringing a KB of an older format up to date."""

import shutil
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from kbindex.building.damage import find_damage
from kbindex.building.layers import index_layer
from kbindex.core.errors import StorageError
from kbindex.core.files import folder_bytes
from kbindex.core.progress import notice
from kbindex.core.publish import require_disk, sole_writer
from kbindex.options import DEFAULT_MEMORY
from kbindex.records import rekeyed
from kbindex.storage.copies import POPULARITY_FILE, save_records, saved_records
from kbindex.storage.database import connect
from kbindex.storage.generations import Generation, next_generation
from kbindex.storage.manifest import FORMAT


def upgrade_if_possible(root: Path) -> None:
    """A KB that is read-only, busy, damaged or short of disk is left as it is, and answers as it did."""
    with suppress(StorageError, OSError), sole_writer(root, "kb"):
        old = Generation.current(root)
        if old.manifest.format < FORMAT:
            upgrade(old)


def upgrade(old: Generation, memory: int = DEFAULT_MEMORY) -> None:
    """Publish a generation's content in the newest format. The caller holds the writer's lock."""
    from kbindex.storage.migrate import upgrade_database

    require_disk(old.root, 2.5 * folder_bytes(old.folder))
    for damage in find_damage(old, memory):
        if damage.path.suffix != ".index" and damage.path.parent == old.folder:
            raise damage.error()
    notice(f"Upgrading {old.root} to format {FORMAT}. This happens once.")
    with next_generation(old.root, deepcopy(old.manifest), copy_of=old) as new:
        new.manifest.updated = old.was_updated
        for name in old.files():
            if name.endswith(".jsonl.zst") and name != POPULARITY_FILE:
                save_records(new.folder / name, map(rekeyed, saved_records(old.folder / name)))
            elif not name.endswith((".duckdb", ".index")):
                new.adopt(old, [name])
        for layer in old.manifest.layers:
            shutil.copyfile(old.database(layer), new.database(layer))
            upgrade_database(new.database(layer), memory)
            with connect(new.folder, memory) as connection:
                index_layer(connection, new, layer)
