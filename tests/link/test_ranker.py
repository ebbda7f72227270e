"""The default ranker's accuracy and explanations, and what `train` adds to it."""

import math
import random
import tarfile

import pytest

from helpers import marked, run, run_json, shared, write_lines
from kbindex import Corpus, Document, KnowledgeBase, Linker, Store, evaluate_links


def test_accuracy_on_news_that_no_fit_saw(tmp_path):
    with tarfile.open(shared("formats/wned-aquaint.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    linker = Linker.open(KnowledgeBase.build(shared("wikidata/sample.json.gz"), tmp_path / "kb"))
    scores = evaluate_links(linker, Corpus(tmp_path / "aquaint" / "aquaint.xml", labels=True)).scores
    assert scores["accuracy"].value >= 73
    assert scores["f1_with_nil"].value >= 70


def test_the_evidence_adds_up_to_the_odds_against_null(demo_kb):
    linker = Linker.open(demo_kb)
    (encoded,) = linker.pipeline.encode([Document("The king of Jordan flew to Paris in a Jaguar.")])
    (linked,), (ranked,) = linker.annotate([encoded], explain=True), linker.ranker.rank([encoded])
    assert len(linked.mentions) == 3
    for mention, weighed in zip(linked.mentions, ranked, strict=True):
        best = mention.candidates[0]
        odds = float(weighed.beliefs.max()) / (1 - float(weighed.beliefs.sum()))
        assert sum(best.evidence.values()) == pytest.approx(math.log(odds), abs=0.06)
    assert "This is its name." in run("link", "We flew to Rome.", "--explain", "--kb", demo_kb.path)


def test_training_that_gains_nothing_changes_nothing(demo, demo_kb, tmp_path):
    corpus = [each.document for each in Store.open(demo / "store").documents()]
    Store.embed([Document(document.text) for document in corpus], tmp_path / "store")
    (trained,) = run_json("train", "--kb", demo_kb.path, "--store", tmp_path / "store")
    assert "default is kept" in trained["ranker"]
    before, after = (
        [[(m.entity, m.confidence) for m in d.mentions] for d in Linker.open(demo_kb, store).link_corpus(corpus)]
        for store in (None, tmp_path / "store")
    )
    assert before == after


def test_training_learns_what_only_the_corpus_tells(tmp_path):
    """Two firms share a first word, and the KB says nothing of either. The corpus shows what each one sells."""
    goods = {
        "Kestrel Alpha": "timber planks sawdust oak lumber",
        "Kestrel Omega": "insurance policies premiums claims loans",
    }
    rng = random.Random(0)
    own = [{"id": name[8], "label": name, "description": "company"} for name in goods]
    kb = KnowledgeBase.build(write_lines(tmp_path / "own.jsonl", own), tmp_path / "kb")
    lines = [
        marked(f"Order {number}: we bought {' and '.join(rng.sample(goods[name].split(), 2))} from [{name}].")
        for number, name in enumerate(rng.choices(list(goods), k=400))
    ]
    Store.embed(write_lines(tmp_path / "orders.jsonl", lines), tmp_path / "store")
    check = Linker.train(kb, tmp_path / "store").check
    assert check.is_used
    linker = Linker.open(kb, tmp_path / "store")
    texts = ["We bought oak and planks from Kestrel.", "We bought policies and loans from Kestrel."]
    best = [
        linker.link(text, [(len(text) - 8, len(text) - 1)], explain=True).mentions[0].candidates[0] for text in texts
    ]
    assert [candidate.id for candidate in best] == ["A", "O"]
    assert all(candidate.evidence["context"] > 0 for candidate in best)
