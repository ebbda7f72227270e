"""The Python interface: one import, typed options, paths for objects, and a message for each natural slip."""

import inspect
import re
import subprocess
import sys

import pandas
import pytest

import kbindex
from helpers import ROOT, marked, write_lines
from kbindex import Clustering, Corpus, Describer, InputError, KnowledgeBase, Linker, Store, evaluate_links

CLASSES = [KnowledgeBase, Store, Corpus, Linker, Describer, Clustering]


def test_importing_kbindex_loads_no_other_package():
    code = "import kbindex, sys; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "kbindex" in loaded
    assert not {"embedstore", "cluster", "entitylink", "numpy", "duckdb", "click"} & set(loaded)


def test_the_other_packages_still_export_their_names():
    import embedstore
    import entitylink

    for package in (embedstore, entitylink):
        assert all(getattr(package, name) is getattr(kbindex, name) for name in package.__all__)


@pytest.mark.parametrize("public", CLASSES)
def test_public_methods_have_named_options_and_a_docstring(public):
    for name, method in inspect.getmembers(
        public, lambda member: inspect.isfunction(member) or inspect.ismethod(member)
    ):
        if not name.startswith("_"):
            assert method.__doc__, name
            assert all(p.kind != p.VAR_KEYWORD for p in inspect.signature(method).parameters.values()), name


def test_only_kbindex_touches_a_kbs_insides():
    files = [path for package in ("embedstore", "cluster", "entitylink") for path in (ROOT / package).rglob("*.py")]
    assert len(files) > 50
    assert [
        path
        for path in files
        if re.search(r"\.(matcher|generation|queries|catalogue(?!\.(codes|layer)))\b", path.read_text("utf-8"))
    ] == []


def test_paths_stand_for_a_kb_and_a_store_and_show_in_reprs(demo):
    kb, store = str(demo / "kb"), demo / "store"
    opened = [Linker.open(kb, store), Describer.open(kb, store), Clustering.open(kb, store), Store.open(store)]
    assert all(str(store) in repr(each) for each in opened)
    assert "39 entities" in repr(KnowledgeBase.open(kb))
    assert opened[0].link("We flew to Rome.").mentions[0].entity == "Q220"


def test_one_name_is_not_its_letters(demo_kb):
    assert demo_kb.ambiguity("Paris").names == 1


def test_a_missing_value_in_a_column_of_names_is_unknown(demo_kb):
    assert [found.count for found in demo_kb.lookup_many(pandas.Series(["Rome", None]))] == [1, 0]


def test_a_dataframe_is_a_corpus(demo_kb):
    frame = pandas.DataFrame({"id": [4, 5], "text": ["We flew to Rome.", None]})
    linked = Linker.open(demo_kb, finder="names").link_corpus(frame)
    assert [(d.id, [m.entity for m in d.mentions]) for d in linked] == [(4, ["Q220"]), (5, [])]


def test_a_path_of_labels_is_read_with_them(demo_kb, tmp_path):
    gold = write_lines(tmp_path / "gold.jsonl", [marked("To [Rome]", Rome="Q220")])
    assert evaluate_links(Linker.open(demo_kb), gold).scores["accuracy"].value == 100


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda kb: Linker.open(kb).link(["One.", "Two."]), "link_corpus"),
        (lambda kb: list(Linker.open(kb).link_corpus(pandas.DataFrame({"body": ["x"]}))), "has 'body'"),
        (lambda kb: Linker.open(kb).link_corpus(None), "not NoneType"),
        (lambda kb: Linker.open(3), "by its path"),
        (lambda kb: kb.entity(None), "not NoneType"),
        (lambda kb: kb.lookup(["Paris"]), "lookup_many"),
        (lambda kb: kb.lookup_many(pandas.DataFrame({"name": ["Paris"]})), "one column"),
        (lambda kb: KnowledgeBase(kb.path), "KnowledgeBase.open"),
    ],
)
def test_a_slip_gets_our_own_message(demo_kb, slip, message):
    with pytest.raises(InputError, match=message):
        slip(demo_kb)
