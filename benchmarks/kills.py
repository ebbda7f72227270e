"""Kill `build` or `embed` at random points, resume each time, and compare the result with a clean run's."""

import random
import subprocess
import tempfile
import time
from hashlib import sha256
from pathlib import Path

import click

from benchmarks.measuring import KBINDEX, run
from embedstore import Store
from kbindex import KnowledgeBase


def kb_contents(path):
    KnowledgeBase.verify(path)
    kb = KnowledgeBase.open(path)
    return [kb.sql(f"SELECT count(*), sum(hash(t)) FROM {table} AS t").to_pylist() for table in ("entities", "names")]


def store_contents(path):
    Store.open(path).verify()
    return sorted(
        (e.document.text, e.spans, sha256(e.vectors.tobytes()).digest()) for e in Store.open(path).documents()
    )


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.argument("job", type=click.Choice(["build", "embed"]))
@click.argument("arguments", nargs=-1)
@click.option("--kills", default=20)
def main(job, arguments, kills):
    option, contents = {"build": ("--kb", kb_contents), "embed": ("--store", store_contents)}[job]
    rng, same, killed = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as clean:
        seconds, expected = run(KBINDEX, job, *arguments, option, clean).seconds, contents(clean)
    while killed < kills:
        with tempfile.TemporaryDirectory() as scratch:
            command = KBINDEX, job, *arguments, option, Path(scratch, "out")
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                time.sleep(rng.uniform(0, seconds))
                if process.poll() is not None:  # it finished first
                    continue
                process.kill()
            killed += 1
            run(*command)
            same += contents(Path(scratch, "out")) == expected
    print(f"{same} of {kills} killed runs resumed to the clean result")


if __name__ == "__main__":
    main()
