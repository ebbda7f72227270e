"""Every command on KBs of growing size, kept in FOLDER. Each of SOURCES is one KB's dumps, joined by commas."""

import json
import shutil
import statistics
from pathlib import Path

import click

from benchmarks.measuring import KBINDEX, run, timed
from entitylink.service.reconcile.matching import Property, Query, reconcile
from kbindex import KnowledgeBase
from kbindex.core.files import folder_bytes
from kbindex.core.output import print_table

TEXT = "Barack Obama met Angela Merkel in Berlin, and then flew to Paris."
CORPUS = Path(__file__).parent.parent / "entitylink/demo/corpus.txt"
CHANGE = {"type": "item", "id": "Q999999999", "labels": {"en": {"value": "Paris"}}}


def commands(program, dumps, folder, only):
    """Each command's seconds and peak GB."""
    kb, store, output, change = folder / "kb", folder / "store", folder / "output", folder / "change.json"
    change.write_text(json.dumps(CHANGE))
    steps = {
        "build": ["build", *dumps],
        "first link": ["link", TEXT],
        "link": ["link", TEXT],
        "lookup": ["lookup", "Paris"],
        "lookup --prefix": ["lookup", "Bar", "--prefix"],
        "lookup --class": ["lookup", "Paris", "--class", "Q5"],
        "info": ["info"],
        "ambiguity": ["ambiguity"],
        "export": ["export", output],
        "export --class Q5": ["export", output, "--class", "Q5"],
        "verify": ["verify"],
        "embed": ["embed", CORPUS, "--split", "line", "--store", store],
        "cluster": ["cluster", "--store", store],
        "train": ["train", "--store", store],
        "describe": ["describe", TEXT, "--store", store],
        "update, one row": ["update", change],
        "link after it": ["link", TEXT],
    }
    for name, arguments in steps.items():
        if only and name not in only:
            continue
        measured = run(
            program, *arguments, "--kb", kb, watch=True, folder=kb if name == "build" else None, may_fail=True
        )
        if name == "link" or name.startswith(("lookup", "info")):  # too short to time just once
            measured.seconds = statistics.median(run(program, *arguments, "--kb", kb).seconds for _ in range(5))
        shutil.rmtree(output, ignore_errors=True)
        yield name, f"{measured.seconds:.2f} s, {measured.memory / 1e9:.2f} GB"
        if name == "build":
            yield "peak disk", f"{measured.disk / 1e9:.2f} GB"
        if name == "first link":
            yield "disk", f"{folder_bytes(kb) / 1e9:.2f} GB"
            yield "of it, derived", f"{folder_bytes(kb / 'derived') / 1e9:.2f} GB"


def questions(path):
    """The median and the slowest of warm calls with different names."""
    kb = KnowledgeBase.open(path)
    names = [
        "Paris",
        "John Smith",
        "Barack Obama",
        "Berlin",
        "Washington",
        "Charles Dickens",
        "Jordan",
        "Victoria",
        "London",
    ]
    ids = {name: kb.search(name[:3])[0].id for name in names}
    properties = [Property("P569", "1812"), Property("P27", "Q145"), Property("P214", "88666393")]
    for question, ask in {
        "entity": lambda name: kb.entity(ids[name]),
        "suggest": lambda name: kb.suggest(name[:2] + name[3:]),
        "prefix search": lambda name: kb.search(name[:3]),
        "prefix with counts": lambda name: kb.lookup_prefix(name[:3]),
        "class filter": lambda name: kb.lookup(name, classes="Q5"),
        "reconciliation": lambda name: reconcile(kb, {"q": Query(name, "Q5", properties=properties)}),
    }.items():
        times = [1000 * min(timed(ask, name)[0] for _ in range(5)) for name in names]
        yield question, f"{statistics.median(times):.2f} ms, at most {max(times):.2f}"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("sources", nargs=-1)
@click.option("--program", default=KBINDEX, help="Another release's command.")
@click.option("--only", multiple=True, help="A row to measure; repeatable.")
def main(folder, sources, program, only):
    for number, dumps in enumerate(sources):
        (own := folder / str(number)).mkdir(parents=True)
        print(dumps)
        for row in commands(program, dumps.split(","), own, only):
            print(*row, sep="\t", flush=True)
        if program == KBINDEX:
            print_table(list(questions(own / "kb")))


if __name__ == "__main__":
    main()
