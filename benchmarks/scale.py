"""Time, memory and disk of `build` on dumps of growing size. The KBs are kept in FOLDER."""

from pathlib import Path

import click

from benchmarks.measuring import KBINDEX, run
from kbindex import KnowledgeBase
from kbindex.core.output import print_table


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("dumps", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--lang", multiple=True, default=["en"])
def main(folder, dumps, lang):
    rows = []
    for dump in dumps:
        kb = folder / dump.name.split(".")[0]
        languages = [f"--lang={language}" for language in lang]
        measured = run(KBINDEX, "build", dump, "--kb", kb, "--replace", *languages, watch=True, folder=kb)
        info = KnowledgeBase.open(kb).info()
        items = info["sources"][0]["records"]
        rows.append(
            (dump.name, items, measured.seconds, measured.memory / 1e9, info["bytes"] / items, measured.disk / items)
        )
    print_table(rows, ["dump", "items", "seconds", "peak GB", "bytes an item", "peak bytes an item"])


if __name__ == "__main__":
    main()
