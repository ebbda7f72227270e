"""A clustering's graph as GraphML, and its clusters as CSV."""

from itertools import chain
from pathlib import Path

from cluster.saved import SavedClustering
from kbindex.core.errors import InputError, require_extra
from kbindex.core.files import PathLike
from kbindex.core.output import printable
from kbindex.core.publish import new_output, staged
from kbindex.core.tables.writing import write_csv
from kbindex.kb import KnowledgeBase


def export(clustering: SavedClustering, path: PathLike, kb: KnowledgeBase | None) -> None:
    writers = {".csv": _write_csv, ".graphml": _write_graphml}
    if Path(path).suffix not in writers:
        raise InputError(f"Cannot tell what to write to {path}. End its name with .csv or .graphml.")
    with staged(new_output(path)) as draft:
        writers[Path(path).suffix](clustering, draft, kb)


def _write_csv(clustering: SavedClustering, path: Path, kb: KnowledgeBase | None) -> None:
    described = clustering.texts.cluster_descriptions
    header = ("cluster", "cluster_description", "name", "entity", "description", "mentions")
    rows = (
        (n.cluster, "".join(described[n.cluster][:1]), n.name, n.entity, n.description, n.mentions)
        for n in clustering.names(kb)
    )
    with path.open("wb") as file:
        write_csv(chain([header], rows), file)


def _write_graphml(clustering: SavedClustering, path: Path, _: KnowledgeBase | None) -> None:
    require_extra("report", "GraphML")
    import networkx

    arrays, texts, graph = clustering.arrays, clustering.texts, networkx.Graph()
    for node, (name, cluster) in enumerate(
        zip(arrays["node_names"].tolist(), arrays["node_clusters"].tolist(), strict=True)
    ):
        graph.add_node(
            node, name=printable(texts.names[name]), description=printable(texts.descriptions[name]), cluster=cluster
        )
    weights = (round(weight, 4) for weight in arrays["weights"].tolist())
    graph.add_weighted_edges_from(
        (*edge, weight) for edge, weight in zip(arrays["edges"].tolist(), weights, strict=True)
    )
    with path.open("wb") as file:
        networkx.write_graphml(graph, file, named_key_ids=True)
