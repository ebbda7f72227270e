"""Gathering a store's anchors, or a seeded sample of them, with their vectors in a mapped file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cluster.graph.anchors import Anchors
from cluster.graph.neighbours import Packed, pack, unpack
from cluster.settings import ClusterSettings
from embedstore import Store
from embedstore.storage.blocks import sampled_blocks
from embedstore.store import source_names
from embedstore.vectors import Floats, Ints, unit_rows
from kbindex.core.progress import notice, progress
from kbindex.names import name_key
from kbindex.snapshot import Snapshot

_CHUNK = 8192
_READ_FOR_ONE = 4  # mentions for each that may be kept, since most are ambiguous or of a frequent name


@dataclass
class Members:
    """`places` has a row for each vector, with the columns of places.py."""

    places: Ints
    vectors: Packed
    names: list[str]
    entities: list[int]
    sampled_from: int | None

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self.places), _CHUNK):
            yield slice(start, start + _CHUNK), unpack(self.vectors[start : start + _CHUNK])

    def sums(self, groups: Ints, count: int) -> Floats:
        """The sum of each group's vectors. Group -1 is passed over."""
        from scipy.sparse import csr_array

        sums = np.zeros((count + 1, self.vectors.shape[1]), np.float32)
        for part, vectors in self.chunks():
            present, local = np.unique(groups[part], return_inverse=True)
            sums[present] += csr_array((np.ones(len(local), np.float32), (local, np.arange(len(local))))) @ vectors
        return sums[:count]

    def recentre(self, centre: Floats) -> None:
        for part, vectors in self.chunks():
            self.vectors[part] = pack(unit_rows(vectors - centre))


def gather(kb: Snapshot, store: Store, settings: ClusterSettings, scratch: Path, from_serial: int = 0) -> Members:
    rng, sources = (
        np.random.default_rng(settings.seed),
        {name for each in settings.sources for name in source_names(each)},
    )
    blocks, share = _blocks_to_read(store, settings, sources, from_serial, rng)
    counts: Counter[str] = Counter()
    for block in store.blocks.each(blocks, vectors=False, documents=False):
        counts.update(block.mentions.surfaces)
    anchors = Anchors(kb, settings.anchors, counts)
    keys = {surface: surface if settings.anchors == "exact" else name_key(surface) for surface in anchors.readings}
    sizes: Counter[str] = Counter()
    for surface, key in keys.items():
        sizes[key] += counts[surface]
    cap = _cap(np.array(list(sizes.values())), settings.max_mentions)
    sampled_from = round(sizes.total() / share) if cap < np.inf or share < 1 else None
    if sampled_from:
        capped = f", with about {cap:.3g} at most of each name" * (cap < np.inf)
        notice(
            f"Working from a seeded sample of about {min(sizes.total(), settings.max_mentions):,} of some "
            f"{sampled_from:,} unambiguous mentions{capped}."
        )
    numbers: dict[str, int] = {}
    names, entities, places = list[str](), [], [np.empty((0, 5), np.int64)]
    with (scratch / "vectors").open("wb") as file, progress("Choosing anchors", counts.total(), " mentions") as bar:
        for block in store.blocks.each(blocks, vectors=True, documents=True):
            columns, first, rows, found = block.mentions, 0, [], []
            for stored in block.documents:
                surfaces = columns.surfaces[first : first + stored.mentions]
                wanted = stored.serial >= from_serial and (not sources or stored.source in sources)
                drawn = [
                    (row, surface)
                    for row, surface in enumerate(surfaces if wanted else (), first)
                    if surface in keys and (sizes[keys[surface]] <= cap or rng.random() * sizes[keys[surface]] < cap)
                ]
                chosen = anchors.in_document(stored.text, surfaces) if drawn else {}
                rows += [row for row, surface in drawn if surface in chosen]
                found += [chosen[surface] for _, surface in drawn if surface in chosen]
                first += stored.mentions
            if rows:
                vectors = pack(unit_rows(block.vectors[rows]))
                known = vectors.any(1)  # static vectors are zero for unknown words
                kept = []
                for row, entity in zip(np.array(rows)[known].tolist(), np.array(found)[known].tolist(), strict=True):
                    name = numbers.setdefault(keys[columns.surfaces[row]], len(numbers))
                    if name == len(names):
                        names.append(columns.surfaces[row])
                        entities.append(entity)
                    kept.append((block.number, columns.serials[row], columns.starts[row], columns.ends[row], name))
                places.append(np.array(kept, np.int64).reshape(-1, 5))
                file.write(vectors[known].tobytes())
            bar.update(first)
    table = np.concatenate(places)
    shape = len(table), store.manifest.encoder.dimensions
    mapped = (
        np.asarray(np.memmap(scratch / "vectors", np.int16, "r+", shape=shape)) if names else np.empty(shape, np.int16)
    )
    return Members(table, mapped, names, entities, sampled_from)


def _blocks_to_read(
    store: Store, settings: ClusterSettings, sources: set[str], from_serial: int, rng: np.random.Generator
) -> tuple[list[int], float]:
    """Those with wanted documents, or a sample that is large enough to choose from; and the share that they are."""
    numbers, manifest = store.blocks.numbers_from(from_serial), store.manifest
    if sources:
        numbers = sorted(set(numbers).intersection(store.blocks.numbers_listing("source", sources)))
    mentions = manifest.mentions * len(numbers) / max(1, len(store.blocks.numbers()))
    return sampled_blocks(numbers, _READ_FOR_ONE * settings.max_mentions / max(1, mentions), rng)


def _cap(sizes: Ints, most: int) -> float:
    """The number of mentions a name may keep, for the total to be `most`."""
    if sizes.sum() <= most:
        return np.inf
    sizes = np.sort(sizes)
    below = np.concatenate([[0], np.cumsum(sizes)[:-1]])
    caps = (most - below) / np.arange(len(sizes), 0, -1)
    return float(caps[np.argmax(caps <= sizes)])
