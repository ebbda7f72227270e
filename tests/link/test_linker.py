import csv
import io
import json
import shutil
import subprocess
import sys
from itertools import count, takewhile

import pytest
from rdflib import Graph, URIRef

from embedstore import Corpus, Document, Store
from embedstore.corpora.nif import ITSRDF
from entitylink import Linker, evaluate_links, to_frame
from helpers import item, marked, refused, run, run_json, write_dump, write_lines
from kbindex import KnowledgeBase
from kbindex.core.errors import StorageError

HUMAN = [5]


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linking")
    items = [
        item(1, "Tiger Woods", description="golfer", sitelinks=90, P31=HUMAN),
        item(2, "Newport", description="city in Wales", sitelinks=30, P17=[4]),
        item(3, "Newport", description="city in Oregon", sitelinks=20, P131=[6]),
        item(4, "Wales", sitelinks=99),
        item(6, "Oregon", sitelinks=99, P36=[3]),
        item(7, "World Health Organization", sitelinks=99),
        item(8, "Zürich Cricket Club"),
        item(9, "Belgium", sitelinks=99),
        item(10, "Ada Lovelace", sitelinks=99, P31=HUMAN, P27=[9]),
        item(11, "Acme", sitelinks=50, description="cartoon company"),
    ]
    own = write_lines(folder / "own.jsonl", [{"id": "c/1", "label": "Acme", "description": "supplier of anvils"}])
    return KnowledgeBase.build([write_dump(folder / "dump.json", items), own], folder / "kb")


def link(linker, text):
    record = marked(text)
    return linker.link(record["text"], [(m["start"], m["end"]) for m in record["mentions"]])


def entities(linker, text):
    return [mention.entity for mention in link(linker, text).mentions]


@pytest.mark.parametrize(
    ("name", "entity"),
    [
        ("Woods", "Q1"),
        ("T. Woods", "Q1"),
        ("WHO", "Q7"),
        ("Zurich", "Q8"),
        ("Belgian", "Q9"),
        ("#AdaLovelace", "Q10"),
        ("Be1gium", "Q9"),
        ("Acme Corp", "Q11"),
    ],
)
def test_candidates_reach_past_exact_names(kb, name, entity):
    assert entity in [candidate.id for candidate in Linker.open(kb).candidates(name)]


def test_linking_right_after_build(kb):
    linker = Linker.open(kb)
    assert entities(linker, "[Newport] and [Wales]") == ["Q2", "Q4"]
    assert entities(linker, "[Newport] and [Oregon]") == ["Q3", "Q6"]
    assert entities(linker, "[Tiger Woods] won. [Woods] smiled at [Nobody].") == ["Q1", "Q1", None]
    assert entities(linker, "[Mabel Woods] runs the bakery. [Woods] smiled.") == [None, None]
    assert entities(linker, "Our supplier [Acme] delivers the anvils.") == ["c/1"]
    assert entities(linker, "The cartoon company [Acme] drew it.") == ["Q11"]


def test_overrides_outlive_updates(kb, tmp_path):
    copy = KnowledgeBase.open(shutil.copytree(kb.path, tmp_path / "kb"))
    (tmp_path / "rules.csv").write_text("name,entity,rule\nNewport,Q2,never\nthe doctor,Q10,always\nBelgium,,always\n")
    copy.update([{"entity": "Q10", "redirect": "Q1"}])
    assert entities(Linker.open(copy, overrides=tmp_path / "rules.csv"), "[Newport] [Belgium] [The Doctor]") == [
        "Q3",
        None,
        "Q1",
    ]
    assert entities(Linker.open(copy), "[Ada Lovelace]") == [None]


@pytest.mark.parametrize(
    ("rows", "problem"), [(",Q4,always", "line 2: the rule has no name"), ("Wales,Q4,always\nwales,,always", "line 3")]
)
def test_overrides_that_make_no_sense_are_refused(kb, tmp_path, rows, problem):
    (tmp_path / "rules.csv").write_text(f"name,entity,rule\n{rows}\n")
    assert problem in refused("link", "Wales", "--kb", kb.path, "--overrides", tmp_path / "rules.csv")


