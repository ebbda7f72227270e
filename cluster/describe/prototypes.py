"""The vectors that a new mention is compared with: centroids or members, in an HNSW index."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.hnsw import NearestIndex
from embedstore.vectors import Floats, principal_axes, unit_rows
from kbindex.core.artefacts import Arrays

_FULL_WIDTH_AT_MOST = 5_000
_REDUCED_WIDTH = 144


@dataclass
class Prototypes:
    """Each has a cluster, and a name or else -1. Many of them are kept in fewer dimensions, along `axes`."""

    index: NearestIndex
    clusters: NDArray[np.int64]
    names: NDArray[np.int64]
    centre: Floats
    axes: Floats

    @classmethod
    def build(
        cls, vectors: NDArray[Any], clusters: NDArray[np.int64], names: NDArray[np.int64], centre: Floats
    ) -> Prototypes:
        if len(vectors) <= _FULL_WIDTH_AT_MOST:
            return cls(
                NearestIndex.build(unit_rows(vectors), 100), clusters, names, centre, np.empty((0, 0), np.float32)
            )
        axes = principal_axes(unit_rows(vectors[:: len(vectors) // 20_000 + 1]), _REDUCED_WIDTH)
        reduced = np.concatenate([unit_rows(vectors[at : at + 8192] @ axes) for at in range(0, len(vectors), 8192)])
        return cls(NearestIndex.build(reduced, 60), clusters, names, centre, axes)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Prototypes:
        index = NearestIndex.from_bytes(arrays["index"], arrays["axes"].shape[1] or len(arrays["centre"]))
        return cls(index, arrays["prototype_clusters"], arrays["prototype_names"], arrays["centre"], arrays["axes"])

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {"prototype_clusters": self.clusters, "prototype_names": self.names}
        return arrays | {"index": self.index.to_bytes(), "centre": self.centre, "axes": self.axes}

    def nearest(self, vectors: NDArray[Any], k: int) -> tuple[NDArray[np.int64], Floats]:
        """The prototypes nearest to each mention vector, and their cosines."""
        queries = unit_rows(vectors) - self.centre
        rows, distances = self.index.search(
            unit_rows(queries @ self.axes if self.axes.size else queries), k, max(k, 50)
        )
        return rows, np.asarray(1 - distances / 2, np.float32)
