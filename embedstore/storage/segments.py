"""A run of blocks' vectors, as bytes, in lists of like ones. Each list has a centroid, by which a search finds it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from embedstore.storage.layout import Block
from embedstore.vectors import Floats, Ints, unit_rows
from kbindex.core.arrays import Array, ArrayFolder, Lists, chunks
from kbindex.core.artefacts import load_artefact
from kbindex.core.checksums import is_folder_intact, write_sums
from kbindex.core.errors import DamageError
from kbindex.core.publish import require_disk, staged

INDEX_FOLDER, CENTROIDS_FILE = "nearest", "centroids.hnsw"
FULL_BYTES, LIST_SIZE = 1 << 28, 1000
_SAMPLED_FOR_A_LIST, _ROUNDS = 40, 4


class Segment:
    """Its folder is named for its store, its first block and the block after its last."""

    def __init__(self, folder: Path) -> None:
        self.folder, arrays = folder, ArrayFolder(folder).all()
        self.start, self.end = map(int, folder.name.split("-")[-2:])
        self._lists, self._lengths = Lists(arrays["ends"], arrays["places"].reshape(-1, 4)), arrays["lengths"]
        self.centroids = arrays["centroids"].reshape(len(arrays["ends"]), -1)
        self._vectors = arrays["vectors"].reshape(-1, self.centroids.shape[1])

    @property
    def is_full(self) -> bool:
        return self._vectors.nbytes >= FULL_BYTES

    def scan(self, number: int, query: Floats) -> tuple[Floats, Array]:
        """A list's cosines with a unit vector, and its places."""
        span = self._lists.span(number)
        return np.einsum("ij,j->i", self._vectors[span], query) / self._lengths[span], self._lists.values[span]


def places_of(block: Block) -> Array:
    """Each mention's block, serial number, start and end."""
    columns = block.mentions
    return np.array([[block.number] * len(columns.serials), columns.serials, columns.starts, columns.ends], np.uint32).T


def write_segment(prefix: Path, start: int, blocks: Iterable[Block]) -> Segment | None:
    """Takes blocks until it is full. None if they have no mentions."""
    content, places, end = bytearray(), [], start
    for block in blocks:
        end = block.number + 1
        if block.mentions.serials:
            rows = block.vectors.astype(np.float32)
            rows *= 127 / np.maximum(abs(rows).max(1, keepdims=True), 1e-12)
            content += np.rint(rows).astype(np.int8).data
            places.append(places_of(block))
        if len(content) >= FULL_BYTES:
            break
    if not places:
        return None
    table = np.concatenate(places)
    vectors = np.frombuffer(content, np.int8).reshape(len(table), -1)
    centroids = _centroids(vectors)
    lists = _assigned(vectors, centroids)
    order = np.argsort(lists, stable=True)
    require_disk(prefix.parent, 1.1 * len(content))
    with staged(folder := prefix.with_name(f"{prefix.name}-{start}-{end}")) as draft:
        draft.mkdir()
        arrays = ArrayFolder(draft)
        arrays.append(centroids=centroids, ends=np.cumsum(np.bincount(lists, minlength=len(centroids))))
        for part in chunks(len(order), 1 << 14):
            lengths = np.maximum(1, np.linalg.norm(vectors[order[part]].astype(np.float32), axis=1))
            arrays.append(vectors=vectors[order[part]], lengths=lengths, places=table[order[part]])
        write_sums(draft, [path.name for path in draft.iterdir()])
    return Segment(folder)


def is_index_intact(store: Path) -> bool:
    try:
        for file in store.glob(f"{INDEX_FOLDER}/{CENTROIDS_FILE}"):
            load_artefact(file, list[str])
    except DamageError:
        return False
    return all(map(is_folder_intact, store.glob(f"{INDEX_FOLDER}/[!.]*/")))


def _centroids(vectors: Array) -> Floats:
    """By k-means on a sample."""
    rng, count = np.random.default_rng(0), -(-len(vectors) // LIST_SIZE)
    sample = unit_rows(vectors[rng.permutation(len(vectors))[: _SAMPLED_FOR_A_LIST * count]])
    centroids = sample[:count]
    for _ in range(_ROUNDS):
        sums = 1e-3 * centroids  # so that one with no members stays
        np.add.at(sums, _assigned(sample, centroids), sample)
        centroids = unit_rows(sums)
    return centroids


def _assigned(vectors: Array, centroids: Floats) -> Ints:
    return np.concatenate([(vectors[part] @ centroids.T).argmax(1) for part in chunks(len(vectors), 4096)])
