"""Kill `build` or `embed` at random points, resume each time, and compare the result with a clean run's."""

import random
import subprocess
import tempfile
import time
from operator import eq
from pathlib import Path

import click
import numpy as np

from benchmarks.measuring import KBINDEX, run
from embedstore import Store
from embedstore.vectors import unit_rows
from kbindex import KnowledgeBase


def read_kb(path):
    KnowledgeBase.verify(path)
    kb = KnowledgeBase.open(path)
    return [kb.sql(f"SELECT count(*), sum(hash(t)) FROM {name} AS t").to_pylist() for name in ("entities", "names")]


def read_store(path):
    store = Store.open(path)
    store.verify()
    return list(store.documents())


def same_documents(clean, resumed):
    """A sentence's vectors are rounded a little differently in another batch, so they need only be close."""
    return len(clean) == len(resumed) and all(
        (a.document.text, a.spans) == (b.document.text, b.spans)
        and (np.linalg.norm(unit_rows(a.vectors) - unit_rows(b.vectors), axis=1) < 0.05).all()
        for a, b in zip(clean, resumed, strict=True)
    )


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.argument("job", type=click.Choice(["build", "embed"]))
@click.argument("arguments", nargs=-1)
@click.option("--kills", default=20)
def main(job, arguments, kills):
    option, read, is_same = {"build": ("--kb", read_kb, eq), "embed": ("--store", read_store, same_documents)}[job]
    rng, same, killed = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as clean:
        seconds = run(KBINDEX, job, *arguments, option, clean).seconds
        expected = read(clean)
        while killed < kills:
            with tempfile.TemporaryDirectory() as scratch:
                command = KBINDEX, job, *arguments, option, Path(scratch, "out")
                with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                    time.sleep(rng.uniform(0, seconds))
                    if process.poll() is not None:  # it finished first
                        continue
                    process.kill()
                run(*command)
                same, killed = same + is_same(expected, read(Path(scratch, "out"))), killed + 1
    print(f"{same} of {kills} killed runs resumed to the clean result")


if __name__ == "__main__":
    main()
