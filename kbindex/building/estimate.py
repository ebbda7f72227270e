"""What a build will take, projected from a trial on the start of each dump."""

import io
import tempfile
import time
from pathlib import Path

from kbindex.building.sources import Sources
from kbindex.core.errors import InputError
from kbindex.dumps.spooling import PEAK_PER_SPOOLED_BYTE, Resources, spool_dumps
from kbindex.dumps.streams import PipeStream, Stream, UrlStream
from kbindex.options import BuildOptions
from kbindex.results import Estimate
from kbindex.storage.manifest import Source

_TRIAL_BYTES, _TRIAL_SECONDS = 64 << 20, 10
# For each byte of the spool, by benchmarks/scale.py on two cores: with the linking index, and without.
_KB_BYTES = {True: 4.3, False: 3.9}
_INDEXING_SECONDS = {True: 1.7e-7, False: 1.5e-7}


def estimate(sources: Sources, options: BuildOptions, resources: Resources, linking: bool) -> Estimate:
    if not sources.dumps or not all(stream.size for _, stream in sources.dumps):
        raise InputError("An estimate is for Wikidata dumps of a known size: files, or URLs whose server says it.")
    downloaded = downloading = reading = spooled = items = 0.0
    for source, stream in sources.dumps:
        fetching, sample = _sample(stream)
        parsing, kept, spool_bytes = _parsed(source, sample, options, resources)
        scale = (stream.size or 0) / len(sample)
        if isinstance(stream, UrlStream):
            downloaded, downloading = downloaded + (stream.size or 0), downloading + scale * fetching
        reading += scale * max(fetching, parsing / resources.workers)  # the two overlap
        spooled, items = spooled + scale * spool_bytes, items + scale * kept
    seconds = reading + spooled * _INDEXING_SECONDS[linking]
    kb_bytes, peak_bytes = spooled * _KB_BYTES[linking], spooled * PEAK_PER_SPOOLED_BYTE
    return Estimate(*map(round, (items, downloaded, downloading, seconds, kb_bytes, peak_bytes)))


def _sample(stream: Stream) -> tuple[float, bytes]:
    """The seconds that the first bytes take to come, and those bytes."""
    sample, started = bytearray(), time.perf_counter()
    for block in stream.read_from(0):
        sample += block
        if len(sample) >= _TRIAL_BYTES or time.perf_counter() > started + _TRIAL_SECONDS:
            break
    fetched = len(sample) - len(stream.head) * isinstance(stream, UrlStream)  # the head had come already
    return (time.perf_counter() - started) * len(sample) / max(1, fetched) * bool(fetched), bytes(sample)


def _parsed(source: Source, sample: bytes, options: BuildOptions, resources: Resources) -> tuple[float, int, int]:
    """One core's seconds, the items kept and the bytes spooled."""
    trial, started = [(source, PipeStream(source.location, io.BytesIO(sample)))], time.process_time()
    with tempfile.TemporaryDirectory() as scratch:
        _, state = spool_dumps(Path(scratch, "work"), list(trial), options, Resources(1, resources.memory), True)
    return time.process_time() - started, state.first_rows[-1], state.size
