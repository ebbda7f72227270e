"""Label-free linking: accuracy with each kind of evidence left out, description F1, and time beside `embed`.

KB and STORE are trained already. DATA is the folder of research data, and each LABELLED file is scored.
"""

import tempfile
from itertools import chain
from pathlib import Path
from statistics import fmean

import click

from benchmarks.measuring import KBINDEX, run
from cluster.describe.rouge import description_f1
from cluster.evaluation import read_references
from embedstore import Corpus
from entitylink import Linker, evaluate_links
from entitylink.evidence.features import WEIGHTS, Weights
from kbindex import KnowledgeBase
from kbindex.core.output import print_table

SHOWN = "accuracy", "f1_with_nil", "candidate_recall", "confident_precision", "confident_share", "baseline_accuracy"


@click.command(help=__doc__)
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("store", type=click.Path(exists=True, path_type=Path))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("labelled", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(kb, store, data, labelled):
    opened, rows = KnowledgeBase.open(kb), []
    linker = Linker.open(opened, store)

    def score(name, linker, documents, **options):
        scores = evaluate_links(linker, documents, **options).scores
        rows.append((name, *(scores[key].value if key in scores else None for key in (*SHOWN, "end_to_end_f1"))))

    for path in labelled[1:]:
        score(path.name, linker, list(Corpus(path, labels=True)))
    documents = list(Corpus(labelled[0], labels=True))
    batches, encode = list(linker.encoded_batches(documents)), linker.encoded_batches
    # The first set is scored many times, and encoding it once will do.
    linker.encoded_batches = lambda given: batches if given is documents else encode(given)
    score(labelled[0].name, linker, documents, end_to_end=True)
    references, stop_words = (
        read_references(data / "wikipedia-leads.jsonl.gz"),
        frozenset((data / "stop-words.txt").read_text().split()),
    )
    f1s = [
        description_f1(answer.description or answer.guess or "", references[gold.entity].definition, stop_words)
        for document, linked in zip(documents, linker.annotate([*chain(*batches)]), strict=True)
        for gold, answer in zip(document.mentions, linked.mentions, strict=True)
        if gold.entity in references and references[gold.entity].definition
    ]
    score("with no store", Linker.open(opened), documents)
    for kind in (kind for kind in WEIGHTS if kind != "name"):
        linker.ranker.weigher.weights = Weights.default(linker.pipeline.encoder.is_builtin, without=[kind])
        score(f"without {kind}", linker, documents)
    print_table(rows, ["", *SHOWN, "end_to_end_f1"])
    with tempfile.TemporaryDirectory() as scratch:
        embedding = run(KBINDEX, "embed", labelled[0], "--store", scratch).seconds
    linking = run(KBINDEX, "link", "--file", labelled[0], "--kb", kb, "--store", store, "--json").seconds
    print_table(
        [
            ("description F1", 100 * fmean(f1s) if f1s else None),
            ("link, seconds", linking),
            ("over embed's", linking / embedding),
        ]
    )


if __name__ == "__main__":
    main()
