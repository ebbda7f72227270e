"""What keeps a large store's commands from reading all of it, on a small one with many blocks."""

import numpy as np
import pytest

from embedstore import Document, Store, nearest
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded
from embedstore.storage import segments
from embedstore.storage.blocks import Blocks
from embedstore.storage.layout import Identity, StoreManifest, digest
from embedstore.vectors import unit_rows
from entitylink import Clustering
from entitylink.training import sampled_documents
from kbindex.core.errors import StorageError

CENTRES = np.random.default_rng(0).standard_normal((30, 256))
NAMES = ["Berlin", "Madrid", "Lisbon", "Vienna"]


def grow(folder, count):
    (folder / "kbindex-store.tag").touch()
    blocks = Blocks(folder)
    manifest = StoreManifest("test", EncoderSpec.resolve(None)) if blocks.is_empty() else blocks.manifest()
    for block in range(manifest.blocks_made, manifest.blocks_made + count):
        rng, added = np.random.default_rng(block), []
        for name, source in ((f"d{block}-{at}", f"part{block // 10}") for at in range(5)):
            vectors = CENTRES[rng.integers(30, size=4)] + 0.5 * rng.standard_normal((4, 256))
            document, spans = Document(", ".join(NAMES), name, source=source), [(at, at + 6) for at in (0, 8, 16, 24)]
            added.append((Identity(digest(source, name), b"-"), Encoded(document, spans, vectors.astype(np.float16))))
        blocks.commit(manifest, added)
    return Store(folder)


@pytest.fixture
def store(tmp_path):
    return grow(tmp_path, 200)


@pytest.fixture
def read(monkeypatch):
    """The blocks that are read."""
    numbers, reading = set(), Blocks._reading
    monkeypatch.setattr(Blocks, "_reading", lambda self, number: numbers.add(number) or reading(self, number))
    return numbers


def test_removing_and_sampling_read_few_blocks(store, read):
    assert store.remove(["d7-1"]) == 1 and read == {7}
    assert store.remove(source="part3") == 50 and read == {7, *range(30, 40)}
    assert sorted(store.blocks.removed_since(0)) == [36, *range(150, 200)]
    assert 20 < len(sampled_documents(store, 200, np.random.default_rng(0))) < 80 and len(read) < 45
    store.verify()


def test_clustering_reads_a_sample_and_then_only_what_is_new(store, demo_kb, read):
    first = Clustering.build(demo_kb, store, max_mentions=100)
    assert len(read) <= 25 and first.summary.sampled_from == 4000
    gone = int(first.arrays["places"][0, 1])
    store.remove([f"d{gone // 5}-{gone % 5}"])
    grow(store.path, 2)
    read.clear()
    second = Clustering.build(demo_kb, store, max_mentions=100)
    assert len(read) < 12 and second.summary.joined == 40 and gone not in second.arrays["places"][:, 1]


def test_the_index_finds_what_a_scan_does_as_the_store_grows_and_shrinks(store, monkeypatch, read):
    monkeypatch.setattr(nearest, "SCANNED_MENTIONS", 0)
    monkeypatch.setattr(segments, "LIST_SIZE", 25)
    monkeypatch.setattr(segments, "FULL_BYTES", 1500 * 256)

    def check():
        for query in unit_rows(CENTRES[:5]):
            exact, found = (Store(store.path)._neighbours.nearest(query, 5, exact) for exact in (True, False))
            assert [each.similarity for each in found] == pytest.approx([each.similarity for each in exact], abs=0.002)
        return found

    for more in (0, 3, 6, 6, 40):
        grow(store.path, more)
        best = check()[0].document
    assert len(list(store.path.glob("nearest/*/"))) <= 5
    read.clear()
    store.nearest("Berlin", "Berlin", 3)
    assert len(read) <= 3
    store.remove([best])
    assert best not in [each.document for each in check()]
    file = next(store.path.glob("nearest/*/vectors.*"))
    file.write_bytes(file.read_bytes()[::-1])
    with pytest.raises(StorageError, match="--repair"):
        store.verify()
    store.verify(repair=True)
    check()
