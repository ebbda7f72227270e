"""The copies that a generation keeps of the user's tables, the changes and the popularity table."""

from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import msgspec

from kbindex.core.checksums import is_intact, read_sums
from kbindex.records import Record
from kbindex.storage.generations import Generation
from kbindex.storage.manifest import Source
from kbindex.storage.spool import Spool, SpoolState

PATCHES_FILE, POPULARITY_FILE = "patches.jsonl.zst", "popularity.jsonl.zst"


def table_file(source: Source) -> str:
    return f"table-{sha256(source.name.encode()).hexdigest()[:16]}.jsonl.zst"


def save_records(path: Path, records: Iterable[Record]) -> int:
    with closing(Spool(path, SpoolState())) as spool:
        spool.extend(records)
        return spool.end_row


def saved_records(path: Path) -> Iterator[Record]:
    if path.exists() and path.stat().st_size:
        with zstd.open(path) as lines:
            yield from map(msgspec.json.Decoder(Record).decode, lines)


def damaged_copies(generation: Generation) -> dict[str, Source]:
    """Each damaged copy's name, with the source that it came from."""
    manifest = generation.manifest
    copies = {table_file(source): source for source in manifest.sources if source.kind == "table"}
    if manifest.popularity:
        copies[POPULARITY_FILE] = manifest.popularity
    if changes := [source for source in manifest.sources if source.kind == "changes"]:
        copies[PATCHES_FILE] = changes[-1]
    if sums := read_sums(generation.folder):
        return {name: each for name, each in copies.items() if not is_intact(generation.folder / name, sums.get(name))}
    return {name: each for name, each in copies.items() if not _reads_whole(generation.folder / name, each)}


def _reads_whole(path: Path, source: Source) -> bool:
    """Format 1 has no checksums, but it has counts."""
    try:
        with zstd.open(path) as lines:
            count = sum(1 for line in lines if msgspec.json.decode(line))
    except OSError, EOFError, zstd.ZstdError, msgspec.MsgspecError, UnicodeError:
        return False
    return count > 0 if source.kind == "changes" else count == source.records
