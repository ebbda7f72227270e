"""A KB and a store as each release wrote them must open, whole, and give the same answers."""

import tarfile
from pathlib import Path

import pytest

from embedstore import Store
from entitylink import Describer, Linker
from kbindex import KnowledgeBase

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
    assert (kb.by_id("Q1").id, kb.entity("Q597").classes, store.info()["documents"]) == ("Q90", ["Q515"], 48)
    assert "basketball" in Describer.open(kb, store).describe(TEXT, SPANS).mentions[0].descriptions[0]
    assert Linker.open(kb, store).link(TEXT, SPANS).mentions[0].entity == "Q41421"
    assert kb.update(priorities={"staff": -1}).vanished == 0
    assert kb.lookup("paris").candidates[-1].id == "s1"
