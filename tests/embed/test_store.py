import os
import random
import resource
import shutil
import time

import numpy as np
import pyarrow.parquet
import pytest

from embedstore import Store
from embedstore.pipeline import BATCH_CHARS
from helpers import SMALL_ENCODER, kill_a_busy_worker, marked, refused, run, run_json, start, write_lines
from kbindex import StorageError
from kbindex.core.publish import sole_writer


def held(path):
    return sorted(
        (e.document.source, str(e.document.id), e.spans, e.vectors.tobytes()) for e in Store.open(path).documents()
    )


@pytest.fixture
def store(tmp_path, words):
    corpus = write_lines(
        tmp_path / "a.jsonl", [marked("[red1] and [Blue2]", 1), marked("[RED1]", 2), marked("", 3), marked("[green1]")]
    )
    Store.embed(corpus, tmp_path / "store", encoder=str(words))
    return Store.open(tmp_path / "store")


@pytest.fixture(scope="module")
def large(tmp_path_factory, words):
    folder, rng = tmp_path_factory.mktemp("large"), random.Random(0)
    texts = (
        " ".join(f"Then [red{rng.randrange(30)}] came." for _ in range(20)) for _ in range(30 * BATCH_CHARS // 340)
    )
    corpus = write_lines(folder / "corpus.jsonl", (marked(text, number) for number, text in enumerate(texts)))
    Store.embed(corpus, folder / "store", encoder=str(words))
    return corpus, held(folder / "store")


def test_documents_are_skipped_replaced_added_and_removed(store, tmp_path):
    write_lines(tmp_path / "a.jsonl", [marked("[red1] and [Blue2]", 1), marked("[red2] [red3]", 2), marked("[green1]")])
    other = write_lines(tmp_path / "b.jsonl", [marked("[blue5]", 1), marked("[blue6]", 1)])
    for expected in ((2, 1, 2), (0, 0, 5)):
        (report,) = run_json("embed", tmp_path / "a.jsonl", other, "--store", store.path)
        assert (report["added"], report["replaced"], report["unchanged"], report["mentions"]) == (*expected, 7)
    assert store.document(2).surfaces == ["red2", "red3"]
    assert "--source" in refused("remove", 1, "--store", store.path)
    assert store.remove(source=other) == 2
    assert store.remove([1]) == 1
    assert sorted(name for batch in store.batches() for name in batch.surfaces) == ["green1", "red2", "red3"]
    assert len(store.vectors_of("red1")) == 0
    store.verify()


def test_vectors_come_back(store, tmp_path, words):
    expected = np.array(words.read_text().splitlines()[1].split()[1:], np.float16)
    assert store.vectors_of("Red1").tolist() == [expected.tolist()] * 2
    assert [(n.text, n.sentence) for n in store.nearest("It is blue9.", "blue9", 1)] == [("Blue2", "red1 and Blue2")]
    for name in ("v.npy", "v.parquet"):
        run("export", tmp_path / name, "--store", store.path)
    table = pyarrow.parquet.read_table(tmp_path / "v.parquet")
    assert table["text"].to_pylist() == ["red1", "Blue2", "RED1", "green1"]
    assert table["vector"].to_pylist() == np.load(tmp_path / "v.npy").tolist()


def test_refusals_leave_the_store_intact(store, tmp_path):
    before, bad = (
        held(store.path),
        write_lines(tmp_path / "bad.jsonl", [{"text": "x", "mentions": [{"start": 0, "end": 2}]}]),
    )
    assert "outside its text" in refused("embed", bad, "--store", store.path)
    assert "was made with the encoder" in refused(
        "embed", tmp_path / "a.jsonl", "--store", store.path, "--encoder", SMALL_ENCODER
    )
    with sole_writer(store.path, "store"):
        assert "Another kbindex command" in refused("embed", tmp_path / "a.jsonl", "--store", store.path)
        assert held(store.path) == before


@pytest.mark.parametrize("part", ["vectors", "mentions", "documents", "manifest"])
def test_verify_finds_a_flipped_bit(store, tmp_path, part):
    environment, (table, key) = (
        store.blocks.environment,
        ("meta", b"manifest") if part == "manifest" else (part, bytes(4)),
    )
    value = environment.read(lambda transaction: transaction.get(key, db=environment.tables[table]))
    copy = shutil.copytree(store.path, tmp_path / "copy")
    content = bytearray((copy / "data.mdb").read_bytes())
    content[content.index(value) + len(value) // 2] ^= 1
    (copy / "data.mdb").write_bytes(content)
    with pytest.raises(StorageError, match="damaged"):
        Store.verify(copy)


@pytest.mark.parametrize("size", [0, 5000, 20_000])
@pytest.mark.parametrize("command", ["verify", "info"])
def test_a_cut_store_gets_a_message_and_no_crash(demo, tmp_path, size, command):
    os.truncate(shutil.copytree(demo / "store", tmp_path / "store") / "data.mdb", size)
    process = start(command, "--store", tmp_path / "store")
    assert "is damaged" in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("pattern", "remedy"),
    [("rankers/*", "train"), ("clusterings/*", "cluster"), ("entity-vectors/*/data.mdb", "verify")],
)
def test_what_is_made_from_a_store_is_checked_and_made_again(demo, tmp_path, pattern, remedy):
    store = shutil.copytree(demo / "store", tmp_path / "store")
    run("train", "--store", store, "--kb", demo / "kb", "--entity-encoder", SMALL_ENCODER)
    (path,) = store.glob(pattern)
    content = bytearray(path.read_bytes())
    content[-5] ^= 1
    path.write_bytes(content[:20_000] if remedy == "verify" else content)
    assert f"kbindex {remedy}" in refused("verify", "--store", store)
    run(remedy, "--store", store, *(["--repair"] if remedy == "verify" else ["--kb", demo / "kb"]))
    Store.verify(store)


def test_only_unambiguous_and_standard_input(demo_kb, tmp_path, words):
    options = (
        "--kb",
        demo_kb.path,
        "--store",
        tmp_path / "s",
        "--encoder",
        words,
        "--finder",
        "names",
        "--only",
        "unambiguous",
    )
    run("embed", "-", *options, stdin="We left Paris for Lisbon.")
    assert next(Store.open(tmp_path / "s").batches()).surfaces == ["Lisbon"]


def test_an_estimate_writes_nothing(large, tmp_path, words):
    (estimate,) = run_json("embed", large[0], "--store", tmp_path / "s", "--encoder", words, "--estimate")
    assert estimate["mentions"] == pytest.approx(20 * len(large[1]), rel=0.2)
    assert not (tmp_path / "s").exists()


def test_a_killed_run_and_a_full_disk_resume(large, tmp_path, words):
    command = "embed", large[0], "--store", tmp_path / "store", "--encoder", words
    full = start(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000)))
    assert "Free some space" in full.communicate()[1]
    store = Store.open(tmp_path / "store")
    process, revision = start(*command), store.manifest.revision
    while store.manifest.revision == revision and process.poll() is None:
        time.sleep(0.002)
    process.kill()
    process.wait()
    assert 0 < run_json(*command)[0]["unchanged"] < len(large[1])
    assert held(tmp_path / "store") == large[1]


def test_the_map_grows_under_a_reader(store, tmp_path):
    corpus = write_lines(tmp_path / "long.jsonl", (marked("[red1] [red2]", number) for number in range(3)))
    environment = store.blocks.environment
    environment.write(lambda transaction: transaction.put(b"ballast", bytes(40 << 20), db=environment.tables["meta"]))
    assert start("embed", corpus, "--store", store.path).wait() == 0
    assert store.manifest.mentions == 10


def test_a_dask_cluster_that_loses_a_worker(large, tmp_path, words, dask_cluster):
    killed = kill_a_busy_worker(*dask_cluster)
    Store.embed(large[0], tmp_path / "store", encoder=str(words), scheduler=dask_cluster[0].scheduler_address)
    assert killed and held(tmp_path / "store") == large[1]
