"""Each mention's nearest mentions, at a cost that frequent names do not blow up.

A frequent name would fill its own HNSW lists. So the index holds only a few mentions of each name, in few dimensions,
and shows which names lie near. Those names' other mentions are then searched by name, and all finds are scored in full.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from embedstore.hnsw import NearestIndex
from kbindex.core.progress import progress
from kbindex.core.tasks import core_count

# Unit vectors times SCALE: half the size of float32, more precise than float16, and quick to multiply.
Packed: TypeAlias = NDArray[np.int16]
Rows: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float32]

SCALE = 32767
_DIMENSIONS = 192
_PER_NAME = 8
_ASKED = 64
_BUILD_EFFORT = 60
_NAMES_SEARCHED = 8
_LARGEST_SCAN = 4000  # a name with more mentions gets an index of its own
_CHUNK = 8192


def pack(unit_vectors: Floats) -> Packed:
    return np.rint(unit_vectors * SCALE).astype(np.int16)


def unpack(vectors: Packed) -> Floats:
    return vectors * np.float32(1 / SCALE)


def nearest_mentions(vectors: Packed, names: Rows, k: int, same_name: bool, seed: int = 0) -> tuple[Rows, Floats]:
    """Each row's `k` nearest rows and their cosines, best first. -1 fills in where there are not enough."""
    search = _Search(vectors, names, k, same_name, np.random.default_rng(seed))
    with ThreadPoolExecutor(core_count()) as search.pool:
        search.search_names(search.search_sample())
        search.repair()
    return search.found, search.scores


class _Search:
    pool: ThreadPoolExecutor

    def __init__(self, vectors: Packed, names: Rows, k: int, same_name: bool, rng: np.random.Generator) -> None:
        self.vectors, self.names, self.k, self.same_name = vectors, names, k, same_name
        self.found = np.full((len(names), k), -1, np.int64)
        self.scores = np.full((len(names), k), -2, np.float32)
        self.reduced = _reduced(vectors, rng)
        shuffled = rng.permutation(len(names))
        self.by_name = shuffled[np.argsort(names[shuffled], kind="stable")]
        self.sizes = np.bincount(names)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.sample = rng.permutation(self.by_name[np.arange(len(names)) - self.starts[names[self.by_name]] < _PER_NAME])

    def search_sample(self) -> Rows:
        """Score the sampled mentions near each row, and return the sampled-from names nearest to it."""
        index = NearestIndex.build(self.reduced[self.sample], _BUILD_EFFORT)
        wanted = np.full((len(self.names), _NAMES_SEARCHED + self.k), -1, np.int32)
        with progress("Finding neighbours", len(self.names), " mentions") as bar:
            for start in range(0, len(self.names), _CHUNK):
                rows = self.by_name[start : start + _CHUNK]  # neighbours in this order share their cache lines
                candidates = self.sample[index.search(self.reduced[rows], _ASKED + 4 * self.k, 0)[0]]
                scores = self.offer(rows, candidates)
                _nearest_names(rows, candidates, scores, self.names, self.sizes > _PER_NAME, self.same_name, wanted)
                bar.update(len(rows))
        return wanted  # type: ignore[return-value]

    def search_names(self, wanted: Rows) -> None:
        order = np.argsort(wanted, axis=None, kind="stable")
        bounds = np.searchsorted(wanted.ravel()[order], np.arange(len(self.sizes) + 1))
        with progress("Searching near names", bounds[-1] - bounds[0], " mentions") as bar:
            for name in np.flatnonzero(np.diff(bounds)):
                askers = order[bounds[name] : bounds[name + 1]] // wanted.shape[1]
                search = self._searcher(self.by_name[self.starts[name] : self.starts[name + 1]])
                for start in range(0, len(askers), _CHUNK):
                    rows = askers[start : start + _CHUNK]
                    self.offer(rows, search(self.reduced[rows]))
                bar.update(len(askers))

    def repair(self) -> None:
        """Rows that are still short are compared with every row."""
        short = np.flatnonzero(self.found[:, -1] < 0)
        for start in range(0, len(self.sample) if len(short) else 0, 64):
            candidates = self.sample[start : start + 64]
            self.offer(short, np.tile(candidates, (len(short), 1)))

    def offer(self, rows: Rows, candidates: Rows) -> Floats:
        scores = np.empty(candidates.shape, np.float32)

        def work(part: slice) -> None:
            _offer(rows[part], candidates[part], scores[part], self.vectors, self.names, self.same_name, self.found, self.scores)

        parts: Iterable[slice] = [slice(at, at + 512) for at in range(0, len(rows), 512)]
        list((self.pool.map if len(rows) > 512 else map)(work, parts))
        return scores

    def _searcher(self, members: Rows) -> Callable[[Floats], Rows]:
        targets, count = self.reduced[members], min(2 * self.k + 2, len(members))
        if len(members) > _LARGEST_SCAN:
            _, distinct = np.unique(targets[:, :8].copy().view("V32"), return_index=True)
            distinct.sort()
            index = NearestIndex.build(targets[distinct], _BUILD_EFFORT)
            return lambda queries: members[distinct[index.search(queries, count, 4 * count)[0]]]
        halves = np.einsum("ij,ij->i", targets, targets) / 2
        return lambda queries: members[_largest(queries @ targets.T, halves, count)]


