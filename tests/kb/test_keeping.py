"""Nothing in a KB is lost: not to a repeated build, to an update under a reader, or to damage."""

import gc
import os
import random
import shutil

import pytest

from helpers import contents, item, refused, run, write_dump, write_lines
from kbindex import KnowledgeBase, StorageError


@pytest.fixture
def sources(tmp_path):
    (tmp_path / "staff.csv").write_text("id,label\ns1,Bob\n")
    return write_dump(tmp_path / "dump.json", [item(1, "Ada", P31=[2]), item(2, "human")]), tmp_path / "staff.csv"


@pytest.fixture
def kb(sources, tmp_path):
    return KnowledgeBase.build(sources, tmp_path / "kb")


def test_a_repeated_build_keeps_applied_changes(kb, sources, tmp_path):
    kb.update([item(3, "Atlantis")])
    run("build", *sources, "--kb", kb.path)
    assert kb.refreshed().lookup("Atlantis").count == 1
    write_dump(sources[0], [item(1, "Ada")])
    assert "the changes in" in refused("build", *sources, "--kb", kb.path)
    run("build", *sources, "--kb", kb.path, "--replace")
    assert kb.refreshed().lookup("Atlantis").count == 0


@pytest.mark.parametrize("update", ["table", "dump", "priority"])
def test_a_repeated_build_undoes_no_update(kb, sources, tmp_path, update):
    table, dump = write_lines(tmp_path / "v2.jsonl", [{"id": "s2", "label": "Cy"}]), tmp_path / "newer.json"
    arguments = {"table": [f"staff={table}"], "dump": ["--dump", dump], "priority": ["--priority", "staff=5"]}
    write_dump(dump, [item(9, "Newer")])
    run("update", *arguments[update], "--kb", kb.path)
    assert "--replace" in refused("build", *sources, "--kb", kb.path)


@pytest.mark.parametrize(
    "option", ["--lang en --lang de", "--popularity qrank.csv", "--keep-property P345", "--all-items"]
)
def test_a_build_with_fewer_options_needs_replace(sources, tmp_path, monkeypatch, option):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "qrank.csv").write_text("id,popularity\nQ1,5\n")
    run("build", *sources, "--kb", "kb", *option.split())
    assert option.split()[0] in refused("build", *sources, "--kb", "kb")


def test_a_reader_keeps_its_whole_generation_until_it_lets_go(kb, tmp_path):
    reader = KnowledgeBase.open(kb.path)
    kb.update(dump=write_dump(tmp_path / "newer.json", [item(1, "Eve")]))
    assert reader.entity("Q1").label == "Ada"
    assert reader.snapshot.inlinks(reader.snapshot.number_of("Q2")) == 1
    del reader
    gc.collect()
    assert [folder.name for folder in (kb.path / "generations").iterdir()] == ["2"]
    assert {path.name[:32] for path in kb.path.glob("derived/*")} == set(
        kb.snapshot.generation.manifest.stamps.values()
    )


def test_a_killed_runs_drafts_are_removed_and_a_live_one_stays(kb):
    dead, live = (kb.path / "derived" / f".draft-pid{pid}-00-x" for pid in (999_999_999, os.getpid()))
    for draft in (dead, live):
        draft.mkdir(parents=True)
    kb.update(priorities={"staff": 2})
    assert not dead.exists()
    assert live.exists()


def test_publishing_opens_no_shared_file_for_writing(kb):
    """Windows refuses that while a reader has the file."""
    import sys

    shared, opened = kb.snapshot.generation.database("main").name, []
    sys.addaudithook(lambda event, given: event == "open" and opened is not None and opened.append(given[:2]))
    kb.update(priorities={"staff": 2})
    modes, opened = [(str(path), mode) for path, mode in opened], None
    assert any(path.endswith("changes.duckdb") and "+" in mode for path, mode in modes)
    assert not any(path.endswith(shared) and "+" in mode for path, mode in modes)


def files_of(root):
    return sorted(p for p in root.glob("*/*/*") if p.is_file() and p.stat().st_size and p.name != "vanished.csv")


@pytest.mark.parametrize("how", ["cut", "flipped"])
def test_damage_to_any_file_is_found_and_then_mended_or_rebuilt(kb, sources, tmp_path, how):
    kb.snapshot.inlinks(0)
    expected, rng = contents(kb), random.Random(0)
    assert len(files_of(kb.path)) > 15
    for file in files_of(kb.path):
        root = shutil.copytree(kb.path, tmp_path / "copy")
        content = bytearray(file.read_bytes())
        content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
        (root / file.relative_to(kb.path)).write_bytes(content[: len(content) // 2] if how == "cut" else content)
        with pytest.raises(StorageError):
            KnowledgeBase.verify(root)
        if file.name == "main.duckdb":
            KnowledgeBase.build(sources, root)
        elif file.name in ("manifest.json", "checksums.json"):
            KnowledgeBase.build(sources, root, replace=True)
        KnowledgeBase.verify(root, repair=True)
        assert contents(KnowledgeBase.open(root)) == expected, file
        shutil.rmtree(root)


def test_a_cut_table_copy_stops_an_update_until_the_table_is_given_again(kb, sources):
    next(kb.path.glob("generations/*/table-*")).write_bytes(b"")
    sources[1].write_text("id,label\ns1,Bobby\n")
    with pytest.raises(StorageError, match="kbindex update staff=FILE"):
        kb.update([item(3, "New")])
    assert kb.refreshed().lookup("Bob").count == 1
    kb.update(sources[1])
    KnowledgeBase.verify(kb)


def test_a_cut_derived_index_is_made_again_when_it_is_needed(kb):
    kb.snapshot.inlinks(0)
    for links in kb.path.glob("derived/*/inlinks.*"):
        links.write_bytes(b"\1")
    snapshot = KnowledgeBase.open(kb.path).snapshot
    assert snapshot.inlinks(snapshot.number_of("Q2")) == 1
