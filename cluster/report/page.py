"""The data behind the HTML report. It is bounded, so that a page for a million mentions still opens."""

from collections import defaultdict
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np

from cluster.graph.hierarchy import merge_tree
from cluster.graph.places import BLOCK, END, SERIAL, START
from cluster.saved import SavedClustering
from embedstore.sentences import sentence_around
from embedstore.vectors import Floats, Ints, unit_rows
from kbindex.core.errors import StorageError, require_extra
from kbindex.core.files import PathLike
from kbindex.core.publish import new_output, staged
from kbindex.kb import KnowledgeBase

MOST_NODES = 3000
NODES_PER_CLUSTER = 40
TREE_LEAVES = 50


def write_report(clustering: SavedClustering, path: PathLike, kb: KnowledgeBase | None, overwrite: bool) -> None:
    require_extra("report", "The report")
    target = new_output(path, overwrite)
    # With "<" escaped, no text can close the script element that holds the data.
    data = msgspec.json.encode(_page_data(clustering, kb)).decode().replace("<", "\\u003c")
    assets = files("cluster.report") / "assets"
    page = (assets / "report.html").read_text(encoding="utf-8")
    page = page.replace("/* script */", (assets / "report.js").read_text(encoding="utf-8")).replace("/* data */", data)
    with staged(target) as draft:
        draft.write_text(page, encoding="utf-8")


def _page_data(clustering: SavedClustering, kb: KnowledgeBase | None) -> dict[str, Any]:
    arrays, texts = clustering.arrays, clustering.texts
    clusters, names = arrays["node_clusters"], arrays["node_names"]
    degrees = np.bincount(arrays["edges"].ravel(), minlength=len(clusters))
    order = np.lexsort((-degrees, clusters))
    shown = order[np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order]) < NODES_PER_CLUSTER][
        :MOST_NODES
    ]
    shown, vectors, sentences = _examples(clustering, shown)
    slots = np.full(len(clusters), -1)
    slots[shown] = np.arange(len(shown))
    inside = (slots[arrays["edges"]] >= 0).all(1)
    sizes, mentions = clustering.cluster_sizes(), np.bincount(clustering.member_names, minlength=len(texts.names))

    def entity(name: int) -> str | None:
        return kb.current_id(texts.entities[name]) if kb else texts.entities[name]

    return {
        "title": f"{clustering.store.path.name}: {clustering.name}",
        "summary": {
            key: getattr(clustering.summary, key) for key in ("mentions", "names", "nodes", "edges", "clusters")
        },
        "nodes": [
            {
                "name": texts.names[name],
                "entity": entity(name),
                "description": texts.descriptions[name],
                "cluster": cluster,
            }
            | {"mentions": int(mentions[name]), "sentence": sentence, "x": round(x, 3), "y": round(y, 3)}
            for name, cluster, sentence, (x, y) in zip(
                names[shown].tolist(), clusters[shown].tolist(), sentences, _layout(vectors).tolist(), strict=True
            )
        ],
        "edges": [
            [*pair, round(w, 2)]
            for pair, w in zip(slots[arrays["edges"][inside]].tolist(), arrays["weights"][inside].tolist(), strict=True)
        ],
        "clusters": [
            {"id": cluster, "size": int(sizes[cluster]), "descriptions": texts.cluster_descriptions[cluster]}
            for cluster in np.unique(clusters[shown]).tolist()
        ],
        "tree": _tree(vectors, clusters[shown]),
        "sizes": np.column_stack(np.unique(sizes, return_counts=True)).tolist(),
        "degrees": np.column_stack(np.unique(degrees, return_counts=True)).tolist(),
    }


def _examples(clustering: SavedClustering, nodes: Ints) -> tuple[Ints, Floats, list[str]]:
    """For each node that still has a mention in the store, one mention's vector and sentence."""
    arrays = clustering.arrays
    codes = arrays["node_clusters"][nodes] << 32 | arrays["node_names"][nodes]
    members = clustering.member_clusters << 32 | clustering.member_names
    unused: defaultdict[int, list[int]] = defaultdict(list)
    for member in np.flatnonzero(np.isin(members, codes))[::-1].tolist():
        unused[int(members[member])].append(member)
    places = {
        node: arrays["places"][unused[code].pop()].tolist()
        for node, code in zip(nodes.tolist(), codes.tolist(), strict=True)
        if unused[code]
    }
    wanted: defaultdict[int, list[int]] = defaultdict(list)
    for node, place in places.items():
        wanted[place[SERIAL]].append(node)
    found = {}
    for block in clustering.store.blocks.each(
        sorted({p[BLOCK] for p in places.values()}), vectors=True, documents=True
    ):
        for stored, encoded in block.encoded():
            for node in wanted.get(stored.serial, ()):
                span = places[node][START], places[node][END]
                found[node] = (
                    encoded.vectors[encoded.spans.index(span)].copy(),
                    sentence_around(stored.text, span)[:400],
                )
    kept = [node for node in nodes.tolist() if node in found]
    if not kept:
        raise StorageError("The clustering's documents have left the store. Run `kbindex cluster` again.")
    vectors = unit_rows(unit_rows(np.stack([found[node][0] for node in kept])) - arrays["centre"])
    return np.array(kept), vectors, [found[node][1] for node in kept]


def _layout(vectors: Floats) -> Floats:
    """t-SNE coordinates from 0 to 1."""
    from sklearn.manifold import TSNE

    if len(vectors) < 5:
        return np.linspace((0.2, 0.2), (0.8, 0.8), len(vectors), dtype=np.float32)
    model = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), max_iter=500, angle=0.8, random_state=0)
    points: Floats = model.fit_transform(vectors)
    return (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)  # type: ignore[no-any-return]


def _tree(vectors: Floats, clusters: Ints) -> dict[str, Any] | None:
    from scipy.cluster.hierarchy import dendrogram

    leaves = np.unique(clusters)[:TREE_LEAVES]
    if len(leaves) < 2:
        return None
    drawn = dendrogram(
        merge_tree(unit_rows(np.stack([vectors[clusters == leaf].sum(0) for leaf in leaves]))), no_plot=True
    )
    lines = np.stack([drawn["dcoord"], np.array(drawn["icoord"]) / 10], axis=2).round(3)
    return {"leaves": leaves[drawn["leaves"]].tolist(), "lines": lines.tolist()}
