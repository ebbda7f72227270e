"""Span F1 of the built-in model beside another finder, as written and in lower case. DATA is the research data."""

import json
from pathlib import Path

import click

from benchmarks.measuring import TAGGER
from embedstore.pipeline import Pipeline
from kbindex import Corpus, Document
from kbindex.core.output import print_table
from kbindex.core.text import read_lines


def gold_sets(data):
    """Each set as texts with the part that is scored, the gold spans, and the spans that count neither way."""
    for name in ("aida-dev", "reuters-128", "oke-2016", "wiki-fair"):
        documents = map(json.loads, read_lines(data / f"peers/{name}.jsonl.gz"))
        yield (
            name,
            [
                (d["text"], d["scored"], [g["link"][:2] for g in d["gold"]], [link[:2] for link in d["allowed"]])
                for d in documents
            ],
        )
    for name, path in (
        ("tweeki", "labelled/tweeki.wikidata.jsonl.gz"),
        ("aida-dev, by lines", "aida/dev.wikidata.jsonl.gz"),
    ):
        yield name, [(d.text, (0, len(d.text)), d.spans, []) for d in Corpus(data / path)]


def span_f1(finder, documents, lower):
    texts = ["".join(c.lower()[0] for c in text) if lower else text for text, *_ in documents]
    right = found = wanted = 0
    for (_, (first, last), gold, allowed), spans in zip(
        documents, Pipeline(None, finder).spans([Document(text) for text in texts]), strict=True
    ):
        gold = set(map(tuple, gold))
        spans = {span for span in spans if first <= span[0] and span[1] <= last} - (set(map(tuple, allowed)) - gold)
        right, found, wanted = right + len(spans & gold), found + len(spans), wanted + len(gold)
    return round(200 * right / (found + wanted), 1)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--finder", "finders", multiple=True, default=["builtin", TAGGER])
def main(data, finders):
    columns = [(finder, lower) for finder in finders for lower in (False, True)]
    rows = [(name, *(span_f1(finder, own, lower) for finder, lower in columns)) for name, own in gold_sets(data)]
    print_table(rows, ["", *(finder + ", lower case" * lower for finder, lower in columns)])


if __name__ == "__main__":
    main()
