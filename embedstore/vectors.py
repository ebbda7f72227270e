"""The linear algebra that several packages share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Ints = NDArray[np.int64]


def unit_rows(vectors: NDArray[Any]) -> Floats:
    """Rows of length one in float32. A row of zeros stays so."""
    rows = vectors.astype(np.float32)
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]
    return rows


def principal_axes(sample: Floats, most: int) -> Floats:
    """The directions of most variance, as columns."""
    from threadpoolctl import threadpool_limits

    centred = sample - sample.mean(0)
    with threadpool_limits(1, "blas"):  # on a busy machine, threads make this thirty times slower
        ascending = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1]
    axes: Floats = ascending[:, ::-1][:, :most].astype(np.float32)
    return axes


def ridge_map(parts: Iterable[tuple[Floats, Floats, Floats]], penalty: float) -> Floats:
    """The linear map from inputs to targets, by weighted ridge regression. A part has inputs, targets and weights."""
    gram = cross = np.zeros(())
    for inputs, targets, weights in parts:
        weighted = inputs * weights[:, None]
        gram, cross = gram + weighted.T @ inputs, cross + weighted.T @ targets
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), cross).astype(np.float32)
