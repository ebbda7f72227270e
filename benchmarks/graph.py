"""The neighbour graph beside hnswlib at its defaults, and Chinese Whispers beside the `chinese-whispers` package."""

from pathlib import Path

import chinese_whispers as reference
import click
import hnswlib
import networkx as nx
import numpy as np

from benchmarks.measuring import timed
from cluster.graph.neighbours import nearest_mentions, pack
from cluster.graph.whispers import chinese_whispers, merged_edges
from embedstore import Store
from embedstore.vectors import unit_rows
from kbindex.core.output import print_table
from kbindex.names import name_key


def first_mentions(store, count):
    vectors, surfaces = [], []
    for batch in store.batches():
        vectors.append(batch.vectors)
        surfaces += batch.surfaces
        if len(surfaces) >= count:
            break
    return unit_rows(np.concatenate(vectors)[:count]), np.unique(
        [name_key(s) for s in surfaces[:count]], return_inverse=True
    )[1]


def plain_hnsw(vectors, names):
    index = hnswlib.Index("cosine", vectors.shape[1])
    index.init_index(len(vectors))
    index.add_items(vectors)
    rows, distances = index.knn_query(vectors, 64)
    return np.sort(np.where(names[rows] == names[:, None], -2, 1 - distances), axis=1)[:, :-4:-1]


def share_exact(scores, vectors, names):
    """The share of a sample's exact edges that were found. Of equally near mentions, any will do."""
    sample = np.random.default_rng(0).permutation(len(names))[:2000]
    exact = np.where(names[sample, None] == names, -2, vectors[sample] @ vectors.T)
    return 100 * float((scores[sample] >= np.partition(exact, -3, axis=1)[:, [-3]] - 1e-4).mean())


@click.command(help=__doc__)
@click.argument("store", type=click.Path(exists=True, path_type=Path))
@click.option("--mentions", default=100_000)
def main(store, mentions):
    vectors, names = first_mentions(Store.open(store), mentions)
    nearest_mentions(pack(vectors[:300]), names[:300], 3, False)  # loads the compiled code
    ours, (found, scores) = timed(lambda: nearest_mentions(pack(vectors), names, 3, False))
    theirs, plain = timed(plain_hnsw, vectors, names)
    print_table(
        [
            (
                label,
                len(names),
                seconds,
                seconds / ours,
                share_exact(each, vectors, names),
                int((each[:, -1] < -1).sum()),
            )
            for label, seconds, each in (("kbindex", ours, scores), ("hnswlib, 64", theirs, plain))
        ],
        ["graph", "mentions", "seconds", "times ours", "% of exact edges", "short rows"],
    )

    edges, weights = merged_edges(names, found, scores, None)
    size, graph = int(names.max()) + 1, nx.Graph()
    graph.add_weighted_edges_from((a, b, w) for (a, b), w in zip(edges.tolist(), weights.tolist(), strict=True))
    chinese_whispers(size, edges, weights, "degree", 1, 0)
    ours, labels = timed(chinese_whispers, size, edges, weights, "degree", 3, 0)
    theirs, _ = timed(reference.chinese_whispers, graph, weighting="linear", iterations=3, seed=0)
    rows = []
    for label, seconds, each in (
        ("kbindex", ours, dict(enumerate(labels))),
        ("package", theirs, dict(graph.nodes(data="label"))),
    ):
        groups = nx.utils.groups(each).values()
        rows.append((label, seconds, seconds / ours, len(groups), nx.community.modularity(graph, groups)))
    print_table(rows, ["whispers", "seconds", "times ours", "clusters", "modularity"])


if __name__ == "__main__":
    main()