def principal_axes(sample: Floats) -> Floats:
    centred = sample - sample.mean(0)
    axes: Floats = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1][:, :_DIMENSIONS].astype(np.float32)
    return axes


def _reduced(vectors: Packed, rng: np.random.Generator) -> Floats:
    axes = principal_axes(unpack(vectors[np.sort(rng.permutation(len(vectors))[:20_000])]))
    reduced = np.zeros((len(vectors), max(8, axes.shape[1])), np.float32)
    for start in range(0, len(vectors), _CHUNK):
        reduced[start : start + _CHUNK, : axes.shape[1]] = unpack(vectors[start : start + _CHUNK]) @ axes
    return reduced


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _insert(best: Rows, values: Floats, item: int, value: float) -> None:
    at = len(best) - 1
    while at and values[at - 1] < value:
        best[at], values[at] = best[at - 1], values[at - 1]
        at -= 1
    best[at], values[at] = item, value


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _offer(
    rows: Rows, candidates: Rows, out: Floats, vectors: Packed, names: Rows, same_name: bool, found: Rows, scores: Floats
) -> None:
    for at, row in enumerate(rows):
        own = vectors[row]
        for slot, other in enumerate(candidates[at]):
            out[at, slot] = -2
            if other != row and (same_name or names[other] != names[row]):
                theirs, total = vectors[other], np.int32(0)
                for axis in range(len(own)):
                    total = np.int32(total + np.int32(own[axis]) * np.int32(theirs[axis]))
                out[at, slot] = total / SCALE**2
                if out[at, slot] > scores[row, -1] and other not in found[row]:
                    _insert(found[row], scores[row], other, out[at, slot])


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _nearest_names(
    rows: Rows, candidates: Rows, scores: Floats, names: Rows, sampled: NDArray[np.bool_], same_name: bool, wanted: Rows
) -> None:
    for at, row in enumerate(rows):
        count = 0
        if same_name and sampled[names[row]]:
            wanted[row, 0], count = names[row], 1
        for slot in np.argsort(-scores[at]):
            name = names[candidates[at, slot]]
            if count < wanted.shape[1] and name != names[row] and sampled[name] and name not in wanted[row]:
                wanted[row, count] = name
                count += 1


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _largest(products: Floats, penalties: Floats, count: int) -> Rows:
    best, values = np.zeros((len(products), count), np.int64), np.empty(count, np.float32)
    for row in range(len(products)):
        values[:] = -np.inf
        for column in range(products.shape[1]):
            if products[row, column] - penalties[column] > values[-1]:
                _insert(best[row], values, column, products[row, column] - penalties[column])
    return best
