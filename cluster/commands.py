"""`cluster`, `describe` and `report`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args, get_type_hints

import click
import msgspec

from cluster.settings import ClusterSettings
from embedstore.commands import corpus_options, finder_option, take_corpus, text_or_file
from kbindex.core.commandline import PATH, Function, examples, json_option, kb_option, store_option
from kbindex.core.output import print_json, print_record, print_table, printable
from kbindex.kb import KnowledgeBase, optional_kb

clustering_option = click.option(
    "--clustering", default="default", metavar="NAME", help="Which of the store's clusterings."
)
clusterings_option = click.option(
    "--clustering",
    "clusterings",
    multiple=True,
    default=["default"],
    metavar="NAME",
    help="Clusterings to search; repeatable.",
)
_HELP = {
    "anchors": "Which mentions count as unambiguous.",
    "nodes": "Merge a name's mentions into one node, or not.",
    "method": "Chinese Whispers, agglomerative, or each mention by itself.",
    "describer": "How descriptions are made.",
    "assign": "What a new mention is compared with.",
    "k": "Neighbours of each mention.",
    "min_similarity": "Drop weaker edges.",
    "weighting": "What divides a neighbour's vote.",
    "rounds": "Rounds of Chinese Whispers.",
    "linkage": "For the agglomerative method.",
    "distance": "For the agglomerative method.",
    "threshold": "The distance at which merging stops.",
    "seed": "The same seed gives the same clusters.",
    "max_mentions": "Past this many, work from a sample.",
}


def setting_options(command: Function) -> Function:
    hints, defaults = get_type_hints(ClusterSettings), ClusterSettings()
    for name, text in reversed(_HELP.items()):
        default = getattr(defaults, name)
        kind = (
            click.Choice(get_args(hints[name]))
            if isinstance(default, str)
            else int
            if isinstance(default, int)
            else float
        )
        text += "" if default is None else f"  [default: {default}]"
        command = click.option(f"--{name.replace('_', '-')}", type=kind, help=text)(command)
    return command


@click.command(
    epilog=examples(
        "cluster --kb wikidata --store news", "cluster --thesis --name thesis --statistics --kb wikidata --store news"
    )
)
@kb_option()
@store_option()
@click.option("--name", default="default", help="A store holds several clusterings, each under its name.")
@click.option("--thesis", is_flag=True, help="Start from the thesis's method: exact anchors, no centring, LLR.")
@setting_options
@click.option("--centre/--no-centre", default=None, help="Subtract the mean vector.  [default: centre]")
@click.option("--source", "sources", multiple=True, metavar="FILE", help="Use only the documents of this source.")
@click.option("--rebuild", is_flag=True, help="Make the clusters anew instead of letting new mentions join them.")
@click.option("--statistics", is_flag=True, help="Also measure the graph: degrees, bridges, S and omega.")
@json_option
def cluster(kb: Path, store: Path, name: str, statistics: bool, as_json: bool, **settings: Any) -> None:
    """Cluster a store's unambiguous mentions, and describe the clusters."""
    from cluster.clustering import Clustering

    made = Clustering.build(KnowledgeBase.open(kb), store, name, **settings)
    counts = {key: getattr(made.summary, key) for key in ("mentions", "names", "nodes", "edges", "clusters", "joined")}
    counts |= {"sampled_from": made.summary.sampled_from} if made.summary.sampled_from else {}
    print_record(counts | (msgspec.to_builtins(made.statistics()) if statistics else {}), as_json)


@click.command(
    epilog=examples(
        "describe 'The Jaguar sped down the highway.' --kb wikidata --store news",
        "describe --file new.jsonl --json --kb wikidata --store news",
    )
)
@text_or_file
@kb_option(required=False)
@store_option()
@clusterings_option
@click.option("--other-store", "other_stores", multiple=True, type=PATH, help="Search this store's clusters too.")
@finder_option
@corpus_options
@json_option
def describe(text: str | None, file: Path | None, kb: Path | None, store: Path, as_json: bool, **options: Any) -> None:
    """Guess what kind of thing each mention in a text is, from the clusters alone."""
    from cluster.describing import Describer

    corpus = take_corpus([file] if file else [], options)
    describer = Describer.open(optional_kb(kb), store, **options)
    documents: Iterable[Any] = [describer.describe(text)] if text is not None else describer.describe_corpus(corpus)
    if as_json:
        print_json(documents)
        return
    for document in documents:
        if file:
            print(printable(f"{document.id or document.text[:70]}:"))
        rows = [
            (mention.text, "; ".join([mention.caption(), *mention.descriptions[1:3]])) for mention in document.mentions
        ]
        print_table(rows or [("No mentions found.", "")], indent="  " * bool(file))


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