def test_a_review_sheet_is_a_file_of_overrides(kb, tmp_path):
    corpus = write_lines(tmp_path / "c.jsonl", [marked("In [Newport]."), marked("[NEWPORT] again")])
    run("link", "--file", corpus, "--kb", kb.path, "--review", tmp_path / "review.csv")
    sheet = (tmp_path / "review.csv").read_text(encoding="utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(sheet))
    assert row["name"] == "Newport"
    assert row["mentions"] == "2"
    (tmp_path / "review.csv").write_text(sheet.replace(f"{row['entity']},,", "Q4,always,"))
    assert (
        run_json("link", "--file", corpus, "--kb", kb.path, "--overrides", tmp_path / "review.csv")[0]["mentions"][0][
            "entity"
        ]
        == "Q4"
    )


def test_extreme_documents(kb):
    linker = Linker.open(kb)
    assert linker.link("", []).mentions == []
    assert set(entities(linker, ("[Newport] is in [Oregon]. " + "So it is. " * 38) * 2500)) == {"Q3", "Q6"}
    assert [m.entity for m in linker.link("Wales! ", [(6, 7), (0, 5), (0, 5), (5, 6)]).mentions] == [
        None,
        "Q4",
        "Q4",
        None,
    ]


def test_a_name_with_very_many_bearers(tmp_path):
    (tmp_path / "own.csv").write_text("id,label,popularity\n" + "".join(f"{n},Smith,{n}\n" for n in range(100_000)))
    crowded = KnowledgeBase.build(tmp_path / "own.csv", tmp_path / "kb")
    assert crowded.lookup("Smith").count == 100_000
    assert int(link(Linker.open(crowded), "[Smith]").mentions[0].candidates[0].id) > 99_900


def test_evaluation_takes_ids_titles_and_uris(tmp_path):
    own = [
        {"id": "1", "label": "Bath", "wikipedia": "Bath, Somerset", "popularity": 50},
        {"id": "2", "label": "Bath"},
        {"id": "3", "label": "York"},
    ]
    kb = KnowledgeBase.build(write_lines(tmp_path / "own.jsonl", own), tmp_path / "kb")
    golds = ["1", "Bath,_Somerset", "http://dbpedia.org/resource/Bath%2C_Somerset", "2", "not in the KB"]
    report = evaluate_links(
        Linker.open(kb),
        list(Corpus(write_lines(tmp_path / "dev.jsonl", [marked("[Bath]", Bath=g) for g in golds]), labels=True)),
    )
    scores = {name: score.value for name, score in report.scores.items()}
    assert scores["accuracy"] == 75
    assert scores["f1_with_nil"] == pytest.approx(66.67)
    assert scores["candidate_recall"] == 100
    assert report.scores["accuracy"].low < 75 < report.scores["accuracy"].high
    assert [error.gold for error in report.errors] == ["2", None]


def test_the_linker_uses_context(demo, demo_kb):
    linker = Linker.open(demo_kb, demo / "store")
    assert entities(linker, "[Jordan] dunked the ball to win the game.") == ["Q41421"]
    assert entities(linker, "The king of [Jordan] signed the treaty.") == ["Q810"]
    linked = linker.link("<b>They flew from Lisbon to Copenhagen.", explain=True)
    known, unknown = linked.mentions
    assert known.candidates[0].evidence["meaning"] > 0
    assert unknown.entity is None
    assert unknown.description is None
    assert "city" in unknown.guess
    assert to_frame(linked)["text"].tolist() == ["Lisbon", "Copenhagen"]
    assert "&lt;b&gt;" in linked._repr_html_()


def test_csv_and_nif_output(demo, tmp_path):
    paths = "--kb", demo / "kb", "--store", demo / "store"
    (tmp_path / "in.csv").write_text("n;text\n1;Trains run from Berlin to Vienna.\n2;\n")
    rows = list(csv.reader(io.StringIO(run("link", "--file", tmp_path / "in.csv", "--csv", *paths)), delimiter=";"))
    assert [row[3] for row in rows] == ["kb_ids", "Q64 | Q1741", ""]
    graph = Graph().parse(data=run("link", "We flew to Rome.", "--nif", *paths), format="turtle")
    assert list(graph.objects(None, URIRef(ITSRDF + "taIdentRef"))) == [URIRef("http://www.wikidata.org/entity/Q220")]
    assert "Rome [Q220]" in run("link", "We flew to Rome.", "--explain", *paths)


def test_stored_documents_are_linked_once_and_resumably(demo, demo_kb, tmp_path):
    store, output = shutil.copytree(demo / "store", tmp_path / "store"), tmp_path / "links.jsonl"
    command = "link", "--stored", output, "--kb", demo_kb.path, "--store", store
    total = run_json(*command)[0]["linked"]
    whole = output.read_bytes()
    output.write_bytes(whole[: len(whole) // 2])
    assert 0 < run_json(*command)[0]["linked"] < total
    assert output.read_bytes() == whole
    Store.embed([Document("We flew to Rome.", "new")], store)
    assert run_json(*command)[0]["linked"] == 1
    assert json.loads(output.read_text().splitlines()[-1])["mentions"][0]["entity"] == "Q220"
    output.write_text("my notes\n")
    assert "Choose a new file" in refused(*command)


def test_stored_links_follow_the_store_and_the_options(demo, tmp_path):
    output, corpus = tmp_path / "links.jsonl", tmp_path / "c.jsonl"
    store = shutil.copytree(demo / "store", tmp_path / "store")
    command = "link", "--kb", demo / "kb", "--store", store, "--stored"
    Store.embed(write_lines(corpus, [marked("To [Rome]", "d1"), marked("To [Lisbon]", "d2")]), store)
    run(*command, output)
    Store.embed(write_lines(corpus, [marked("To [Berlin]", "d1")]), store)
    Store.open(store).remove("d2")
    for at, (options, linked) in enumerate([((), 1), (("--threshold", 1), Store.open(store).manifest.documents)]):
        assert run_json(*command, output, *options) == [{"linked": linked}]
        run(*command, tmp_path / f"fresh{at}.jsonl", *options)
        assert output.read_text() == (tmp_path / f"fresh{at}.jsonl").read_text()


def test_an_open_linker_keeps_its_generation(tmp_path):
    (tmp_path / "staff.csv").write_text("id,label,description\ns1,Ada King,analyst\n")
    kb = KnowledgeBase.build(tmp_path / "staff.csv", tmp_path / "kb")
    linker = Linker.open(kb, finder="names")
    (tmp_path / "staff.csv").write_text("id,label,description\ns0,Zed Young,fraudster\ns1,Ada Queen,director\n")
    kb.update(tmp_path / "staff.csv")
    assert [(m.entity, m.description) for m in linker.link("We met Ada King.").mentions] == [("s1", "analyst")]


def test_a_linker_opens_during_updates(kb, tmp_path):
    copy = shutil.copytree(kb.path, tmp_path / "kb")
    code = (
        f"import kbindex\nfor n in range(8): kbindex.KnowledgeBase.open({str(copy)!r}).update(priorities={{'own': n}})"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as updates:
        answers = {
            tuple(entities(Linker.open(copy), "[Wales]")) for _ in takewhile(lambda _: updates.poll() is None, count())
        }
    assert updates.returncode == 0
    assert answers == {("Q4",)}


def test_a_guarded_name_in_a_review_sheet_is_read_back(tmp_path):
    (tmp_path / "own.csv").write_text("id,label,aliases\na,Ann Lee,@alee\nb,Ann Lee,@alee\n")
    kb, sheet = KnowledgeBase.build(tmp_path / "own.csv", tmp_path / "kb"), tmp_path / "review.csv"
    run("link", "--file", write_lines(tmp_path / "c.jsonl", [marked("[@alee]")]), "--review", sheet, "--kb", kb.path)
    assert b"'@alee,a,," in sheet.read_bytes()
    sheet.write_bytes(sheet.read_bytes().replace(b",a,,", b",b,always,"))
    assert entities(Linker.open(kb, overrides=sheet), "[@alee]") == ["b"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("priors.csv", "name,entity,count\nthe King,Q41421,9\nthe King,Q64,1\n"),
        (
            "wiki.xml",
            '<mediawiki><page><title>MJ</title><ns>0</ns><redirect title="Michael Jordan"/></page><page><title>A</title><ns>0</ns><revision><text>[[MJ|the King]] [[michael_Jordan|The king]] [[Berlin|the King]]</text></revision></page></mediawiki>',
        ),
    ],
)
def test_link_priors(demo, demo_kb, tmp_path, name, content):
    store = shutil.copytree(demo / "store", tmp_path / "store")
    (tmp_path / name).write_text(content)
    run("train", "--kb", demo_kb.path, "--store", store, "--priors", tmp_path / name)
    assert [candidate.id for candidate in Linker.open(demo_kb, store).candidates("the King")][:2] == ["Q41421", "Q64"]


def test_the_spacy_component(demo):
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("kbindex", config={"kb": str(demo / "kb"), "store": str(demo / "store")})
    assert [(e.text, e.kb_id_) for e in nlp("We flew to Rome.").ents] == [("Rome", "Q220")]
    nlp.add_pipe("entity_ruler", first=True).add_patterns(
        [{"label": "GPE", "pattern": name} for name in ("Rome", "Xanadu")]
    )
    docs = list(nlp.pipe(["From Rome to Xanadu.", "Nothing here."]))
    assert [[(e.label_, e.kb_id_) for e in doc.ents] for doc in docs] == [[("GPE", "Q220"), ("GPE", "NIL")], []]
    assert docs[0].ents[0]._.kbindex["label"] == "Rome"


def test_workers_write_the_same_stored_links(demo, tmp_path, monkeypatch):
    store = shutil.copytree(demo / "store", tmp_path / "store")
    linker = Linker.open(demo / "kb", store, threshold=0.8)
    linker.link_stored(tmp_path / "here.jsonl")
    monkeypatch.setattr("entitylink.outputs.stored._WORTH_WORKERS", 1)
    monkeypatch.setattr("kbindex.core.tasks.core_count", lambda: 2)
    linker.link_stored(tmp_path / "workers.jsonl")
    assert (tmp_path / "workers.jsonl").read_bytes() == (tmp_path / "here.jsonl").read_bytes()
    Linker.train(demo / "kb", store, seed=1)
    with pytest.raises(StorageError, match="Link again"):
        linker.link_stored(tmp_path / "late.jsonl")
