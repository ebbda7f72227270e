"""The layer of changed items and the user's own entities. It is made anew, in seconds, on every update."""

from collections.abc import Iterator
from itertools import chain

from kbindex.building.own_tables import read_own_table
from kbindex.catalogue.layer import Layer
from kbindex.core.errors import InputError
from kbindex.core.progress import notice
from kbindex.identifiers import is_item_id
from kbindex.records import Record
from kbindex.storage.copies import PATCHES_FILE, save_records, saved_records, table_file
from kbindex.storage.generations import Generation
from kbindex.storage.manifest import Source


def copy_tables(generation: Generation, tables: list[Source]) -> None:
    """Check the user's tables and keep a copy of each, so that updates do not need the files."""
    kept = [source for source in generation.manifest.sources if source.kind == "table" and source not in tables]
    owners = {
        record.id: source.name for source in kept for record in saved_records(generation.folder / table_file(source))
    }

    def checked(table: Source) -> Iterator[Record]:
        for place, record in read_own_table(table, generation.manifest.options.languages):
            if owner := owners.get(record.id):
                remedy = "Give each entity its own id"
                if owner != table.name:
                    remedy += f", or if this is a new version of that source, name it so: {owner}={table.location}"
                raise InputError(f"{place}: the id {record.id!r} is taken in {owner!r}. {remedy}.")
            owners[record.id] = table.name
            yield record

    for table in tables:
        table.records = save_records(generation.folder / table_file(table), checked(table))
        if not table.records:
            raise InputError(f"{table.location} holds no entities. Check that it is the right file.")


def overlay_records(generation: Generation, main: Layer | None) -> Iterator[Record]:
    """The patches and the tables, with the entities that stand in several sources merged."""
    manifest = generation.manifest
    files = [generation.folder / table_file(source) for source in manifest.sources if source.kind == "table"]

    def own() -> Iterator[Record]:
        return chain.from_iterable(map(saved_records, files))

    def twin(record: Record) -> str | None:
        if record.kind == "redirect":
            return None
        return record.same_as or (record.id if main and is_item_id(record.id) else None)

    wanted = set(filter(None, map(twin, own())))
    patches = {record.id: record for record in saved_records(generation.folder / PATCHES_FILE)}
    yield from patches.values()
    known: dict[str, Record] = {}
    while missing := wanted - known.keys():  # a twin may have been merged into another item
        known |= {identifier: patches.get(identifier, Record(identifier, "deleted")) for identifier in missing}
        for identifier in missing - patches.keys():
            if main and (number := main.index.number_of(identifier)) is not None:
                known[identifier] = main.record(number)
        wanted |= {record.same_as for record in known.values() if record.same_as}
    joining = []
    for record in own():
        if twin(record):
            joining.append(record)
        elif record.id in wanted:
            known[record.id] = record
        else:
            yield record
    yield from _merge_all(joining, known, {source.name: source.priority for source in manifest.sources})


def _merge_all(joining: list[Record], known: dict[str, Record], priorities: dict[str, int]) -> Iterator[Record]:
    pointers = {record.id: record.same_as for record in chain(known.values(), joining) if record.same_as}
    groups: dict[str, list[Record]] = {}
    for record in joining:
        trail = [record.id]
        while trail[-1] in pointers and pointers[trail[-1]] not in trail:
            trail.append(pointers[trail[-1]])
        circular = trail[-1] in pointers
        root = min(trail[trail.index(pointers[trail[-1]]) :]) if circular else trail[-1]
        groups.setdefault(root, []).append(record)
    for root, members in groups.items():
        if root in known and known[root].kind not in ("deleted", "redirect"):
            members.append(known[root])
        elif all(member.id != root for member in members):
            notice(f"{members[0].id} is the same as {root}, which is not in the KB. It is kept by itself.")
        merged, *others = sorted(members, key=lambda member: -priorities.get(member.source, 0))
        for other in others:
            _absorb(merged, other)
        merged.kind = "entity"
        merged.same_as = root if root != merged.id else None
        yield merged
        yield from (Record(other.id, "redirect", same_as=merged.id) for other in others if other.id != merged.id)


def _absorb(record: Record, other: Record) -> None:
    for field in ("label", "description", "wikipedia", "sitelinks", "born", "died", "translations"):
        setattr(record, field, getattr(record, field) or getattr(other, field))
    record.popularity = max(record.popularity or 0, other.popularity or other.sitelinks)
    record.names = list({(name.name, name.lang): name for name in other.names + record.names}.values())
    for field in ("classes", "parents", "links"):
        setattr(record, field, list(dict.fromkeys(getattr(record, field) + getattr(other, field))))
    record.facts = record.facts + [fact for fact in other.facts if fact not in record.facts]
    record.claim_properties = record.claim_properties + other.claim_properties
    record.claim_items = record.claim_items + other.claim_items
