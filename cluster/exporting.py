"""A clustering's graph as GraphML, and its clusters as CSV."""

from itertools import chain
from pathlib import Path

from cluster.clustering import Clustering
from kbindex import KnowledgeBase
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike
from kbindex.core.output import printable
from kbindex.core.publish import new_output, staged
from kbindex.core.tables.writing import write_csv


def export(clustering: Clustering, path: PathLike, kb: KnowledgeBase | None) -> None:
    writers = {".csv": _write_csv, ".graphml": _write_graphml}
    if Path(path).suffix not in writers:
        raise InputError(f"Cannot tell what to write to {path}. End its name with .csv or .graphml.")
    with staged(new_output(path)) as draft:
        writers[Path(path).suffix](clustering, draft, kb)


def _write_csv(clustering: Clustering, path: Path, kb: KnowledgeBase | None) -> None:
    described = clustering.texts.cluster_descriptions
    header = ("cluster", "cluster_description", "name", "entity", "description", "mentions")
    rows = (
        (n.cluster, "".join(described[n.cluster][:1]), n.name, n.entity, n.description, n.mentions)
        for n in clustering.names(kb)
    )
    with path.open("wb") as file:
        write_csv(chain([header], rows), file)


def _write_graphml(clustering: Clustering, path: Path, _: KnowledgeBase | None) -> None:
    from xml.sax.saxutils import escape

    arrays, texts = clustering.arrays, clustering.texts

    def data(key: str, value: object) -> str:
        return f'<data key="{key}">{escape(printable(str(value)))}</data>'

    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for key, owner, kind in (
            ("name", "node", "string"),
            ("description", "node", "string"),
            ("cluster", "node", "int"),
            ("weight", "edge", "double"),
        ):
            file.write(f'<key id="{key}" for="{owner}" attr.name="{key}" attr.type="{kind}"/>\n')
        file.write('<graph edgedefault="undirected">\n')
        for node, (name, cluster) in enumerate(
            zip(arrays["node_names"].tolist(), arrays["node_clusters"].tolist(), strict=True)
        ):
            fields = (
                data("name", texts.names[name])
                + data("description", texts.descriptions[name])
                + data("cluster", cluster)
            )
            file.write(f'<node id="{node}">{fields}</node>\n')
        for (source, target), weight in zip(arrays["edges"].tolist(), arrays["weights"].tolist(), strict=True):
            file.write(f'<edge source="{source}" target="{target}">{data("weight", round(weight, 4))}</edge>\n')
        file.write("</graph>\n</graphml>\n")
