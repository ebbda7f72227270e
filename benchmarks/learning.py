"""What `train` adds to the default ranker: from CORPUS with no labels, and from the first few documents of LABELLED."""

import tempfile
from pathlib import Path

import click

from kbindex import Corpus, Linker, Store, evaluate_links
from kbindex.core.output import print_table

PATH = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("kb", type=PATH)
@click.argument("corpus", type=PATH)
@click.argument("labelled", type=PATH)
@click.option("--corrected", default=10)
def main(kb, corpus, labelled, corrected):
    documents = list(Corpus(labelled, labels=True))
    with tempfile.TemporaryDirectory() as store:
        Store.embed(corpus, store)
        print(Linker.train(kb, store).check.verdict())
        Linker.train(kb, store, model="supervised", labelled=documents[:corrected])
        linkers = {"default": Linker.open(kb)} | {
            m: Linker.open(kb, store, model=m) for m in ("label-free", "supervised")
        }
        scores = {name: evaluate_links(linker, documents[corrected:]).scores for name, linker in linkers.items()}
    rows = [(name, own["accuracy"].value, own["f1_with_nil"].value) for name, own in scores.items()]
    print_table(rows, ["ranker", "accuracy", "F1 with NIL"])


if __name__ == "__main__":
    main()
