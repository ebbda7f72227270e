"""`embed` with BERT beside transformers in fp32, with given spans and from plain text. CORPUS has gold spans."""

import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks.embed_peers import without_spans
from benchmarks.measuring import BERT, KBINDEX, TAGGER, peer, run, timed
from embedstore import Corpus, Store
from embedstore.vectors import unit_rows
from kbindex.core.output import print_table


def span_f1(found, gold):
    return 200 * len(found & gold) / (len(found) + len(gold))


def stored(path):
    documents = enumerate(Store.open(path).documents())
    return {(n, *span): vector for n, each in documents for span, vector in zip(each.spans, each.vectors, strict=True)}


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--finder", "finders", multiple=True, help="Other finders to measure.")
def main(corpus, finders):
    documents = list(Corpus(corpus))
    gold = {(number, *span) for number, document in enumerate(documents) for span in document.spans}
    with tempfile.TemporaryDirectory() as scratch:
        store, reference, plain = Path(scratch, "store"), Path(scratch, "fp32.npz"), Path(scratch, "plain.jsonl")
        ours = run(KBINDEX, "embed", corpus, "--store", store, "--encoder", BERT).seconds
        rows = [("given spans: kbindex embed", ours, 1, None)]
        for name, size in (("fp32, a sentence at a time", 1), ("fp32, sorted batches of 32", 32)):
            seconds = run(*peer("embed_peers", "given_spans", corpus, size, reference)).seconds
            rows.append((name, seconds, seconds / ours, None))
        vectors, expected = stored(store), np.load(reference)
        actual = np.stack([vectors[tuple(span)] for span in expected["spans"].tolist()])
        cosine = float((unit_rows(actual) * unit_rows(expected["vectors"])).sum(1).mean())

        without_spans(corpus, plain)
        for number, finder in enumerate([TAGGER, *finders]):
            found = Path(scratch, f"found{number}")
            seconds = run(KBINDEX, "embed", plain, "--store", found, "--encoder", BERT, "--finder", finder).seconds
            ours = ours if number else seconds
            rows.append(
                (
                    f"plain text: kbindex embed {finder}",
                    seconds,
                    seconds / ours,
                    span_f1(set(stored(found)), gold),
                )
            )
        seconds = run(*peer("embed_peers", "plain_text", plain, reference)).seconds
        f1 = span_f1(set(map(tuple, np.load(reference)["spans"].tolist())), gold)
        rows.append(("NER pipeline, then fp32", seconds, seconds / ours, f1))
        print_table(rows, ["", "seconds", "times ours", "span F1"])

        opened = Store.open(store)
        needed = actual.nbytes + sum(len(document.text.encode()) for document in documents)
        reading, count = timed(lambda: sum(len(batch.vectors) for batch in opened.batches()))
        print_table(
            [
                ("mean cosine to fp32", cosine),
                ("store bytes over vectors and text", opened.info()["bytes"] / needed),
                ("vectors read a second", count / reading),
            ]
        )


if __name__ == "__main__":
    main()
