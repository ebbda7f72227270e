"""Updating a KB with changed items, new versions of tables or a newer dump."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from itertools import chain
from pathlib import Path

import msgspec

from kbindex.building.damage import damaged_copy
from kbindex.building.filling import carry_over, fill, has_linking, writing
from kbindex.building.sources import SourceLike, Sources, identify, set_priorities
from kbindex.building.upgrade import upgrade
from kbindex.core.errors import InputError
from kbindex.core.publish import discard
from kbindex.core.tables.layout import Layout
from kbindex.dumps.items import SCHOLARLY_ARTICLE
from kbindex.dumps.spooling import Resources, spool_dumps
from kbindex.query.matching import Matcher
from kbindex.records import PRESENT_KINDS, WIKIDATA, Record
from kbindex.results import Update
from kbindex.storage.copies import PATCHES_FILE, damaged_copies, save_records, saved_records, table_file
from kbindex.storage.database import PRESENT, Connection, attach, connect, create_views, key_hash_sql, quoted
from kbindex.storage.generations import VANISHED_FILE, Generation, next_generation
from kbindex.storage.manifest import CHANGES, FORMAT
from kbindex.storage.streaming import load_rows, stepping

LARGEST_CHANGES = 200_000_000


def update(
    root: Path,
    changes: SourceLike,
    dump: SourceLike,
    resources: Resources,
    *,
    layout: Layout,
    remove: Iterable[str],
    priorities: Mapping[str, int],
    allow_partial: bool,
) -> Update:
    changed, newer, removed = identify(changes, layout), identify(dump, layout), set(remove)
    whole = Sources(newer.dumps, changed.tables + newer.tables)
    if not (whole.tables or whole.dumps or changed.dumps or removed or priorities):
        raise InputError("Nothing to update. Give a file of changes, a new version of your table, or --dump.")
    whole.require_table_for(layout)
    if allow_partial and not whole.dumps:
        raise InputError("--allow-partial is for --dump. Changes and tables have to be whole.")
    if WIKIDATA in priorities and not whole.dumps:
        raise InputError("Wikidata's priority changes only with a new dump. Change your tables' priorities instead.")
    Generation.current(root)  # so that no folder is made for a KB that is not there
    with writing(root):
        if Generation.current(root).manifest.format < FORMAT:
            upgrade(Generation.current(root), resources.memory)
        old = Generation.current(root)
        held = {source.name: source for source in old.manifest.sources}
        if unknown := removed - {name for name, source in held.items() if source.kind == "table"}:
            raise InputError(f"{root} has no table named {min(unknown)!r}. `kbindex info` lists its sources.")
        arriving = [source for source, _ in whole.dumps + changed.dumps] + whole.tables
        for source in arriving:
            source.priority = held.get(source.name, source).priority
        dropped = removed | {source.name for source in whole.tables} | ({WIKIDATA} if whole.dumps else set())
        for name, source in damaged_copies(old).items():
            if source is old.manifest.popularity or source.name not in dropped:
                raise damaged_copy(old, name, source).error()
        with next_generation(root, deepcopy(old.manifest)) as new:
            keeps_main = old.manifest.has_dump and not whole.dumps
            new.manifest.sources = [source for source in new.manifest.sources if source.name not in dropped] + arriving
            new.manifest.updated = True
            set_priorities(new.manifest.sources, priorities)
            replaced = [table_file(source) for source in old.manifest.sources if source.name in dropped]
            carry_over(old, new, keeps_main, without=[*replaced, PATCHES_FILE])
            earlier = () if whole.dumps else saved_records(old.folder / PATCHES_FILE)
            save_records(new.folder / PATCHES_FILE, chain(earlier, _patches(new, changed, resources)))
            fill(new, whole, resources, allow_partial, has_linking(old))
            report = _compare(old, new, resources, only_changes=keeps_main)
        if whole.dumps:
            discard(root / "work")
        return report


def _patches(generation: Generation, changed: Sources, resources: Resources) -> Iterator[Record]:
    if not changed.dumps:
        return
    for source, stream in changed.dumps:
        source.kind = "changes"
        if (stream.size or 0) > LARGEST_CHANGES:
            raise InputError(f"{stream.name} is too large for a file of changes. If it is a whole dump, pass --dump.")
    options, work = generation.manifest.options, generation.folder / "changes"
    # An item that has become an article must leave the KB, so articles are read too.
    spool, state = spool_dumps(work, changed.dumps, msgspec.structs.replace(options, all_items=True), resources, False)
    if not state.size:
        raise InputError(f"{changed.dumps[0][1].name} holds no items. Check that it is the right file.")
    for record in saved_records(spool):
        unwanted = SCHOLARLY_ARTICLE in record.classes and not options.all_items
        yield Record(record.id, "deleted") if unwanted else record
    discard(work)


def _compare(old: Generation, new: Generation, resources: Resources, only_changes: bool) -> Update:
    path = new.folder / VANISHED_FILE
    with (
        connect(new.folder, resources.memory, resources.workers) as connection,
        stepping(connection, new.folder, "Comparing") as step,
    ):
        if only_changes:
            columns = {"id": "VARCHAR", "merged_into": "VARCHAR"}
            load_rows(connection, new.folder, "vanished", columns, _vanished_by_changes(connection, old, new))
        else:
            create_views(connection, old, "old_")
            create_views(connection, new)
            # Numbers join in a fraction of the memory of texts.
            code = key_hash_sql("id")
            step("present", f"SELECT {code} AS code FROM entities WHERE {PRESENT}")
            step("gone", f"SELECT id FROM old_entities ANTI JOIN present ON code = {code} WHERE {PRESENT}")
            step(
                "merged", f"SELECT id, same_as AS merged_into FROM entities WHERE NOT {PRESENT} AND same_as IS NOT NULL"
            )
            step("vanished", "FROM gone LEFT JOIN merged USING (id)")
        connection.execute(f"COPY (FROM vanished ORDER BY id) TO {quoted(path)}")
        ((count,),) = connection.execute("SELECT count(*) FROM vanished").fetchall()
        sample = [identifier for identifier, _ in connection.execute("FROM vanished ORDER BY id LIMIT 20").fetchall()]
    return Update(new.manifest.generation, new.manifest.entities, count, sample, str(path))


def _vanished_by_changes(connection: Connection, old: Generation, new: Generation) -> Iterator[tuple[str, str | None]]:
    before, after = Matcher(old), Matcher(new)
    layers = [
        attach(connection, each, CHANGES, prefix)
        for prefix, each in (("old_", old), ("", new))
        if CHANGES in each.manifest.layers
    ]
    for identifier in {
        name for layer in layers for (name,) in connection.execute(f"SELECT id FROM {layer}.entities").fetchall()
    }:
        kind, same_as = after.fate(identifier)
        if kind not in PRESENT_KINDS and before.fate(identifier)[0] in PRESENT_KINDS:
            yield identifier, same_as or None
