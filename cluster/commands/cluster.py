"""`kbindex cluster`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args, get_type_hints

import click
import msgspec

from cluster.settings import ClusterSettings
from kbindex.core.commandline import examples, json_option, kb_option, store_option
from kbindex.core.output import print_record
from kbindex.kb import KnowledgeBase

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


def setting_options[Function: Callable[..., Any]](command: Function) -> Function:
    hints, defaults = get_type_hints(ClusterSettings), ClusterSettings()
    for name, text in reversed(_HELP.items()):
        default = getattr(defaults, name)
        kind = (
            click.Choice(get_args(hints[name].__value__))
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
