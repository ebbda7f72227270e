"""The commands that read a store, on made-up stores of growing size in FOLDER.

Names are KB's, by a power law that gives about as many distinct ones as news has. A vector is one of STORE's, which is
the same for all of a name's mentions, moved by the name and by the mention.
"""

import statistics
from pathlib import Path

import click
import numpy as np

from benchmarks.measuring import KBINDEX, run, timed
from embedstore import Document, Store
from embedstore.pipeline import Encoded
from embedstore.storage.blocks import Blocks
from embedstore.storage.layout import Identity, StoreManifest, digest
from embedstore.vectors import unit_rows
from kbindex import KnowledgeBase
from kbindex.core.files import folder_bytes

PER_DOCUMENT, PER_BLOCK, NAMES = 20, 1500, 3_000_000


def add_mentions(kb, source, folder, count):
    """Returns how many distinct names they have."""
    query = f"SELECT name FROM names WHERE hash(name) % 4 = 0 GROUP BY name ORDER BY hash(name) LIMIT {NAMES}"
    names = np.array(kb.sql(query)["name"].to_pylist(), object)
    real = unit_rows(np.concatenate([batch.vectors for batch in source.batches()]))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kbindex-store.tag").touch()
    blocks, seen = Blocks(folder), set()
    manifest = StoreManifest("benchmark", source.manifest.encoder) if blocks.is_empty() else blocks.manifest()
    rng = np.random.default_rng(manifest.blocks_made)
    for _ in range(count // PER_BLOCK):
        ranks = (len(names) ** rng.random(PER_BLOCK)).astype(int) - 1
        moved = 0.5 * real[ranks * 7919 % (len(real) - 1)] + 0.4 * real[rng.integers(len(real), size=PER_BLOCK)]
        vectors, added = (real[ranks % len(real)] + moved).astype(np.float16), []
        for start in range(0, PER_BLOCK, PER_DOCUMENT):
            own, number = names[ranks[start : start + PER_DOCUMENT]].tolist(), manifest.documents_made + len(added)
            ends = np.cumsum([len(surface) + 2 for surface in own]).tolist()
            spans = [(end - 2 - len(surface), end - 2) for surface, end in zip(own, ends, strict=True)]
            document = Document(", ".join(own), f"d{number}", source="made")
            encoded = Encoded(document, spans, vectors[start : start + PER_DOCUMENT], ["other"] * len(own))
            added.append((Identity(digest("made", f"d{number}"), b"-"), encoded))
        blocks.commit(manifest, added)
        seen.update(ranks.tolist())
    return len(seen)


def search(store, source):
    """Warm milliseconds for a vector, and the share of the exact ten that the index finds."""
    queries = unit_rows(next(source.batches()).vectors[::40][:20])
    times, found = [], 0
    for query in queries:
        exact = store._neighbours.nearest(query, 10, exact=True)
        seconds, near = min(
            (timed(store._neighbours.nearest, query, 10, exact=False) for _ in range(3)), key=lambda t: t[0]
        )
        times.append(1000 * seconds)
        found += sum(each.similarity >= exact[-1].similarity - 0.002 for each in near)
    return f"{statistics.median(times):.1f} ms, recall {10 * found / len(queries):.0f}%"


@click.command(help=__doc__)
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("store", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--mentions", "sizes", multiple=True, default=[1_000_000, 10_000_000])
def main(kb, store, folder, sizes):
    opened, source = KnowledgeBase.open(kb), Store.open(store)
    for count in sizes:
        made = folder / str(count)

        def measure(name, *arguments, made=made):
            measured = run(KBINDEX, *arguments, "--store", made, watch=True)
            print(f"{name}\t{measured.seconds:.1f} s, {measured.memory / 1e9:.2f} GB", flush=True)

        distinct = add_mentions(opened, source, made, count)
        print(f"{count:,} mentions of {distinct:,} names, {folder_bytes(made) / 1e9:.1f} GB")
        measure("train", "train", "--kb", kb)
        measure("cluster", "cluster", "--kb", kb)
        measure("first nearest", "nearest", "Paris")
        measure("nearest", "nearest", "Paris")
        print("warm", search(Store.open(made), source), sep="\t")
        measure("remove", "remove", "d17")
        add_mentions(opened, source, made, 15_000)
        measure("cluster, 15,000 more", "cluster", "--kb", kb)
        measure("nearest after them", "nearest", "Paris")


if __name__ == "__main__":
    main()
