"""Building a KB from all of its sources."""

import os
from collections.abc import Iterator, Mapping
from compression import zstd
from pathlib import Path

import msgspec

from kbindex.building.damage import find_damage
from kbindex.building.filling import fill, writing
from kbindex.building.maintenance import mend
from kbindex.building.own_tables import read_popularity
from kbindex.building.sources import SourceLike, Sources, identify, popularity_source, set_priorities
from kbindex.core.errors import DamageError, InputError
from kbindex.core.files import PathLike
from kbindex.core.progress import notice
from kbindex.core.publish import discard
from kbindex.core.tables.layout import Layout
from kbindex.dumps.spooling import Resources
from kbindex.identifiers import is_item_id
from kbindex.languages import require_language
from kbindex.options import BuildOptions
from kbindex.storage.copies import POPULARITY_FILE
from kbindex.storage.generations import Generation, is_built, next_generation
from kbindex.storage.manifest import Manifest


def build(
    root: Path,
    given: SourceLike,
    options: BuildOptions,
    resources: Resources,
    *,
    layout: Layout,
    popularity: PathLike | None,
    priorities: Mapping[str, int],
    allow_partial: bool,
    replace: bool,
    linking: bool,
) -> None:
    for language in options.languages:
        require_language(language)
    sources = identify(given, layout)
    listed = [source for source, _ in sources.dumps] + sources.tables
    if not listed:
        raise InputError("Give at least one source: a Wikidata dump, or your own table.")
    sources.require_table_for(layout)
    _require_usable(options, sources, resources, allow_partial)
    set_priorities(listed, priorities)
    manifest = Manifest(os.urandom(16).hex(), options, sources=listed, popularity=popularity_source(popularity))
    with writing(root):
        old = _earlier(root) if is_built(root) and not replace else None
        if old and _is_built_so(old, manifest, allow_partial):
            damage = find_damage(old, resources.memory)
            if not damage or damage[0].is_repairable:
                mend(old, damage, resources, linking)
                notice(f"{root} is already built from these sources{', and keeps its updates' * old.was_updated}.")
                discard(root / "work")
                return
            notice(f"{damage[0].path} is damaged, so the KB has to be built again.")
        if old and (lost := list(_losses(old, manifest))):
            raise InputError(
                f"This build would drop what {root} holds: {'; '.join(lost)}. Give that again, add to the KB with "
                "`kbindex update`, or pass --replace."
            )
        manifest.id = old.manifest.id if old else manifest.id
        with next_generation(root, manifest) as new:
            _copy_popularity(new)
            fill(new, sources, resources, allow_partial, linking)
        discard(root / "work")


def _require_usable(options: BuildOptions, sources: Sources, resources: Resources, allow_partial: bool) -> None:
    if sources.dumps:
        for name in (*options.include_classes, *options.exclude_classes):
            if not is_item_id(name):
                raise InputError(f"The class {name!r} is not an item's id. Write it like Q5.")
        return
    for_dumps = {
        "--all-items": options.all_items,
        "--keep-property": options.keep_properties,
        "--allow-partial": allow_partial,
        "--scheduler": resources.scheduler,
    }
    if unused := next((option for option, value in for_dumps.items() if value), None):
        raise InputError(f"{unused} is for Wikidata dumps, and every source is a table of your own. Leave it out.")


def _earlier(root: Path) -> Generation | None:
    """None for a KB whose manifest cannot be read, and in which there is nothing that a build could lose."""
    try:
        return Generation.current(root)
    except DamageError:
        if any(root.glob("generations/*/*.jsonl.zst")):
            raise InputError(
                f"{root} is damaged, and held tables or updates that this build may drop. To go on, pass --replace."
            ) from None
        notice(f"{root} is damaged, so it is built again.")
        return None


def _is_built_so(old: Generation, new: Manifest, allow_partial: bool) -> bool:
    """Whether the same files and options made the KB. Changed items may have been applied since."""

    def inputs(manifest: Manifest) -> object:
        sources = [source for source in (*manifest.sources, manifest.popularity) if source and source.kind != "changes"]
        return manifest.options, [(s.name, s.location, s.version, s.priority, s.layout) for s in sources]

    is_acceptable = allow_partial or not any(source.partial for source in old.manifest.sources)
    return is_acceptable and inputs(old.manifest) == inputs(new) and all(source.version for source in new.sources)


def _losses(earlier: Generation, new: Manifest) -> Iterator[str]:
    old = earlier.manifest
    names, locations = {source.name for source in new.sources}, {source.location for source in new.sources}
    priorities = {source.name: source.priority for source in new.sources}
    dumps = [sum(source.kind == "dump" for source in manifest.sources) for manifest in (old, new)]
    for source in old.sources:
        # Another file may take a source's place, unless that would undo an update.
        is_replaced = (
            source.name in names and not earlier.was_updated and (source.kind != "dump" or dumps[0] <= dumps[1])
        )
        if source.kind == "changes":
            yield f"the changes in {source.location}"
        elif source.location not in locations and not is_replaced:
            yield f"the entities of {source.location}"
        elif earlier.was_updated and priorities.get(source.name) != source.priority:
            yield f"--priority {source.name}={source.priority}"
    yield from (f"--lang {code}" for code in old.options.languages if code not in new.options.languages)
    kept = new.options.keep_properties
    yield from (f"--keep-property {name}" for name in old.options.keep_properties if name not in kept)
    if old.options.all_items and not new.options.all_items:
        yield "--all-items"
    if old.popularity and not new.popularity:
        yield f"--popularity {old.popularity.location}"


def _copy_popularity(generation: Generation) -> None:
    if source := generation.manifest.popularity:
        with zstd.open(generation.folder / POPULARITY_FILE, "wb") as copy:
            for identifier, rank in read_popularity(source.location):
                copy.write(msgspec.json.encode({"id": identifier, "rank": rank}) + b"\n")
                source.records += 1
        if not source.records:
            raise InputError(f"{source.location} holds no ids. Check that it is the right file.")
