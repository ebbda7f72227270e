"""An option is used or refused, and one that matches nothing is reported."""

import shlex
import shutil

import pytest

from helpers import item, marked, refused, run, run_json, write_dump, write_lines
from kbindex import KnowledgeBase


@pytest.fixture
def folder(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KBINDEX_KB", str(shutil.copytree(demo / "kb", tmp_path / "kb")))
    monkeypatch.setenv("KBINDEX_STORE", str(shutil.copytree(demo / "store", tmp_path / "store")))
    write_dump(tmp_path / "dump.json", [item(1, "Ada", P31=[5])])
    write_lines(tmp_path / "gold.jsonl", [marked("To [Rome]", Rome="Q220")])
    (tmp_path / "own.csv").write_text("id,label,Alias,text\ns1,Ada,A.,Hello\n")
    (tmp_path / "plain.txt").write_text("To Rome.\n")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("train --model prior --labelled gold.jsonl --priors own.csv", "--priors"),
        ("train --model supervised --labelled gold.jsonl --max-mentions 5", "--max-mentions"),
        ("train --model supervised --labelled gold.jsonl --word-vectors own.csv", "--word-vectors"),
        ("train --epochs 3", "--epochs"),
        ("train --text-field body", "--text-field"),
        ("train --max-mentions 1 --seed 4", "--max-mentions"),
        ("lookup Rome --column town", "--column"),
        ("lookup Rome --json --csv", "--csv"),
        ("lookup Rome --prefix --exact", "--exact"),
        ("lookup Q220 --id --class Q5", "--class"),
        ("lookup Rome --class city", "'city' is no id or type"),
        ("lookup Rome --lang english", "not a Wikidata language code"),
        ("lookup --file own.csv --column label --sheet One", "--sheet"),
        ("ambiguity Rome --frequency count", "--frequency"),
        ("ambiguity Rome --entity Q220", "--entity"),
        ("link Rome --split line", "--split"),
        ("link Rome --nif --explain", "--explain"),
        ("link --stored out.jsonl --finder names", "--finder"),
        ("link --file plain.txt --text-field body", "--text-field"),
        ("embed gold.jsonl --split line", "--split"),
        ("embed gold.jsonl --estimate --scheduler tcp://127.0.0.1:1", "--scheduler"),
        ("cluster --linkage single", "--linkage"),
        ("cluster --method none --k 5", "--k"),
        ("cluster --source news.v2", "no source 'news.v2'"),
        ("evaluate gold.jsonl --references own.csv", "--references"),
        ("evaluate gold.jsonl --task anchors --end-to-end", "--end-to-end"),
        ("export out.npy --clustering other", "--clustering"),
        ("export out --class Q999999", "'Q999999' is no id or type"),
        ("build dump.json --kb new --lang english", "--lang en"),
        ("build dump.json --kb new --lang deu", "--lang de"),
        ("build dump.json --kb new --lang fr", "No item has a name in fr"),
        ("build dump.json --kb new --exclude-class human", "like Q5"),
        ("build dump.json --kb new --exclude-class Q77", "'Q77' is no id or type"),
        ("build dump.json --kb new --sheet One", "--sheet"),
        ("build own.csv --kb new --keep-property P1", "--keep-property"),
    ],
)
def test_what_would_be_ignored_is_refused(folder, command, named):
    assert named in refused(*shlex.split(command))


def test_what_matches_nothing_is_reported(folder, capsys):
    (folder / "qrank.csv").write_text("entity,qrank\nQ404,1\n")
    KnowledgeBase.build(["dump.json", "own.csv"], "new", popularity="qrank.csv", lang=["en", "fr"])
    said = capsys.readouterr().err
    for part in ("kept 'alias', 'text' as properties", "qrank.csv is in the KB", "language 'fr'"):
        assert part in said


def test_an_override_that_matches_nothing_is_reported(folder):
    from click.testing import CliRunner

    import cli

    (folder / "rules.csv").write_text("name,entity,rule\nRoem,Q220,always\nRome,Q404,never\n")
    said = CliRunner().invoke(cli.main, ["link", "--file", "gold.jsonl", "--overrides", "rules.csv"]).stderr
    assert "Q404 is not in the KB" in said
    assert "The overrides for 'Roem' matched no mention" in said


def test_suggestions_get_a_column(folder):
    header, row = (line.split(",") for line in run("lookup", "Lisbonn", "--csv", "--suggest").splitlines())
    assert header[-1] == "kb_suggestions"
    assert row[-1] == "Q597"


def test_given_spans_hold_in_a_linked_table(folder):
    (folder / "in.csv").write_text('text,mentions\nLisbon and Rome,"[{""start"":0,""end"":6}]"\n')
    assert ",Lisbon,Q597," in run("link", "--file", "in.csv", "--csv")


@pytest.mark.parametrize("source", ["news.v2", "store"])
def test_a_source_may_be_named_like_a_file(folder, source):
    write_lines(folder / "more.jsonl", [marked("[Lisbon] and [Rome] and [Berlin]")])
    run("embed", "more.jsonl", "--source", source)
    assert run_json("cluster", "--source", source, "--anchors", "plain")[0]["mentions"] == 3
