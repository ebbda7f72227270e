"""A KB and a store as each release wrote them must open, whole, and give the same answers."""

import tarfile
from pathlib import Path

import pytest

from embedstore import Store
from entitylink import Describer, Linker
from helpers import run_json
from kbindex import KnowledgeBase
from kbindex.core.publish import sole_writer

TEXT, SPANS = "Jordan dunked the ball to win the game.", [(0, 6)]


@pytest.mark.parametrize(
    "archive", sorted((Path(__file__).parent / "released").glob("*.tar.xz")), ids=lambda path: path.name
)
def test_released_formats_open(archive, tmp_path):
    with tarfile.open(archive) as opened:
        opened.extractall(tmp_path, filter="data")
    kb, store = KnowledgeBase.open(tmp_path / "kb"), Store.open(tmp_path / "store")
    KnowledgeBase.verify(kb.path)
    store.verify()
    assert [candidate.id for candidate in kb.lookup("paris").candidates] == ["s1", "Q90", "Q47899", "Q830149"]
    assert kb.by_id("Q1").id == "Q90"
    assert kb.entity("Q597").classes == ["Q515"]
    assert store.info()["documents"] == 48
    assert "basketball" in Describer.open(kb, store).describe(TEXT, SPANS).mentions[0].descriptions[0]
    assert Linker.open(kb, store).link(TEXT, SPANS).mentions[0].entity == "Q41421"
    assert kb.update(priorities={"staff": -1}).vanished == 0
    assert kb.lookup("paris").candidates[-1].id == "s1"


@pytest.fixture
def format_1(tmp_path):
    """A KB and a store with Turkish names, whose keys format 2 changed."""
    with tarfile.open(Path(__file__).parent / "released" / "turkish" / "0.1.0.tar.xz") as opened:
        opened.extractall(tmp_path, filter="data")
    return tmp_path


def test_an_upgrade_runs_its_revision_on_tables_and_copies(format_1):
    kb = KnowledgeBase.open(format_1 / "kb")
    assert kb.sql("FROM main_layer.alembic_version")[0].to_pylist() == ["0002"]
    for _ in range(2):  # an update makes the user's layer again from the copies
        assert [kb.lookup(name).count for name in ("DİYARBAKIR", "IŞIKLI", "inegöl")] == [1, 1, 1]
        kb.update(priorities={"towns": 2})
    KnowledgeBase.verify(kb)


def test_an_upgrade_makes_nothing_stale(format_1):
    (facts,) = run_json("info", "--kb", format_1 / "kb", "--store", format_1 / "store")
    assert not facts["clusterings"]["default"]["stale"]


def test_a_kb_that_cannot_be_upgraded_answers_as_it_did(format_1):
    with sole_writer(format_1 / "kb", "kb"):
        kb = KnowledgeBase.open(format_1 / "kb")
    assert kb.info()["format"] == 1
    assert [kb.lookup(name).count for name in ("Diyarbakır", "Işıklı", "İnegöl")] == [1, 1, 1]


def test_an_old_store_keeps_its_names_and_gains_checksums(format_1):
    store = Store.open(format_1 / "store")
    assert len(store.vectors_of("Işıklı")) == 1
    store.verify(repair=True)
    assert store.manifest.summed_from == 0
    assert store.remove(["d1"]) == 1
    store.verify()
