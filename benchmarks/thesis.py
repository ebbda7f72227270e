"""The thesis's Tables 4.7 and 4.8, from the research data in DATA. Stores are kept in FOLDER, so a run resumes."""

from pathlib import Path

import click

from benchmarks.measuring import BERT, timed
from cluster.describe.rouge import MEASURES
from cluster.evaluation import evaluate_descriptions, read_references
from embedstore import Corpus, Store
from embedstore.documents import in_batches
from entitylink import Clustering, Describer
from kbindex import KnowledgeBase
from kbindex.core.output import print_table


def table_4_7(kb, data, folder):
    glove, thesis = str(data / "vectors/glove.6B.50d.subset.txt.gz"), {"thesis": True}
    for name, store, encoder, settings in (
        ("SFGC-bert", "bert", BERT, thesis),
        ("MNN-bert", "bert", BERT, thesis | {"method": "none"}),
        ("SFGC-SE", "glove", glove, thesis),
        ("SFGC-roberta", "roberta", "FacebookAI/roberta-base", thesis),
        ("MGC-bert", "bert", BERT, thesis | {"nodes": "mention"}),
        ("SFHC-bert", "bert", BERT, thesis | {"method": "agglomerative"}),
        ("default", "builtin", None, {}),
    ):
        Store.embed(data / "aida/train.spans.jsonl.gz", folder / store, encoder=encoder)
        clustering = Clustering.build(kb, folder / store, name, rebuild=True, **settings)
        if name in ("SFGC-bert", "MGC-bert"):
            seconds, shape = timed(clustering.statistics)
            print(f"{name}: {shape.nodes} nodes, S {shape.s:.1f}, omega {shape.omega:.2f}, in {seconds:.1f} s")
        yield name, clustering


def table_4_8(kb, data, folder):
    store, batches = folder / "wikipedia", in_batches(Corpus(sorted((data / "text").iterdir())), 1_000_000)
    for size in (20_000, 30_000, 100_000):
        # Some more, since the exact rule keeps fewer mentions than the default one.
        while not (store / "data.mdb").exists() or Store.open(store).manifest.mentions < 1.15 * size:
            Store.embed(next(batches), store, kb=kb, encoder=BERT, finder="names", only="unambiguous")
        for name, thesis in (("SFGC-bert", True), ("our method, BERT", False)):
            yield f"{name}, {size:,}", Clustering.build(kb, store, name, thesis=thesis, rebuild=True, max_mentions=size)


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(["4.7", "4.8"]))
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
def main(table, kb, data, folder):
    kb, dev, rows = KnowledgeBase.open(kb), list(Corpus(data / "aida/dev.wikidata.jsonl.gz", labels=True)), []
    references, stop_words = (
        read_references(data / "wikipedia-leads.jsonl.gz"),
        frozenset((data / "stop-words.txt").read_text().split()),
    )
    for name, clustering in {"4.7": table_4_7, "4.8": table_4_8}[table](kb, data, folder):
        report = evaluate_descriptions(
            Describer.open(kb, clustering.store, clustering.name), dev, references, stop_words=stop_words
        )
        rows.append((name, clustering.summary.mentions, report.scores.f1, *report.scores.rouge_best.values()))
    rows.append(("constant", None, report.constant_scores.f1, *report.constant_scores.rouge_best.values()))
    print_table(rows, ["", "mentions", "F1", *(f"ROUGE-{name}" for name in MEASURES)])


if __name__ == "__main__":
    main()
