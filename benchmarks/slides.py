"""The slides' cross-corpus table: each model trained on each corpus and scored on both, as mean ± spread over seeds.

KB is built from DATA's wikipedia-kb. Early stopping uses the last tenth of the training files, not the scored ones.
"""

import tempfile
from pathlib import Path
from statistics import fmean, pstdev

import click

from benchmarks.measuring import timed
from embedstore import Corpus
from entitylink import Linker, evaluate_links
from entitylink.rankers import SUPERVISED_MODELS
from kbindex import KnowledgeBase

ABLATIONS = {"sgl-norm:words": ["words"], "sgl-norm:entities": ["entities"], "sgl-norm:both": ["words", "entities"]}


@click.command(help=__doc__)
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=3)
@click.option(
    "--model", "models", multiple=True, default=[*SUPERVISED_MODELS, *ABLATIONS], help="':' names what is random."
)
@click.option("--train", "corpora", multiple=True, default=["tweets", "aida"])
def main(kb, data, seeds, models, corpora):
    kb = KnowledgeBase.open(kb)
    training = {"tweets": sorted(data.glob("tweets/*_train.csv.gz")), "aida": [data / "aida/train.wikipedia.jsonl.gz"]}
    scored = [sorted(data.glob("tweets/*_val.csv.gz")), [data / "aida/dev.wikipedia.jsonl.gz"]]
    scored = [list(Corpus(paths, labels=True)) for paths in scored]
    print(f"{'trained on':12}{'model':20}{'Tw-val':16}{'AIDA dev':16}seconds")
    for corpus in corpora:
        for name in models:
            model, results = name.partition(":")[0], []
            for seed in range(1 if model == "prior" else seeds):
                with tempfile.TemporaryDirectory() as store:
                    labelled = Corpus(training[corpus], labels=True)
                    seconds, _ = timed(
                        Linker.train,
                        kb,
                        store,
                        model=model,
                        labelled=labelled,
                        seed=seed,
                        randomise=ABLATIONS.get(name, ()),
                    )
                    linker = Linker.open(kb, store, model=model)
                    results.append([evaluate_links(linker, documents).scores["accuracy"].value for documents in scored])
            cells = "".join(
                f"{fmean(column):.2f} ± {pstdev(column):.1f}".ljust(16) for column in zip(*results, strict=True)
            )
            print(f"{corpus:12}{name:20}{cells}{seconds:.0f}", flush=True)


if __name__ == "__main__":
    main()
