import csv

import networkx as nx
import pytest

from cluster.graph.anchors import Anchors
from embedstore import Store
from entitylink import Clustering, Describer
from helpers import item, marked, refused, run, run_json, write_dump, write_lines
from kbindex import KnowledgeBase

TOPICS = {"red": "kind of fruit", "green": "kind of tree", "blue": "stretch of water"}


@pytest.fixture
def paths(tmp_path, words):
    names = [(f"{topic}{number}", text) for topic, text in TOPICS.items() for number in range(20)]
    kb = KnowledgeBase.build(
        write_dump(tmp_path / "dump.json", [item(n, name, (), text) for n, (name, text) in enumerate(names, 1)]),
        tmp_path / "kb",
    )
    corpus = write_lines(
        tmp_path / "c.jsonl", [marked(f"See [{name}].", name) for name, _ in names if not name.endswith("9")]
    )
    Store.embed(corpus, tmp_path / "store", encoder=str(words))
    return "--kb", kb.path, "--store", tmp_path / "store"


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--thesis",
        "--nodes mention --k 5 --min-similarity 0.3 --weighting log",
        "--method agglomerative --linkage ward --threshold 1.5 --describer kneser-ney",
        "--method none --describer typical",
        "--assign member --describer tfidf --max-mentions 40",
    ],
)
def test_names_that_the_kb_lacks_are_described(paths, tmp_path, options):
    run("cluster", *paths, "--name", "variant", *options.split())
    corpus = write_lines(tmp_path / "new.jsonl", [marked("[red25] by [blue25] and [zzz]", "d")])
    (document,) = run_json("describe", "--file", corpus, *paths, "--clustering", "variant")
    fruit, water, unknown = (mention["descriptions"] for mention in document["mentions"])
    assert "fruit" in fruit[0] and "water" in water[0] and unknown == []
    assert document["id"] == "d"
    assert document["mentions"][0]["text"] == "red25"


def test_later_mentions_join_and_ids_stay(paths, tmp_path):
    kb = KnowledgeBase.open(paths[1])
    before = {name.name: name.cluster for name in Clustering.build(kb, paths[3]).names()}
    Store.embed(write_lines(tmp_path / "more.jsonl", [marked("[red9] [blue1]")]), paths[3])
    Store.open(paths[3]).remove(["green1"])
    assert run_json("info", *paths[2:])[0]["clusterings"]["default"]["stale"]
    joined = Clustering.build(kb, paths[3])
    after = {name.name: name.cluster for name in joined.names()}
    assert "fruit" in joined.texts.cluster_descriptions[after.pop("red9")][0]
    assert after == {name: cluster for name, cluster in before.items() if name != "green1"}
    assert not run_json("info", *paths[2:])[0]["clusterings"]["default"]["stale"]


def test_domains_are_searched_together(paths, tmp_path, words):
    kb = KnowledgeBase.open(paths[1])
    for topic in ("red", "blue"):
        Store.embed(
            write_lines(tmp_path / f"{topic}.jsonl", [marked(f"[{topic}{n}]") for n in range(5)]),
            tmp_path / topic,
            encoder=str(words),
        )
        Clustering.build(kb, tmp_path / topic)
    described = Describer.open(kb, tmp_path / "red", other_stores=[tmp_path / "blue"]).describe(
        "red7 blue7", [(0, 4), (5, 10)]
    )
    assert [mention.descriptions[0] for mention in described.mentions] == [TOPICS["red"], TOPICS["blue"]]


def test_exports_and_newer_or_unrelated_kbs(paths, tmp_path):
    (made,) = run_json("cluster", *paths, "--statistics")
    run("update", write_lines(tmp_path / "gone.jsonl", [{"id": "Q1", "missing": ""}]), *paths[:2])
    for name in ("graph.graphml", "clusters.csv"):
        run("export", tmp_path / name, *paths)
    graph = nx.read_graphml(tmp_path / "graph.graphml")
    assert len(graph) == made["nodes"]
    assert graph.size() == made["edges"]
    assert nx.number_connected_components(graph) == made["components"]
    with (tmp_path / "clusters.csv").open() as file:
        assert {row["name"]: row["entity"] for row in csv.DictReader(file)}["red0"] == ""
    assert run_json("info", *paths)[0]["clusterings"]["default"]["stale"]
    other = KnowledgeBase.build(write_dump(tmp_path / "other.json", [item(1, "Solo")]), tmp_path / "other")
    assert "another KB" in refused("describe", "x", "--kb", other.path, *paths[2:])
    assert "nothing to cluster" in refused("cluster", "--kb", other.path, *paths[2:])
    assert Clustering.open(None, paths[3]).summary.clusters == made["clusters"]


def test_evaluating_descriptions_beside_a_constant(paths, tmp_path):
    run("cluster", *paths)
    corpus = write_lines(tmp_path / "dev.jsonl", [marked("[red25] [blue25]", red25="Q901", blue25="Q902")])
    references = [
        {"entity": f"Q{n}", "first_sentence": f"It is a {text}.", "definition": text}
        for n, text in ((901, "kind of fruit"), (902, "sea"))
    ]
    options = (
        "evaluate",
        corpus,
        "--task",
        "descriptions",
        "--references",
        write_lines(tmp_path / "leads.jsonl", references),
        *paths,
    )
    (report,) = run_json(*options)
    assert report["scores"]["f1"] == 50
    assert report["scores"]["rouge_top1"]["1"] == 0.5
    assert report["constant_scores"]["rouge_best"]["2"] == 1
    assert "constant, top 1" in run(*options)


def test_vetting_drops_doubtful_anchors(tmp_path):
    items = [
        item(1, "Thatcher", (), "town"),
        item(2, "Avon", (), "market town"),
        item(3, "Avon Rovers", (), "football club"),
        item(4, "Kent City", (), "football club"),
    ]
    kb = KnowledgeBase.build(write_dump(tmp_path / "dump.json", items), tmp_path / "kb")
    vetted, plain = (Anchors(kb.snapshot, rule, ["Thatcher", "Avon", "Kent City"]) for rule in ("vetted", "plain"))
    assert list(plain.in_document("", ["Margaret Thatcher", "Thatcher"])) == ["Thatcher"]
    assert list(vetted.in_document("", ["Margaret Thatcher", "Thatcher"])) == []
    assert list(vetted.in_document("Football: Avon beat Kent City", ["Avon", "Kent City"])) == ["Kent City"]
    assert list(vetted.in_document("The town of Avon", ["Avon"])) == ["Avon"]
