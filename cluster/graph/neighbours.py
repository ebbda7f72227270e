"""Each mention's nearest mentions, at a cost that frequent names do not blow up.

A frequent name would fill its own HNSW lists. So the index holds only a few mentions of each name, in few dimensions,
and shows which names lie near. Those names' other mentions are then searched by name, and finds lead on to their
own finds. Everything is scored in full.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from embedstore.hnsw import NearestIndex
from embedstore.vectors import Floats, Ints, principal_axes
from kbindex.core.compiling import compiled
from kbindex.core.progress import progress
from kbindex.core.tasks import core_count

# Unit vectors times SCALE: half the size of float32, more precise than float16, and quick to multiply.
type Packed = NDArray[np.int16]

SCALE = 32767
_DIMENSIONS = 144
_AXES_SAMPLE = 8000
_SHARDS = 2
_PER_NAME = 16
_ASKED = 32
_BUILD_EFFORT = 40
_LARGEST_SCAN = 4000  # a name with more mentions gets an index of its own
_SPARE = 13  # more finds are kept than are wanted, since they lead to others
_REFINEMENTS = 2
_OFFERED = 200
_REGIONS = 256
_CHUNK = 8192


def pack(unit_vectors: Floats) -> Packed:
    return np.rint(unit_vectors * SCALE).astype(np.int16)


def unpack(vectors: Packed) -> Floats:
    return vectors * np.float32(1 / SCALE)


def nearest_mentions(vectors: Packed, names: Ints, k: int, same_name: bool, seed: int = 0) -> tuple[Ints, Floats]:
    """Each row's `k` nearest rows and their cosines, best first. -1 fills in where there are not enough."""
    # The pool uses the cores. BLAS's own threads would spin beside it, or wait for a core that is busy.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(core_count()) as pool:
        search = _Search(vectors, names, k, same_name, np.random.default_rng(seed), pool)
        search.search_sample()
        search.repair()
        for _ in range(_REFINEMENTS):
            search.search_names()
            search.refine()
    return search.found[:, :k], search.scores[:, :k]


