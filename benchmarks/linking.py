"""The default ranker with no store: from raw text beside other linkers, with spans given, and among namesakes.

DATA is the folder of research data, and SCORER the script that scores its `peers/`. WORK is the folder of KBs that
`training.ranker` left. Give --weights from a fit that left out the sets to be scored.
"""

import runpy
import tarfile
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import click
from msgspec import UNSET

from benchmarks.measuring import timed
from cluster.evaluation import gold_labels
from entitylink.default_ranker import DefaultRanker
from entitylink.evidence.networks import WEIGHTS_FILE, Weights
from kbindex import Corpus, Document, Linker, evaluate_links
from kbindex.core.output import print_table

PATH = click.Path(exists=True, path_type=Path)
weights_option = click.option("--weights", type=PATH, default=WEIGHTS_FILE)
SHOWN = "accuracy", "baseline_accuracy", "f1_with_nil", "candidate_recall", "confident_share", "confident_precision"
BANDS = (0, 0.5, 0.7, 0.9, 1.01)
GIVEN = [
    ("sample", "aida/dev.wikidata.jsonl.gz"),
    ("crowded", "aida/dev.wikidata.jsonl.gz"),
    ("sitelinked", "aida/dev.wikidata.jsonl.gz"),
    ("wikipedia", "aida/dev.wikipedia.jsonl.gz"),
    *(("sample", f"labelled/{name}.wikidata.jsonl.gz") for name in ("reuters128", "rss500", "tweeki")),
    ("sample", "formats/elevant-wiki-fair.jsonl.gz"),
]


def linker_with(kb, weights):
    linker = Linker.open(kb)
    linker.ranker = DefaultRanker(linker.kb, linker.pipeline.encoder, weights=Weights.read(weights))
    return linker


def from_raw_text(linker, data, scorer):
    scores = {}
    for path in sorted(data.glob("peers/*.jsonl.gz")):
        documents = scorer["read_jsonl"](path)
        linked = linker.link_corpus([Document(document["text"]) for document in documents])
        output = [{"mentions": each.rows()} for each in linked]
        scores[path.name.partition(".")[0]] = scorer["side_by_side"](documents, output)
    systems = next(iter(scores.values()))
    f1s = {system: [own[system][2] for own in scores.values()] for system in systems}
    print_table([(system, *own, fmean(own)) for system, own in f1s.items()], ["F1", *scores, "mean"])


def band_errors(linker, documents):
    """For each band of confidence, its links' precision less their mean confidence, and their number."""
    resolved = linker.kb.snapshot.resolve(gold_labels(documents))
    links = [
        (answer.confidence, answer.entity == resolved.get(gold.entity))
        for document, linked in zip(documents, linker.link_corpus(documents), strict=True)
        for gold, answer in zip(document.mentions or [], linked.mentions, strict=True)
        if answer.entity and gold.entity is not UNSET
    ]
    bands = ([right - sure for sure, right in links if low <= sure < high] for low, high in pairwise(BANDS))
    return [f"{100 * fmean(band):+.0f} ({len(band)})" if band else "" for band in bands]


def with_spans(kb, path, weights):
    linker, documents = linker_with(kb, weights), [d for d in Corpus(path, labels=True) if d.mentions]
    seconds, errors = timed(band_errors, linker, documents)
    scores = evaluate_links(linker, documents).scores
    return kb.name, path.name.removesuffix(".jsonl.gz"), *(scores[name].value for name in SHOWN), *errors, seconds


@click.command(help=__doc__)
@click.argument("data", type=PATH)
@click.argument("scorer", type=PATH)
@click.argument("work", type=PATH)
@weights_option
def main(data, scorer, work, weights):
    from_raw_text(linker_with(work / "sample", weights), data, runpy.run_path(str(scorer)))
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(data / "formats/wned-aquaint.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
        sets = [(kb, data / path) for kb, path in GIVEN] + [("sample", Path(scratch, "aquaint/aquaint.xml"))]
        rows = [with_spans(work / kb, path, weights) for kb, path in sets]
    print_table(rows, ["KB", "set", *SHOWN, *(f"from {low}" for low in BANDS[:-1]), "seconds"])


if __name__ == "__main__":
    main()
