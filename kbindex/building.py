"""Making a KB's next generation, from all of its sources or from a few changes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from copy import deepcopy
from itertools import chain
from pathlib import Path

import msgspec
from msgspec import Struct

from kbindex.core.errors import InputError
from kbindex.core.files import PathLike
from kbindex.core.progress import notice
from kbindex.core.publish import discard, sole_writer
from kbindex.core.zstd import zstd
from kbindex.dumps.items import SCHOLARLY_ARTICLE
from kbindex.dumps.spooling import Resources, spool_dumps
from kbindex.options import BuildOptions
from kbindex.overlay import PATCHES_FILE, copy_tables, overlay_records, save_records, saved_records, table_file
from kbindex.own_tables import read_popularity
from kbindex.records import WIKIDATA, Record
from kbindex.sources import SourceLike, Sources, identify, popularity_source, set_priorities
from kbindex.storage.database import PRESENT, Connection, connect, create_views, quoted
from kbindex.storage.index_writer import write_index
from kbindex.storage.layer import POPULARITY_FILE, count_contents, load_layer
from kbindex.storage.manifest import CHANGES, MAIN, Generation, Manifest, Source, is_built, next_generation
from kbindex.storage.spool import Spool, SpoolState

LARGEST_CHANGES = 200_000_000


class Update(Struct):
    generation: int
    entities: int
    vanished: int
    vanished_sample: list[str]
    vanished_file: str


def build(
    root: Path,
    given: SourceLike,
    options: BuildOptions,
    resources: Resources,
    *,
    popularity: PathLike | None,
    priorities: Mapping[str, int],
    allow_partial: bool,
    replace: bool,
) -> None:
    sources = identify(given)
    listed = [source for source, _ in sources.dumps] + sources.tables
    if not listed:
        raise InputError("Give at least one source: a Wikidata dump, or your own table.")
    set_priorities(listed, priorities)
    manifest = Manifest(os.urandom(16).hex(), options, sources=listed, popularity=popularity_source(popularity))
    with _writing(root):
        if is_built(root) and not replace:
            old = Generation.current(root).manifest
            is_acceptable = allow_partial or not any(source.partial for source in old.sources)
            if is_acceptable and _inputs(old) == _inputs(manifest) and all(source.version for source in listed):
                notice(f"{root} is already built from these sources.")
                discard(root / "work")
                return
            if lost := sorted({source.name for source in old.sources} - {source.name for source in listed}):
                raise InputError(
                    f"{root} holds entities from {', '.join(lost)}, which this build would drop. Add to a KB with "
                    "`kbindex update`, or pass --replace."
                )
            manifest.id = old.id
        with next_generation(root, manifest) as new:
            _copy_popularity(new)
            _fill(new, sources, resources, allow_partial)
        discard(root / "work")


def update(
    root: Path,
    changes: SourceLike,
    dump: SourceLike,
    resources: Resources,
    *,
    remove: Iterable[str],
    priorities: Mapping[str, int],
    allow_partial: bool,
) -> Update:
    changed, newer, removed = identify(changes), identify(dump), set(remove)
    tables = changed.tables + newer.tables
    if not (tables or changed.dumps or newer.dumps or removed or priorities):
        raise InputError("Nothing to update. Give a file of changes, a new version of your table, or --dump.")
    Generation.current(root)
    with _writing(root):
        old = Generation.current(root)
        held = {source.name: source for source in old.manifest.sources}
        if unknown := removed - {name for name, source in held.items() if source.kind == "table"}:
            raise InputError(f"{root} has no table named {min(unknown)!r}. `kbindex info` lists its sources.")
        if WIKIDATA in priorities and not newer.dumps:
            raise InputError(
                "Wikidata's priority changes only with a new dump. Change your tables' priorities instead."
            )
        arriving = [source for source, _ in newer.dumps + changed.dumps] + tables
        for source in arriving:
            source.priority = held.get(source.name, source).priority
        dropped = removed | {source.name for source in tables} | ({WIKIDATA} if newer.dumps else set())
        with next_generation(root, deepcopy(old.manifest)) as new:
            kept = [source for source in new.manifest.sources if source.name not in dropped]
            new.manifest.sources = kept + arriving
            set_priorities(new.manifest.sources, priorities)
            keeps_main = not newer.dumps and any(source.kind == "dump" for source in kept)
            new.manifest.layers = {MAIN: old.manifest.layers[MAIN]} if keeps_main else {}
            new.manifest.stamps = {layer: old.manifest.stamps[layer] for layer in new.manifest.layers}
            new.adopt(old, [table_file(source) for source in kept if source.kind == "table"])
            new.adopt(old, [POPULARITY_FILE] if old.manifest.popularity else [])
            new.adopt(old, [old.database(MAIN).name, old.index(MAIN).name] if keeps_main else [])
            earlier = () if newer.dumps else saved_records(old.folder / PATCHES_FILE)
            save_records(new.folder / PATCHES_FILE, chain(earlier, _patches(new, changed, resources)))
            _fill(new, Sources(newer.dumps, tables), resources, allow_partial)
            report = _compare(old, new, resources, only_changes=keeps_main)
        if newer.dumps:
            discard(root / "work")
        return report


@contextmanager
def _writing(root: Path) -> Iterator[None]:
    work = root / "work"
    with sole_writer(root, "kb"):
        try:
            yield
        except BaseException:
            if not (work / "checkpoint.json").exists():
                discard(work)
            raise


def _inputs(manifest: Manifest) -> object:
    sources = [*manifest.sources, *filter(None, [manifest.popularity])]
    return manifest.options, [(source.name, source.location, source.version, source.priority) for source in sources]


def _copy_popularity(generation: Generation) -> None:
    if source := generation.manifest.popularity:
        with zstd.open(generation.folder / POPULARITY_FILE, "wb") as copy:
            for identifier, rank in read_popularity(source.location):
                copy.write(msgspec.json.encode({"id": identifier, "rank": rank}) + b"\n")
                source.records += 1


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


def _fill(new: Generation, sources: Sources, resources: Resources, allow_partial: bool) -> None:
    manifest, work = new.manifest, new.root / "work"
    copy_tables(new, sources.tables)
    spooled = spool_dumps(work, sources.dumps, manifest.options, resources, allow_partial) if sources.dumps else None
    if spooled and not spooled[1].size:
        discard(work)
        raise _nothing_kept(manifest.sources)
    with connect(new.folder, resources.memory, resources.workers) as connection:
        if spooled:
            load_layer(connection, new, MAIN, *spooled)
            write_index(connection, new, MAIN)
        write_layer(connection, new, overlay_records(connection, new))
        if manifest.layers:
            manifest.kinds, manifest.names = count_contents(connection, new)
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


def _compare(old: Generation, new: Generation, resources: Resources, only_changes: bool) -> Update:
    path = new.folder / "vanished.csv"
    with connect(new.folder, resources.memory, resources.workers) as connection:
        create_views(connection, old, "old_")
        create_views(connection, new)
        scope = "true"
        if only_changes:
            changed = [
                f"SELECT id FROM {prefix}{CHANGES}_layer.entities"
                for prefix, generation in (("old_", old), ("", new))
                if CHANGES in generation.manifest.layers
            ]
            scope = f"id IN ({' UNION '.join(changed)})" if changed else "false"
        connection.execute(f"""
            CREATE TABLE vanished AS
            SELECT id, now.same_as AS merged_into FROM (SELECT id FROM old_entities WHERE {PRESENT} AND {scope})
            LEFT JOIN (SELECT id, kind, same_as FROM entities WHERE {scope}) AS now USING (id)
            WHERE kind IS NULL OR NOT {PRESENT} ORDER BY id;
            COPY vanished TO {quoted(path)}
        """)
        ((count,),) = connection.execute("SELECT count(*) FROM vanished").fetchall()
        sample = [identifier for (identifier,) in connection.execute("SELECT id FROM vanished LIMIT 20").fetchall()]
    return Update(new.manifest.generation, new.manifest.entities, count, sample, str(path))
