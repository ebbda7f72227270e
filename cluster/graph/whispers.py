"""The undirected, weighted graph of nearest mentions, and Chinese Whispers on it."""

import numpy as np
from scipy.sparse import csr_array

from cluster.settings import Weighting
from embedstore.vectors import Floats, Ints
from kbindex.core.compiling import compiled


def merged_edges(nodes: Ints, found: Ints, scores: Floats, threshold: float | None) -> tuple[Ints, Floats]:
    """The edges between the mentions' nodes, each once, with the largest of its weights."""
    kept = (found >= 0) & (scores >= (-1 if threshold is None else threshold))
    ends = np.sort(np.column_stack([nodes[np.nonzero(kept)[0]], nodes[found[kept]]]), axis=1)
    codes = ends[:, 0] << 32 | ends[:, 1]
    order = np.lexsort((-scores[kept], codes))
    firsts = order[np.flatnonzero(np.diff(codes[order], prepend=-1))]
    return ends[firsts], scores[kept][firsts]


def adjacency(size: int, edges: Ints, weights: Floats | None = None) -> csr_array:
    values = np.ones(len(edges), np.float32) if weights is None else weights
    return csr_array((np.tile(values, 2), (edges.T.ravel(), edges[:, ::-1].T.ravel())), shape=(size, size))


def chinese_whispers(size: int, edges: Ints, weights: Floats, weighting: Weighting, rounds: int, seed: int) -> Ints:
    """A label for each node. A neighbour's vote is its edge's weight, divided as `weighting` says."""
    graph = adjacency(size, edges, weights)
    degrees = np.diff(graph.indptr)[graph.indices]
    votes = graph.data / {"degree": degrees, "log": np.log2(degrees + 1.0), "none": 1.0}[weighting]
    labels, rng = np.arange(size), np.random.default_rng(seed)
    for _ in range(rounds):
        if not _whisper(rng.permutation(size), graph.indptr, graph.indices, votes.astype(np.float64), labels):
            break
    return labels


@compiled
def _whisper(order: Ints, starts: Ints, neighbours: Ints, votes: Floats, labels: Ints) -> bool:
    totals, changed = np.zeros(len(labels)), False
    for node in order:
        around = neighbours[starts[node] : starts[node + 1]]
        for at, neighbour in enumerate(around):
            totals[labels[neighbour]] += votes[starts[node] + at]
        best, most = labels[node], -np.inf
        for neighbour in around:
            if totals[labels[neighbour]] > most:
                best, most = labels[neighbour], totals[labels[neighbour]]
        for neighbour in around:
            totals[labels[neighbour]] = 0
        changed |= best != labels[node]
        labels[node] = best
    return changed
