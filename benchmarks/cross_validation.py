"""Supervised models' accuracy by cross-validation over labelled files, beside the prior's."""

import tempfile
from pathlib import Path
from statistics import fmean, stdev
from zlib import crc32

import click

from kbindex import Corpus, Linker, evaluate_links
from kbindex.core.output import print_table


def fold_of(document, folds):
    """The rows of one tweet stay together, so that no model has read the text that it is scored on."""
    return crc32(str(document.id if document.group is None else document.group).encode()) % folds


def accuracies(kb, documents, model, folds):
    for fold in range(folds):
        learnt, scored = ([d for d in documents if (fold_of(d, folds) == fold) == held] for held in (False, True))
        with tempfile.TemporaryDirectory() as store:
            Linker.train(kb, store, model=model, labelled=learnt)
            yield evaluate_links(Linker.open(kb, store, model=model), scored).scores["accuracy"].value


@click.command(help=__doc__)
@click.argument("labelled", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--kb", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "models", multiple=True, default=["prior", "mul-rel", "supervised"])
@click.option("--folds", default=5)
def main(labelled, kb, models, folds):
    documents = list(Corpus(labelled, labels=True))
    scores = {model: list(accuracies(kb, documents, model, folds)) for model in models}
    rows = [(model, fmean(own), stdev(own) / folds**0.5) for model, own in scores.items()]
    print_table(rows, ["model", "accuracy", "standard error"])


if __name__ == "__main__":
    main()
