"""Reading all of a build's dumps into one spool, with checkpoints."""

import re
import time
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from kbindex.core import tasks
from kbindex.core.progress import notice, progress
from kbindex.core.publish import discard, require_disk, scratch_folder, write_atomically
from kbindex.core.rejects import Rejects
from kbindex.dumps.pieces import codec_of
from kbindex.dumps.reading import DumpReader, DumpState
from kbindex.dumps.streams import Stream
from kbindex.options import DEFAULT_MEMORY, BuildOptions, parse_memory
from kbindex.storage.manifest import FORMAT, Source
from kbindex.storage.spool import Spool, SpoolState

CHECKPOINT_SECONDS = 1.0
_SMALL_DUMP = 3_000_000  # read sooner than workers could start
_WORKER_MEMORY = 250_000_000
PEAK_PER_SPOOLED_BYTE = 7
_LEAST_PEAK_PER_DUMP_BYTE = {"plain": 0.01, "gzip": 0.08}


@dataclass(frozen=True)
class Resources:
    workers: int
    memory: int
    scheduler: str | None = None

    @classmethod
    def choose(cls, workers: int | None, memory: str | None, scheduler: str | None = None) -> Resources:
        workers = workers or tasks.core_count()
        limit = parse_memory(memory) if memory else max(DEFAULT_MEMORY, 2 * _WORKER_MEMORY * workers)
        return cls(max(1, min(workers, limit // 2 // _WORKER_MEMORY)), limit, scheduler)

    def runner(self, size: int | None) -> AbstractContextManager[tasks.Runner]:
        if self.scheduler:
            return tasks.dask_cluster(self.scheduler)
        if self.workers == 1 or (size is not None and size < _SMALL_DUMP):
            return tasks.threads(1)
        return tasks.processes(self.workers)


class Checkpoint(Struct):
    plan: str
    dumps: list[DumpState]
    spool: SpoolState = msgspec.field(default_factory=SpoolState)
    finished: int = 0
    addresses: dict[str, str] = {}


def spool_dumps(
    work: Path, dumps: list[tuple[Source, Stream]], options: BuildOptions, resources: Resources, allow_partial: bool
) -> tuple[Path, SpoolState]:
    """Read the dumps, going on from the checkpoint in `work` if it is theirs, and fill in each Source."""
    spool_path, checkpoint_path = work / "records.jsonl.zst", work / "checkpoint.json"
    checkpoint = _resume(work, checkpoint_path, dumps, options)
    sizes = [stream.size for _, stream in dumps]
    total = None if None in sizes else sum(filter(None, sizes))
    if not checkpoint.spool.size:
        share = _LEAST_PEAK_PER_DUMP_BYTE.get(codec_of(dumps[0][1].head), 0.1)
        require_disk(work.parent, 5e6 + share * (total or 0))
    work.mkdir(exist_ok=True)

    def consumed() -> int:
        return sum(state.consumed for state in checkpoint.dumps)

    def save() -> None:
        spool.sync()
        write_atomically(checkpoint_path, msgspec.json.encode(checkpoint))
        if total and consumed() > total / 200:  # enough to project from
            require_disk(work, spool.state.size * (total / consumed() * PEAK_PER_SPOOLED_BYTE - 1))

    with (
        closing(Spool(spool_path, checkpoint.spool)) as spool,
        scratch_folder(work) as parked,
        resources.runner(total and total - consumed()) as runner,
        progress("Reading", total, "B", consumed()) as bar,
    ):
        due = time.monotonic() + CHECKPOINT_SECONDS
        while checkpoint.finished < len(dumps):
            reader = DumpReader(dumps[checkpoint.finished][1], options, spool, checkpoint.dumps[checkpoint.finished])
            for _ in reader.read(runner, resources.memory // 8, parked):
                bar.update(consumed() - bar.n)
                if time.monotonic() > due:
                    save()
                    due = time.monotonic() + CHECKPOINT_SECONDS
            reader.finish(allow_partial)
            checkpoint.finished += 1
        save()
    for (source, stream), state in zip(dumps, checkpoint.dumps, strict=True):
        state.require_whole(stream.name, allow_partial)
        source.records, source.skipped_lines = state.rejects.good, state.rejects.bad
        source.passed_over, source.partial = state.passed_over, state.cut_off
        dated = re.search(r"(20\d\d)(\d\d)(\d\d)", Path(stream.address).name)
        source.date = "-".join(dated.groups()) if dated else state.modified[:10] or None
    return spool_path, checkpoint.spool


def _resume(work: Path, path: Path, dumps: list[tuple[Source, Stream]], options: BuildOptions) -> Checkpoint:
    saved = msgspec.json.decode(path.read_bytes(), type=Checkpoint) if path.exists() else None
    for source, stream in dumps:
        if saved and stream.name in saved.addresses:
            stream.go_back_to(saved.addresses[stream.name])
            source.version = stream.version
    plan = repr((FORMAT, options.languages, options.all_items, options.keep_properties))
    plan += repr([(source.location, source.version) for source, _ in dumps])
    if saved:
        if saved.plan == plan and all(source.version for source, _ in dumps):
            notice(f"Resuming after {sum(state.lines for state in saved.dumps):,} lines.")
            return saved
        notice(
            "The sources or options have changed since the unfinished build, or cannot be compared. Starting afresh."
        )
    discard(work)
    addresses = {stream.name: stream.address for _, stream in dumps}
    return Checkpoint(plan, [DumpState(Rejects(stream.name)) for _, stream in dumps], addresses=addresses)
