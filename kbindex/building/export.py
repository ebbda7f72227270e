"""Taking data out of a KB: as Arrow, as Parquet, or as a smaller KB."""

import os
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import msgspec

from kbindex.building.filling import derive, has_linking
from kbindex.building.layers import index_layer
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike
from kbindex.core.progress import progress
from kbindex.core.publish import new_output, sole_writer, staged
from kbindex.storage.database import Connection, connect, create_views, key_hash_sql, quoted, subclasses_sql
from kbindex.storage.generations import Generation, next_generation
from kbindex.storage.layer import new_database
from kbindex.storage.manifest import FORMAT, MAIN
from kbindex.storage.streaming import BATCH_ROWS, showing_progress, stepping

_DETAILS = ("claim_properties", "claim_items", "links", "facts", "translations", "description")


def export_parquet(generation: Generation, folder: PathLike, memory: int) -> None:
    with staged(new_output(folder)) as draft:
        draft.mkdir()
        with connect(draft, memory) as connection:
            create_views(connection, generation)
            for view in ("entities", "names", "statements"):
                with showing_progress(connection, f"Writing {view}"):
                    connection.execute(f"COPY {view} TO {quoted(draft / f'{view}.parquet')} (COMPRESSION zstd)")


def extract(generation: Generation, root: Path, classes: tuple[str, ...], memory: int) -> None:
    """The classes' members whole; of their rivals, only the shared names; of the classes, only the hierarchy."""
    manifest = deepcopy(generation.manifest)
    manifest.id, manifest.layers, manifest.stamps, manifest.popularity = os.urandom(16).hex(), {}, {}, None
    manifest.options = msgspec.structs.replace(manifest.options, include_classes=(), exclude_classes=())
    for source in manifest.sources:
        source.kind = "dump"  # all of it now lies in the main layer
    with sole_writer(new_output(root), "kb"), next_generation(root, manifest) as new:
        with connect(new.folder, memory) as connection, stepping(connection, new.folder, "Extracting") as step:
            create_views(connection, generation, "whole_")
            _choose(step, classes)
            if not connection.execute("FROM members LIMIT 1").fetchall():
                raise InputError(
                    f"No entity in {generation.root} is of the classes {', '.join(classes)}. Give ids like Q5."
                )
            with new_database(connection, new, MAIN):
                manifest.layers[MAIN] = _copy_chosen(connection, step, max(generation.manifest.layers.values()))
                if generation.manifest.format < FORMAT:  # a read-only KB, whose keys are still the old ones
                    connection.execute("UPDATE draft.alembic_version SET version_num = '0001'")
        if generation.manifest.format < FORMAT:
            from kbindex.storage.migrate import upgrade_database

            upgrade_database(new.database(MAIN), memory)
        with connect(new.folder, memory) as connection:
            index_layer(connection, new, MAIN)
            derive(connection, new, has_linking(generation))
        manifest.options = msgspec.structs.replace(manifest.options, include_classes=classes)


def _choose(step: Callable[[str, str], None], classes: tuple[str, ...]) -> None:
    step("classes", subclasses_sql(classes, "whole_entities"))
    typed = "SELECT number, unnest(classes) AS class FROM whole_entities WHERE kind = 'entity'"
    step("members", f"SELECT number FROM ({typed}) SEMI JOIN steps.classes ON class = id")
    step("their_keys", f"SELECT {key_hash_sql('key')} AS code FROM whole_names SEMI JOIN members ON entity = number")
    step("shared_names", f"FROM whole_names SEMI JOIN their_keys ON code = {key_hash_sql('key')}")
    step("redirects", "SELECT number AS redirect, same_as AS merged_into FROM whole_entities WHERE kind = 'redirect'")
    step(
        "merged",
        "SELECT redirect AS number, number AS target FROM whole_entities JOIN redirects ON merged_into = id",
    )
    step(
        "wanted",
        """SELECT number, true AS is_member FROM members UNION ALL SELECT entity, false FROM shared_names
           UNION ALL SELECT number, false FROM whole_entities SEMI JOIN steps.classes USING (id)
           UNION ALL SELECT number, false FROM merged SEMI JOIN members ON target = members.number""",
    )
    step("distinct_entities", "SELECT number, bool_or(is_member) AS is_member FROM wanted GROUP BY number")
    step("in_order", "FROM distinct_entities ORDER BY number")
    step("chosen", "SELECT *, (rowid - (SELECT min(rowid) FROM in_order))::INTEGER AS renumbered FROM in_order")


def _copy_chosen(connection: Connection, step: Callable[[str, str], None], end: int) -> int:
    """Returns how many there are. Entities are wide, so they are sorted a slice at a time."""
    bare = ", ".join(f"if(is_member, {column}, NULL) AS {column}" for column in _DETAILS)
    with progress("Copying entities", end, " entities") as bar:
        for start in range(0, end, 4 * BATCH_ROWS):
            inside = f"number >= {start} AND number < {start + 4 * BATCH_ROWS}"
            connection.execute(f"""
                INSERT INTO draft.entities BY NAME SELECT * EXCLUDE (is_member, renumbered)
                REPLACE (renumbered AS number, if(kind = 'entity' AND NOT is_member, 'left_out', kind) AS kind, {bare})
                FROM (FROM whole_entities WHERE {inside}) JOIN (FROM chosen WHERE {inside}) USING (number)
                ORDER BY renumbered
            """)
            bar.update(min(4 * BATCH_ROWS, end - start))
    step(
        "renumbered_names",
        "SELECT shared_names.* REPLACE (renumbered AS entity) FROM shared_names JOIN chosen ON entity = number",
    )
    with showing_progress(connection, "Sorting names"):
        connection.execute("INSERT INTO draft.names FROM renumbered_names ORDER BY key")
    return int(connection.execute("SELECT count(*) FROM chosen").fetchall()[0][0])
