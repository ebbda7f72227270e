"""Peak memory of `embed` on corpora of growing size."""

import tempfile
from pathlib import Path

import click

from benchmarks.measuring import KBINDEX, run
from embedstore import Corpus, Store
from kbindex.core.output import print_table


@click.command(help=__doc__)
@click.argument("corpora", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--option", "options", multiple=True, help="Passed on to embed, such as --option=--finder=names.")
def main(corpora, options):
    rows = []
    for corpus in corpora:
        with tempfile.TemporaryDirectory() as scratch:
            measured = run(KBINDEX, "embed", corpus, "--store", scratch, *options, watch=True)
            size = sum(len(document.text) for document in Corpus(corpus))
            rows.append(
                (
                    corpus.name,
                    size / 1e6,
                    Store.open(scratch).manifest.mentions,
                    measured.seconds,
                    measured.memory / 1e9,
                )
            )
    print_table(rows, ["corpus", "MB", "mentions", "seconds", "peak GB"])


if __name__ == "__main__":
    main()
