"""Taking data out of a KB: as Arrow, as Parquet, or as a smaller KB."""

import os
from copy import deepcopy
from pathlib import Path

import msgspec

from kbindex.building.filling import write_layer
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike
from kbindex.core.publish import new_output, sole_writer, staged
from kbindex.records import rekeyed
from kbindex.storage.database import connect, create_views, members_sql, quoted, showing_progress, subclasses_sql
from kbindex.storage.generations import Generation, next_generation
from kbindex.storage.layer import count_contents, fetch_records


def export_parquet(generation: Generation, folder: PathLike) -> None:
    with staged(new_output(folder)) as draft:
        draft.mkdir()
        with connect(draft) as connection:
            create_views(connection, generation)
            for view in ("entities", "names", "statements"):
                with showing_progress(connection, f"Writing {view}"):
                    connection.execute(f"COPY {view} TO {quoted(draft / f'{view}.parquet')} (COMPRESSION zstd)")


def extract(generation: Generation, root: Path, classes: tuple[str, ...]) -> None:
    """The classes' members whole; of their rivals, only the shared names; of the classes, only the hierarchy."""
    manifest = deepcopy(generation.manifest)
    manifest.id, manifest.layers, manifest.stamps, manifest.popularity = os.urandom(16).hex(), {}, {}, None
    manifest.options = msgspec.structs.replace(manifest.options, include_classes=(), exclude_classes=())
    for source in manifest.sources:
        source.kind = "dump"  # all of it now lies in the main layer
    with sole_writer(new_output(root), "kb"), next_generation(root, manifest) as new, connect(new.folder) as connection:
        create_views(connection, generation, "whole_")
        connection.execute(f"""
            CREATE TABLE members AS SELECT number FROM whole_entities
                WHERE kind = 'entity' AND number IN ({members_sql(classes, "whole_entities", "whole_entities")});
            CREATE TABLE shared AS FROM whole_names
                WHERE key IN (SELECT key FROM whole_names WHERE entity IN (FROM members))
        """)
        if not connection.execute("FROM members LIMIT 1").fetchall():
            raise InputError(
                f"No entity in {generation.root} is of the classes {', '.join(classes)}. Give ids like Q5."
            )
        bare = ", ".join(
            f"CASE WHEN number IN (FROM members) THEN {column} END AS {column}"
            for column in ("claim_properties", "claim_items", "links", "facts", "translations", "description")
        )
        chosen = f"""(
            SELECT * REPLACE (if(kind = 'entity' AND number NOT IN (FROM members), 'left_out', kind) AS kind, {bare})
            FROM whole_entities
            WHERE number IN (SELECT entity FROM shared) OR id IN ({subclasses_sql(classes, "whole_entities")})
                OR kind = 'redirect' AND same_as IN (SELECT id FROM whole_entities WHERE number IN (FROM members))
        )"""
        write_layer(connection, new, map(rekeyed, fetch_records(connection, chosen, "shared")))
        manifest.kinds, manifest.names = count_contents(connection, new)
        manifest.options = msgspec.structs.replace(manifest.options, include_classes=classes)