class _Search:
    def __init__(
        self, vectors: Packed, names: Ints, k: int, same_name: bool, rng: np.random.Generator, pool: ThreadPoolExecutor
    ) -> None:
        self.vectors, self.names, self.k, self.same_name, self.pool = vectors, names, k, same_name, pool
        self.found = np.full((len(names), k + _SPARE), -1, np.int64)
        self.scores = np.full((len(names), k + _SPARE), -2, np.float32)
        self.reduced = _reduced(vectors, rng, pool)
        shuffled = rng.permutation(len(names))
        self.by_name = shuffled[np.argsort(names[shuffled], kind="stable")]
        self.by_region = self._by_region(self.reduced[shuffled[:_REGIONS]])
        self.searched = np.full((len(names), _REFINEMENTS * (k + _SPARE) + 1), -1, np.int32)
        self.indexes: dict[int, tuple[Ints, NearestIndex]] = {}
        self.sizes = np.bincount(names)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.sample = rng.permutation(
            self.by_name[np.arange(len(names)) - self.starts[names[self.by_name]] < _PER_NAME]
        )

    def search_sample(self) -> None:
        # One index is repeatable only if one thread builds it, so each thread builds its own.
        shards = np.array_split(self.sample, min(_SHARDS, len(self.sample)))
        indexes = list(self.pool.map(lambda shard: NearestIndex.build(self.reduced[shard], _BUILD_EFFORT), shards))
        with progress("Finding neighbours", len(self.names), " mentions") as bar:
            for start in range(0, len(self.names), _CHUNK):
                rows = self.by_region[start : start + _CHUNK]
                queries, asked = self.reduced[rows], (_ASKED + self.k) // len(shards)
                finds = [
                    shard[index.search(queries, asked, 0)[0]] for shard, index in zip(shards, indexes, strict=True)
                ]
                self.offer(rows, np.hstack(finds))
                bar.update(len(rows))

    def search_names(self) -> None:
        """Search the frequent names among each row's finds, each once."""
        wanted = _unsearched_names(self.found, self.names, self.sizes > _PER_NAME, self.same_name, self.searched)
        order = np.argsort(wanted, axis=None, kind="stable")
        bounds = np.searchsorted(wanted.ravel()[order], np.arange(len(self.sizes) + 1))
        asked_for: list[int] = np.flatnonzero(np.diff(bounds)).tolist()

        def work(share: int) -> None:
            """Threads share out the askers, so that no two write to one row."""
            for name in asked_for:
                askers = order[bounds[name] : bounds[name + 1]] // wanted.shape[1]
                askers = askers[askers % core_count() == share]
                for start in range(0, len(askers), _CHUNK // 4):
                    rows = askers[start : start + _CHUNK // 4]
                    self._score(rows, self._nearest_of(name, self.reduced[rows]))
                bar.update(len(askers))

        missing = [name for name in asked_for if self.sizes[name] > _LARGEST_SCAN and name not in self.indexes]
        self.indexes |= zip(missing, self.pool.map(self._index_of, missing), strict=True)
        with progress("Searching near names", bounds[-1] - bounds[0], " mentions") as bar:
            list(self.pool.map(work, range(core_count())))

    def repair(self) -> None:
        """Rows that are still short are compared with every row."""
        short = np.flatnonzero(self.found[:, self.k - 1] < 0)
        for start in range(0, len(self.sample) if len(short) else 0, 64):
            candidates = self.sample[start : start + 64]
            self.offer(short, np.tile(candidates, (len(short), 1)))

    def refine(self) -> None:
        """Offer each row its finds' few namesakes, those that found it, and whatever both have found."""
        finders = _finders(self.found)
        found = self.found.copy()  # so that the result does not depend on the threads' timing

        def work(start: int) -> None:
            rows = self.by_region[start : start + _CHUNK]
            self._score(
                rows,
                _second_hand(rows, found, finders, self.names, self.by_name, self.starts, self.same_name, _OFFERED),
            )

        list(self.pool.map(work, range(0, len(self.names), _CHUNK)))

    def offer(self, rows: Ints, candidates: Ints) -> None:
        parts = [slice(at, at + 512) for at in range(0, len(rows), 512)]
        list((self.pool.map if len(parts) > 1 else map)(lambda part: self._score(rows[part], candidates[part]), parts))

    def _score(self, rows: Ints, candidates: Ints) -> None:
        _offer(rows, candidates, self.vectors, self.names, self.same_name, self.found, self.scores)

    def _by_region(self, centres: Floats) -> Ints:
        """The rows by their nearest centre. In this order, each finds its candidates in the processor's cache."""
        chunks = (self.reduced[start : start + _CHUNK] for start in range(0, len(self.names), _CHUNK))
        regions = np.concatenate(list(self.pool.map(lambda chunk: _nearest(chunk, centres, 1)[:, 0], chunks)))
        return self.by_name[np.argsort(regions[self.by_name], kind="stable")]

    def _members(self, name: int) -> Ints:
        return self.by_name[self.starts[name] : self.starts[name + 1]]

    def _index_of(self, name: int) -> tuple[Ints, NearestIndex]:
        members = self._members(name)
        _, distinct = np.unique(self.reduced[members, :8].view("V32"), return_index=True)
        members = members[np.sort(distinct)]
        return members, NearestIndex.build(self.reduced[members], _BUILD_EFFORT)

    def _nearest_of(self, name: int, queries: Floats) -> Ints:
        count = min(2 * self.k + 2, self.sizes[name])
        if name in self.indexes:
            members, index = self.indexes[name]
            return members[index.search(queries, count, 4 * count)[0]]
        members = self._members(name)
        return members[_nearest(queries, self.reduced[members], count)]


def _nearest(queries: Floats, targets: Floats, count: int) -> Ints:
    nearest: Ints = _largest(queries @ targets.T, np.einsum("ij,ij->i", targets, targets) / 2, count)
    return nearest


def _reduced(vectors: Packed, rng: np.random.Generator, pool: ThreadPoolExecutor) -> Floats:
    axes = principal_axes(unpack(vectors[np.sort(rng.permutation(len(vectors))[:_AXES_SAMPLE])]), _DIMENSIONS)
    reduced = np.zeros((len(vectors), max(8, axes.shape[1])), np.float32)

    def project(start: int) -> None:
        reduced[start : start + _CHUNK, : axes.shape[1]] = unpack(vectors[start : start + _CHUNK]) @ axes

    list(pool.map(project, range(0, len(vectors), _CHUNK)))
    return reduced


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _insert(best: Ints, values: Floats, item: int, value: float) -> None:
    at = len(best) - 1
    while at and values[at - 1] < value:
        best[at], values[at] = best[at - 1], values[at - 1]
        at -= 1
    best[at], values[at] = item, value


@compiled
def _offer(
    rows: Ints, candidates: Ints, vectors: Packed, names: Ints, same_name: bool, found: Ints, scores: Floats
) -> None:
    for at, row in enumerate(rows):
        own = vectors[row]
        for other in candidates[at]:
            if other >= 0 and other != row and (same_name or names[other] != names[row]):
                theirs, total = vectors[other], np.int32(0)
                for axis in range(len(own)):
                    total = np.int32(total + np.int32(own[axis]) * np.int32(theirs[axis]))
                cosine = total / SCALE**2
                if cosine > scores[row, -1] and other not in found[row]:
                    _insert(found[row], scores[row], other, cosine)


@compiled
def _unsearched_names(
    found: Ints, names: Ints, frequent: NDArray[np.bool_], same_name: bool, searched: NDArray[np.int32]
) -> Ints:
    wanted = np.full((len(found), found.shape[1] + 1), -1, np.int32)
    for row in range(len(found)):
        count = (searched[row] >= 0).sum()
        for slot in range(-1 if same_name else 0, found.shape[1]):
            other = row if slot < 0 else found[row, slot]
            if other >= 0 and frequent[names[other]] and names[other] not in searched[row]:
                wanted[row, slot] = searched[row, count] = names[other]
                count += 1
    return wanted


@compiled
def _largest(products: Floats, penalties: Floats, count: int) -> Ints:
    best, values = np.zeros((len(products), count), np.int64), np.empty(count, np.float32)
    for row in range(len(products)):
        values[:] = -np.inf
        for column in range(products.shape[1]):
            if products[row, column] - penalties[column] > values[-1]:
                _insert(best[row], values, column, products[row, column] - penalties[column])
    return best


@compiled
def _finders(found: Ints) -> Ints:
    """For each row, the rows that rank it highest."""
    finders, counts = np.full(found.shape, -1, np.int64), np.zeros(len(found), np.int64)
    for rank in range(found.shape[1]):
        for row, other in enumerate(found[:, rank]):
            if other >= 0 and counts[other] < found.shape[1]:
                finders[other, counts[other]] = row
                counts[other] += 1
    return finders


@compiled
def _second_hand(
    rows: Ints, found: Ints, finders: Ints, names: Ints, by_name: Ints, starts: Ints, same_name: bool, most: int
) -> Ints:
    offered, offered_to = np.full((len(rows), most), -1, np.int64), np.full(len(found), -1, np.int32)
    for at, row in enumerate(rows):
        count = 0
        for other in found[row]:
            if other >= 0:
                offered_to[other] = row
        for via in found[row]:
            namesakes = by_name[starts[names[via]] : starts[names[via] + 1]]
            for other in namesakes[: _PER_NAME if via >= 0 and len(namesakes) <= _PER_NAME else 0]:
                if count < most and offered_to[other] != row:
                    offered_to[other], offered[at, count] = row, other
                    count += 1
        count = _add_new(offered[at], count, finders[row], row, offered_to, names, same_name)
        for rank in range(found.shape[1]):
            for via in (found[row, rank], finders[row, rank]):
                if via >= 0 and count < most:
                    count = _add_new(offered[at], count, found[via], row, offered_to, names, same_name)
                    count = _add_new(offered[at], count, finders[via], row, offered_to, names, same_name)
    return offered


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _add_new(offers: Ints, count: int, others: Ints, row: int, offered_to: Ints, names: Ints, same_name: bool) -> int:
    """Append the others that the row has not been offered yet, while there is room, and return the new count."""
    for other in others:
        if other >= 0 and count < len(offers) and offered_to[other] != row:
            offered_to[other] = row
            if same_name or names[other] != names[row]:
                offers[count] = other
                count += 1
    return count
