"""hnswlib, used so that it is repeatable and its failures are noticed."""

import errno
import tempfile
from pathlib import Path

import hnswlib
import numpy as np
from numpy.typing import NDArray


class NearestIndex:
    """Nearest rows by Euclidean distance, which orders unit vectors as the cosine does."""

    def __init__(self, index: hnswlib.Index) -> None:
        self._index = index

    @classmethod
    def build(cls, vectors: NDArray[np.float32], effort: int = 200, seed: int = 0) -> NearestIndex:
        index = hnswlib.Index("l2", vectors.shape[1])
        index.init_index(len(vectors), M=16, ef_construction=effort, random_seed=seed)
        index.add_items(vectors, num_threads=1)  # a threaded build differs from run to run
        return cls(index)

    @classmethod
    def from_bytes(cls, content: NDArray[np.uint8], dimensions: int) -> NearestIndex:
        index = hnswlib.Index("l2", dimensions)
        with tempfile.TemporaryDirectory() as scratch:
            content.tofile(Path(scratch, "index"))
            index.load_index(str(Path(scratch, "index")))
        return cls(index)

    def to_bytes(self) -> NDArray[np.uint8]:
        with tempfile.TemporaryDirectory() as scratch:
            self._index.save_index(str(Path(scratch, "index")))
            content = np.fromfile(Path(scratch, "index"), np.uint8)
        if len(content) != self._index.index_file_size():  # hnswlib ignores write errors
            raise OSError(errno.ENOSPC, "No space left on device", scratch)
        return content

    def search(
        self, queries: NDArray[np.float32], k: int, effort: int
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The nearest rows and their squared distances. There are fewer than `k` if the index is smaller."""
        k = min(k, self._index.element_count)
        self._index.set_ef(max(k, effort))
        try:
            rows, distances = self._index.knn_query(queries, k)
        except RuntimeError:  # duplicates can cut the graph into parts smaller than k
            return self._search_exactly(queries, k)
        return rows.astype(np.int64), distances

    def _search_exactly(self, queries: NDArray[np.float32], k: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        from scipy.spatial import KDTree

        tree = KDTree(self._index.get_items(np.arange(self._index.element_count)))
        distances, rows = tree.query(queries, range(1, k + 1))
        return rows, distances.astype(np.float32) ** 2
