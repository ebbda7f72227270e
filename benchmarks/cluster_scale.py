"""`cluster` on 100,000 and a million mentions, made from a store's by perturbing them.

One name makes up a tenth of each set, and a fifth of the vectors are exact duplicates.
"""

import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks.measuring import KBINDEX, run
from embedstore import Document, Store
from embedstore.pipeline import Encoded
from embedstore.storage.blocks import Blocks, Identity, StoreManifest, digest
from kbindex.core.output import print_table

PER_DOCUMENT = 20


def perturbed_store(source, folder, count):
    rng, batches = np.random.default_rng(0), list(source.batches())
    vectors, surfaces = np.concatenate([b.vectors for b in batches]), np.array([s for b in batches for s in b.surfaces])
    names, sizes = np.unique(surfaces, return_counts=True)
    crowded = np.flatnonzero(surfaces == names[sizes.argmax()])
    folder.mkdir()
    (folder / "kbindex-store.tag").touch()
    blocks, manifest = Blocks(folder), StoreManifest("benchmark", source.manifest.encoder)
    for block in range(count // 1000):
        rows = np.where(rng.random(1000) < 0.1, rng.choice(crowded, 1000), rng.integers(len(surfaces), size=1000))
        noise = 0.1 * rng.standard_normal((1000, vectors.shape[1]), np.float32) * (rng.random((1000, 1)) > 0.2)
        made, added = (vectors[rows] + noise).astype(np.float16), []
        for start in range(0, 1000, PER_DOCUMENT):
            own = surfaces[rows[start : start + PER_DOCUMENT]].tolist()
            ends = np.cumsum([len(surface) + 2 for surface in own]).tolist()
            spans = [(end - 2 - len(surface), end - 2) for surface, end in zip(own, ends, strict=True)]
            encoded = Encoded(Document(", ".join(own)), spans, made[start : start + PER_DOCUMENT])
            added.append((Identity(digest(block, start), b"-"), encoded))
        blocks.commit(manifest, added)


@click.command(help=__doc__)
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("store", type=click.Path(exists=True, path_type=Path))
def main(kb, store):
    rows = []
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            perturbed_store(Store.open(store), Path(scratch, "store"), count)
            measured = run(KBINDEX, "cluster", "--kb", kb, "--store", Path(scratch, "store"), watch=True)
            rows.append((count, measured.seconds, measured.memory / 1e9))
    print_table(rows, ["mentions", "seconds", "peak GB"])


if __name__ == "__main__":
    main()
