"""`kbindex report`."""

from pathlib import Path

import click

from cluster.commands.options import clustering_option
from kbindex.core.commandline import PATH, examples, kb_option, store_option
from kbindex.kb import optional_kb


@click.command(epilog=examples("report clusters.html --kb wikidata --store news"))
@click.argument("output", type=PATH, default="report.html")
@kb_option(required=False)
@store_option()
@clustering_option
@click.option("--overwrite", is_flag=True, help="Replace OUTPUT if it exists.")
def report(output: Path, kb: Path | None, store: Path, clustering: str, overwrite: bool) -> None:
    """Write a self-contained HTML page that shows the clusters."""
    from cluster.clustering import Clustering

    opened = optional_kb(kb)
    Clustering.open(opened, store, clustering).report(output, opened, overwrite=overwrite)
    print(output)
