"""Telling what each source of a build or an update is, before any long work."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from os import PathLike as OsPathLike
from pathlib import Path
from typing import Any

import msgspec

from kbindex.building.own_tables import is_own_table
from kbindex.core.errors import InputError
from kbindex.core.files import STDIN, PathLike, plain_name, require_file
from kbindex.core.tables.layout import Layout
from kbindex.dumps.pieces import preview
from kbindex.dumps.streams import FileStream, Stream, is_url, open_stream
from kbindex.records import WIKIDATA
from kbindex.storage.manifest import Source

# A path, a URL, "-", a qwikidata dump, or qwikidata items or their dicts.
type SourceLike = PathLike | Iterable[Any]

OWN_PRIORITY = 1


class ItemStream(Stream):
    """Entities that are already Python objects."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.items, self.name, self.size, self.version, self.head = items, "the given items", None, None, b""

    def read_from(self, offset: int) -> Iterator[bytes]:
        for are_dicts, items in groupby(self.items, lambda item: isinstance(item, Mapping)):
            if are_dicts:
                yield from (msgspec.json.encode(item) + b"\n" for item in items)
            else:
                yield from _as_json(items)


def _as_json(items: Iterator[Any]) -> Iterator[bytes]:
    """qwikidata gives an item's JSON only by writing it to a file."""
    from qwikidata.utils import dump_entities_to_json

    with tempfile.TemporaryDirectory() as scratch:
        while batch := list(islice(items, 1000)):
            dump_entities_to_json(batch, str(path := Path(scratch, "items.json")))
            yield path.read_bytes() + b"\n"


@dataclass
class Sources:
    dumps: list[tuple[Source, Stream]] = field(default_factory=list)
    tables: list[Source] = field(default_factory=list)

    def require_table_for(self, layout: Layout) -> None:
        if layout and not self.tables:
            raise InputError("--sheet, --header-row and --encoding are for your own tables, and none is given.")


def identify(given: SourceLike, layout: Layout) -> Sources:
    found = Sources()
    for name, stream in _streams(given):
        if is_own_table(preview(stream.head)):
            if not isinstance(stream, FileStream):
                raise InputError(f"{stream.name} is not a Wikidata JSON dump. Give your own table as a file.")
            name = name or plain_name(stream.path).stem
            if name in (WIKIDATA, *(table.name for table in found.tables)):
                raise InputError(f"Two sources would be named {name!r}. Name this one: NAME={stream.name}")
            found.tables.append(
                Source(name, "table", str(stream.path.resolve()), stream.version, OWN_PRIORITY, layout=layout)
            )
        else:
            location = str(stream.path.resolve()) if isinstance(stream, FileStream) else stream.name
            found.dumps.append((Source(WIKIDATA, "dump", location, stream.version), stream))
    return found


def _streams(given: SourceLike) -> Iterator[tuple[str | None, Stream]]:
    given = getattr(given, "filename", given)  # a qwikidata dump is read faster from its file
    if isinstance(given, str | OsPathLike):
        location = str(given)
        named = re.fullmatch(r"([\w-]+)=(.+)", location)
        if named and not is_url(location) and not Path(location).exists():
            yield named[1], open_stream(named[2])
        else:
            yield None, open_stream(location)
        return
    parts = iter(given)
    for part in parts:
        if isinstance(part, Mapping) or hasattr(part, "entity_id"):
            yield None, ItemStream(chain([part], parts))
            return
        yield from _streams(part)


def popularity_source(path: PathLike | None) -> Source | None:
    if path is None:
        return None
    require_file(path)
    if str(path) == STDIN:
        raise InputError("Give the popularity table as a file.")
    return Source("popularity", "table", str(Path(path).resolve()), FileStream(Path(path)).version)


def set_priorities(sources: list[Source], priorities: Mapping[str, int]) -> None:
    for name, priority in priorities.items():
        if name not in {source.name for source in sources} or abs(priority) > 1000:
            known = ", ".join(sorted({source.name for source in sources}))
            raise InputError(
                f"Cannot give {name!r} the priority {priority}. The sources are {known}; use -1000 to 1000."
            )
    for source in sources:
        source.priority = priorities.get(source.name, source.priority)
