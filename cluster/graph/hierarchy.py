"""Agglomerative clustering, which compares every pair and so suits small sets only."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from embedstore.vectors import Floats, Ints
from kbindex.core.errors import InputError

MOST_NODES = 15_000  # about 3 GB of distances


def require_small(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise InputError(
            f"Agglomerative clustering of {nodes:,} nodes needs about {12 * nodes**2 / 1e9:,.0f} GB; the limit is "
            f"{MOST_NODES:,} nodes. Use --method whispers, or lower --max-mentions."
        )


def merge_tree(unit_vectors: Floats, method: str = "average", distance: str = "cosine") -> NDArray[np.float64]:
    distances = np.maximum(1 - squareform(unit_vectors @ unit_vectors.T, checks=False), 0)
    tree: NDArray[np.float64] = linkage(np.sqrt(2 * distances) if distance == "euclidean" else distances, method)
    return tree


def agglomerate(unit_vectors: Floats, method: str, distance: str, threshold: float) -> Ints:
    if len(unit_vectors) < 2:
        return np.zeros(len(unit_vectors), np.int64)
    labels: Ints = fcluster(merge_tree(unit_vectors, method, distance), threshold, "distance").astype(np.int64)
    return labels
