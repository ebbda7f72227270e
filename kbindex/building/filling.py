"""Filling a new generation: with what it keeps from the last one, and with the layers made from its sources."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kbindex.building.overlay import copy_tables, overlay_records
from kbindex.building.sources import Sources
from kbindex.core.errors import InputError
from kbindex.core.progress import notice
from kbindex.core.publish import discard, sole_writer
from kbindex.dumps.spooling import Resources, spool_dumps
from kbindex.records import Record
from kbindex.storage.copies import PATCHES_FILE, POPULARITY_FILE, table_file
from kbindex.storage.database import Connection, connect, quoted, unknown_classes
from kbindex.storage.generations import Generation
from kbindex.storage.index_writer import write_index
from kbindex.storage.layer import count_contents, load_layer, popularity_sql
from kbindex.storage.manifest import CHANGES, MAIN, Source
from kbindex.storage.spool import Spool, SpoolState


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


def fill(new: Generation, sources: Sources, resources: Resources, allow_partial: bool) -> None:
    manifest, work, is_whole = new.manifest, new.root / "work", not new.manifest.layers
    copy_tables(new, sources.tables)
    spooled = spool_dumps(work, sources.dumps, manifest.options, resources, allow_partial) if sources.dumps else None
    if spooled and not spooled[1].size:
        discard(work)
        raise _nothing_kept(manifest.sources)
    with connect(new.folder, resources.memory, resources.workers, is_adjustable=True) as connection:
        if spooled:
            load_layer(connection, new, MAIN, *spooled)
            write_index(connection, new, MAIN)
        write_layer(connection, new, overlay_records(connection, new))
        if manifest.layers:
            manifest.kinds, manifest.names = count_contents(connection, new)
        if manifest.layers and is_whole:
            _require_options_used(connection, new)
    if not manifest.entities:
        raise _nothing_kept(manifest.sources)


def write_layer(connection: Connection, generation: Generation, records: Iterable[Record]) -> None:
    """Store records, if there are any, as the generation's next layer."""
    layer = CHANGES if generation.manifest.layers else MAIN
    path, state = generation.folder / "spool.jsonl.zst", SpoolState(0, [generation.first_number(layer)])
    with closing(Spool(path, state)) as spool:
        spool.extend(records)
    if state.size:
        load_layer(connection, generation, layer, path, state)
        write_index(connection, generation, layer)
    path.unlink()


def _nothing_kept(sources: list[Source]) -> InputError:
    passed = ", ".join(f"{count:,} {what}" for source in sources for what, count in source.passed_over.items())
    return InputError(
        f"No entities came from {', '.join(source.location for source in sources) or 'the remaining sources'}"
        f"{f' ({passed} were passed over)' if passed else ''}. Check the files, the class filters and --all-items."
    )


def _require_options_used(connection: Connection, generation: Generation) -> None:
    """Say which options matched nothing. A build fails for them, but a later update is not held up."""
    manifest, options = generation.manifest, generation.manifest.options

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
