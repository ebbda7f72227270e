"""`kbindex export`, for a KB, a store or both."""

from pathlib import Path

import click

import embedstore
import entitylink
from cluster.commands.options import clustering_option
from entitylink.commands.options import chosen_folders
from kbindex.commands.options import memory_option
from kbindex.core.commandline import PATH, examples, kb_option, refuse, store_option
from kbindex.kb import optional_kb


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
@clustering_option
@memory_option
def export(
    output: Path, kb: Path | None, store: Path | None, classes: tuple[str, ...], clustering: str, memory: str | None
) -> None:
    """Export a KB as a folder of Parquet files or as a smaller KB.

    From a store, OUTPUT's suffix chooses: .npy or .parquet for vectors, .csv for clusters, .graphml for their graph.
    """
    kb, store = chosen_folders(kb, store)
    opened = optional_kb(kb)
    if classes or not (store and output.suffix in (".csv", ".graphml")):
        refuse("but for a store's .csv or .graphml", "clustering")
    if classes or (opened and not output.suffix):
        refuse("when the KB is exported", "store")
    elif store:
        refuse("when a store is exported", "memory")
    if opened and classes:
        opened.extract(output, classes, memory=memory)
    elif opened and not (store and output.suffix):
        opened.export(output, memory=memory)
    elif store and output.suffix in (".csv", ".graphml"):
        entitylink.Clustering.open(opened, store, clustering).export(output, opened)
    elif store and not classes:
        embedstore.Store.open(store).export(output)
    else:
        raise click.UsageError("--class needs --kb.")
    print(output)
