"""Timing whole commands, with the peak memory of all their processes and the peak size of a folder."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from kbindex.core.files import folder_bytes

KBINDEX = str(Path(sys.executable).with_name("kbindex"))
BERT, TAGGER = "google-bert/bert-base-uncased", "dslim/bert-base-NER"


@dataclass
class Measured:
    seconds: float
    memory: int = 0
    disk: int = 0
    output: str = ""


def run(*command: object, watch: bool = False, folder: Path | None = None, may_fail: bool = False) -> Measured:
    """Watching costs a little time, so timed comparisons leave it off. Mapped file pages are not counted."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [str(part) for part in command], stdout=subprocess.PIPE, text=True, env=os.environ | {"KBINDEX_QUIET": "1"}
    )
    measured = Measured(0)
    while True:
        try:
            measured.output = process.communicate(timeout=0.2 if watch else None)[0]
            break
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error, OSError):
                family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                usage = [member.memory_info() for member in family]
                measured.memory = max(measured.memory, sum(each.rss - getattr(each, "shared", 0) for each in usage))
                measured.disk = max(measured.disk, folder_bytes(folder) if folder else 0)
    if process.returncode and may_fail:
        return Measured(float("nan"), measured.memory)
    if process.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    measured.seconds = time.perf_counter() - start
    return measured


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def peer(module: str, function: str, *arguments: object) -> list[str]:
    """The command that calls a benchmark's function in a fresh interpreter."""
    return [sys.executable, "-c", f"from benchmarks.{module} import {function} as f; f(*{[*map(str, arguments)]})"]
