"""Filling a new generation: with what it keeps from the last one, and with the layers made from its sources."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from kbindex.building.layers import index_layer, write_layer
from kbindex.building.overlay import copy_tables, overlay_records
from kbindex.building.sources import Sources
from kbindex.catalogue.catalogue import Catalogue
from kbindex.catalogue.opening import open_layer
from kbindex.core.errors import InputError
from kbindex.core.progress import notice
from kbindex.core.publish import discard, flush_to_disk, share, sole_writer, staged, write_atomically
from kbindex.dumps.spooling import Resources, spool_dumps
from kbindex.likeness.index import layers_for_linking, spellings_folder
from kbindex.relations.index import open_forms
from kbindex.storage.copies import PATCHES_FILE, POPULARITY_FILE, table_file
from kbindex.storage.database import Connection, connect, create_views, quoted, unknown_classes
from kbindex.storage.derived import FORMS, is_derived
from kbindex.storage.generations import STORED_LAYER, Generation
from kbindex.storage.layer import load_layer, popularity_sql
from kbindex.storage.manifest import MAIN, Source
from kbindex.storage.spool import SpoolState


@contextmanager
def writing(root: Path) -> Iterator[None]:
    """Hold the writer's lock. A failure leaves the work folder only if there is something to resume."""
    work = root / "work"
    with sole_writer(root, "kb"):
        try:
            yield
        except BaseException:
            if not (work / "checkpoint.json").exists():
                discard(work)
            raise


def carry_over(old: Generation, new: Generation, keeps_main: bool, without: Collection[str]) -> None:
    """Share the copies, and the main layer if it is kept, but for the files named."""
    new.manifest.layers = {MAIN: old.manifest.layers[MAIN]} if keeps_main else {}
    new.manifest.stamps = {layer: old.manifest.stamps[layer] for layer in new.manifest.layers}
    names = [table_file(source) for source in old.manifest.sources if source.kind == "table"]
    names += [name for name in (POPULARITY_FILE, PATCHES_FILE) if (old.folder / name).exists()]
    names += [old.database(MAIN).name, old.index(MAIN).name] if keeps_main else []
    new.adopt(old, [name for name in names if name not in without])


def fill(new: Generation, sources: Sources, resources: Resources, allow_partial: bool, linking: bool) -> None:
    manifest, work, is_whole = new.manifest, new.root / "work", not new.manifest.layers
    copy_tables(new, sources.tables)
    spooled = spool_dumps(work, sources.dumps, manifest.options, resources, allow_partial) if sources.dumps else None
    if spooled and not spooled[1].size:
        discard(work)
        raise _nothing_kept(manifest.sources)
    with connect(new.folder, resources.memory, resources.workers) as connection:
        if spooled:
            _store_dumps(connection, new, *spooled)
        main = open_layer(new, MAIN, connection) if manifest.layers else None
        write_layer(connection, new, overlay_records(new, main))
        if manifest.layers:
            derive(connection, new, linking)
        if manifest.layers and is_whole:
            _require_options_used(connection, new)
    if not manifest.entities:
        raise _nothing_kept(manifest.sources)


def derive(connection: Connection, generation: Generation, linking: bool) -> None:
    """Make what is missing of the catalogues and the forms, and count what the layers hold."""
    catalogue, kinds = Catalogue(generation, connection), Counter[str]()
    for layer in catalogue.layers:
        kinds.update(layer.summary.kinds)
    generation.manifest.kinds = dict(sorted((+kinds).items()))
    generation.manifest.names = sum(layer.summary.names for layer in catalogue.layers)
    if linking:
        open_forms(generation, catalogue, connection)
        for layer in layers_for_linking(generation, catalogue):
            spellings_folder(generation, layer, connection)


def has_linking(generation: Generation) -> bool:
    return is_derived(generation, MAIN, FORMS)


class _StoredLayer(Struct):
    plan: str
    end: int
    stamp: str


def _store_dumps(connection: Connection, new: Generation, spool: Path, state: SpoolState) -> None:
    """Each finished file is shared with the work folder, where a build that is run again finds it."""
    manifest, note = new.manifest, new.root / STORED_LAYER
    ranked_by = manifest.popularity and (manifest.popularity.location, manifest.popularity.version or os.urandom(8))
    plan = repr((manifest.options, [(source.name, source.priority) for source in manifest.sources], ranked_by))
    stored = msgspec.json.decode(note.read_bytes(), type=_StoredLayer) if note.exists() else None
    database, index = (note.with_name(path.name) for path in (new.database(MAIN), new.index(MAIN)))

    def keep(made: Path, kept: Path) -> None:
        flush_to_disk(made)
        with staged(kept) as draft:
            share(made, draft)

    if stored and stored.plan == plan:
        manifest.layers[MAIN], manifest.stamps[MAIN] = stored.end, stored.stamp
        share(database, new.database(MAIN))
    else:
        for path in (note, database, index):
            discard(path)
        load_layer(connection, new, MAIN, spool, state)
        keep(new.database(MAIN), database)
        write_atomically(note, msgspec.json.encode(_StoredLayer(plan, manifest.layers[MAIN], manifest.stamps[MAIN])))
    if index.exists():
        share(index, new.index(MAIN))
    else:
        index_layer(connection, new, MAIN)
        keep(new.index(MAIN), index)


def _nothing_kept(sources: list[Source]) -> InputError:
    passed = ", ".join(f"{count:,} {what}" for source in sources for what, count in source.passed_over.items())
    return InputError(
        f"No entities came from {', '.join(source.location for source in sources) or 'the remaining sources'}"
        f"{f' ({passed} were passed over)' if passed else ''}. Check the files, the class filters and --all-items."
    )


def _require_options_used(connection: Connection, generation: Generation) -> None:
    """Say which options matched nothing. A build fails for them, but a later update is not held up."""
    manifest, options = generation.manifest, generation.manifest.options

    create_views(connection, generation)

    def any_row(query: str) -> bool:
        return bool(connection.execute(f"{query} LIMIT 1").fetchall())

    if manifest.entities and not manifest.names:
        raise InputError(f"No item has a name in {', '.join(options.languages)}. Check --lang, such as --lang en.")
    if unknown := unknown_classes(connection, [*options.include_classes, *options.exclude_classes]):
        problem = f"The class {unknown[0]!r} is no id or type in the sources"
        if not manifest.updated:
            raise InputError(f"No entities can be filtered so. {problem}. Correct it, and run the build again.")
        notice(f"{problem}, so its filter matches nothing.")
    for language in options.languages if manifest.has_dump else ():
        if not any_row(f"FROM names WHERE lang = {quoted(language)}"):
            notice(f"No item has a name in the language {language!r}.")
    if manifest.popularity and not any_row(f"FROM entities SEMI JOIN {popularity_sql(generation)} USING (id)"):
        notice(f"No id in {manifest.popularity.location} is in the KB, so it gave no popularity.")
