"""`info`, `verify` and `export`, for a KB, a store or both."""

from pathlib import Path
from typing import Any

import click

import embedstore
import entitylink
from kbindex.core.commandline import PATH, examples, json_option, kb_option, refuse, store_option, typed
from kbindex.core.output import print_record
from kbindex.kb import KnowledgeBase, optional_kb


def _chosen(kb: Path | None, store: Path | None) -> tuple[Path | None, Path | None]:
    """A folder named on the command line outranks the other kind named only in the environment."""
    if not (kb or store):
        raise click.UsageError("Give --kb or --store.")
    return kb, None if typed("kb", "store") == ["--kb"] else store


@click.command(epilog=examples("info --kb wikidata", "info --store news --json"))
@kb_option(required=False)
@store_option(required=False)
@json_option
def info(kb: Path | None, store: Path | None, as_json: bool) -> None:
    """Say what a KB or a store holds, and how it was made."""
    kb, store = _chosen(kb, store)
    opened = optional_kb(kb)
    facts: dict[str, Any] = opened.info() if opened else {}
    if store:
        from cluster import clustering
        from entitylink import rankers

        held = embedstore.Store.open(store)
        made = {
            "clusterings": clustering.clusterings(held).summaries(opened, held.manifest),
            "models": rankers.rankers(held).summaries(opened, held.manifest),
        }
        facts = held.info() | ({"entities": facts["entities"]} if facts else {}) | made
        for kind, each in {} if as_json else made.items():
            facts[kind] = [name + " (stale)" * summary["stale"] for name, summary in each.items()]
    print_record(facts, as_json)


@click.command(epilog=examples("verify --kb wikidata --repair", "verify --store news"))
@kb_option(required=False)
@store_option(required=False)
@click.option("--repair", is_flag=True, help="Make again whatever is damaged and can be made again.")
def verify(kb: Path | None, store: Path | None, repair: bool) -> None:
    """Check a KB or a store for damage."""
    kb, store = _chosen(kb, store)
    if kb:
        KnowledgeBase.verify(kb, repair=repair)
        print(f"{kb} is sound.")
    if store:
        embedstore.Store.verify(store, repair=repair)
        print(f"{store} is sound.")


@click.command(
    epilog=examples(
        "export tables --kb wikidata",
        "export people --class Q5 --kb wikidata",
        "export vectors.parquet --store news",
        "export graph.graphml --store news",
    )
)
@click.argument("output", type=PATH)
@kb_option(required=False)
@store_option(required=False)
@click.option("--class", "classes", multiple=True, metavar="ID", help="Write a small KB of this class; repeatable.")
@click.option("--clustering", default="default", metavar="NAME", help="Which of the store's clusterings.")
def export(output: Path, kb: Path | None, store: Path | None, classes: tuple[str, ...], clustering: str) -> None:
    """Export a KB as a folder of Parquet files or as a smaller KB.

    From a store, OUTPUT's suffix chooses: .npy or .parquet for vectors, .csv for clusters, .graphml for their graph.
    """
    kb, store = _chosen(kb, store)
    opened = optional_kb(kb)
    if classes or not (store and output.suffix in (".csv", ".graphml")):
        refuse("but for a store's .csv or .graphml", "clustering")
    if classes or (opened and not output.suffix):
        refuse("when the KB is exported", "store")
    if opened and classes:
        opened.extract(output, classes)
    elif opened and not (store and output.suffix):
        opened.export(output)
    elif store and output.suffix in (".csv", ".graphml"):
        entitylink.Clustering.open(opened, store, clustering).export(output, opened)
    elif store and not classes:
        embedstore.Store.open(store).export(output)
    else:
        raise click.UsageError("--class needs --kb.")
    print(output)
