import csv
import io
import subprocess
import sys

import msgspec
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import item, refused, run, run_json, statement, write_dump
from kbindex import KnowledgeBase
from kbindex.names import name_key

DISAMBIGUATION, FAMILY_NAME, CATEGORY = 4167410, 101352, 4167836


def born(year):
    return [{"time": f"+{year}-00-00T00:00:00Z", "precision": 9}]


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matching")
    items = [
        item(1, "Solo", ["Jean-Luc d’Été"], "the only one", P31=[91]),
        item(2, "O'Neal", P31=[90]),
        item(3, "O'Neal", P31=[FAMILY_NAME]),
        item(4, "Paris", sitelinks=1, P31=[90]),
        item(5, "Lutetia", ["PARIS", "Paris"], sitelinks=9, P31=[91]),
        item(6, "Mercury", P31=[DISAMBIGUATION]),
        item(7, "Category:Lakes", P31=[CATEGORY]),
        item(8, "Smith", description="family name"),
        item(9, "Zug", description="Stadt", lang="de"),
        item(10, "Zug"),
        item(
            11,
            "Douglas Adams",
            lang="mul",
            P742=["D. Agnew"],
            P2002=["dna"],
            P1449=[statement("P1449", {"text": "Old", "language": "en"}, "deprecated")],
        ),
        item(12, "Charles Dickens", sitelinks=5, P569=born(1837)),
        item(
            13,
            "Charles Dickens",
            P569=born(1812),
            P214=["88666393"],
            P345=["nm1"],
            P1549=[{"text": "Dickensian", "language": "en"}],
        ),
        item(14, "Łódź", description="=HYPERLINK(1)"),
        item(90, "place"),
        item(91, "city", P279=[90]),
    ]
    return KnowledgeBase.build(
        write_dump(folder / "dump.json", items), folder / "kb", lang=["en", "de"], keep_properties="P345"
    )


@pytest.mark.parametrize(
    ("name", "default", "exact"),
    [
        ("Solo", (1, "unambiguous"), (1, "unambiguous")),
        ("O'Neal", (1, "ambiguous"), (2, "ambiguous")),
        ("Paris", (2, "ambiguous"), (2, "ambiguous")),
        ("Mercury", (0, "ambiguous"), (1, "ambiguous")),
        ("Smith", (0, "ambiguous"), (1, "unambiguous")),
        ("Category:Lakes", (0, "unknown"), (1, "unambiguous")),
        ("Nobody", (0, "unknown"), (0, "unknown")),
        ("PARIS", (2, "ambiguous"), (1, "unambiguous")),
        (" jean‑luc  D'E\u0301TÉ", (1, "unambiguous"), (0, "unknown")),
        ("D. Agnew", (1, "unambiguous"), (0, "unknown")),
        ("Old", (0, "unknown"), (0, "unknown")),
        ("", (0, "unknown"), (0, "unknown")),
    ],
)
def test_both_rules(kb, name, default, exact):
    for found, expected in ((kb.lookup(name), default), (kb.lookup(name, exact=True), exact)):
        assert (found.count, found.status) == expected
        assert len(found.candidates) == found.count
    assert kb.lookup(name) == kb.snapshot.matcher.filtered(name, 10)


def test_candidates_are_ranked_limited_and_tagged(kb):
    assert [(c.id, c.matched_by) for c in kb.lookup("paris").candidates] == [("Q5", "alias"), ("Q4", "label")]
    assert kb.lookup("Paris", limit=1).count == 2
    assert len(kb.lookup("Paris", limit=1).candidates) == 1
    assert [kb.lookup(name).candidates[0].matched_by for name in ("@dna", "Dickensian")] == ["twitter", "demonym"]


def test_a_lookup_shows_in_a_notebook(kb):
    assert "<td>Lutetia</td>" in kb.lookup("Paris")._repr_html_()
    assert "<script>" not in kb.lookup("<script>")._repr_html_()


def test_languages(kb):
    assert kb.lookup("Zug").count == 2
    assert [(c.id, c.description) for c in kb.lookup("Zug", lang="de").candidates] == [("Q9", "Stadt")]
    assert kb.lookup("Douglas Adams", lang="de").count == 1
    assert "--lang fr" in refused("lookup", "Zug", "--lang", "fr", "--kb", kb.path)


def test_a_class_narrows_candidates_but_not_status(kb):
    found = kb.lookup("Paris", classes="Q91")
    assert found.status == "ambiguous"
    assert [c.id for c in found.candidates] == ["Q5"]
    assert len(kb.lookup("Paris", classes="Q90").candidates) == 2


def test_suggestions_prefixes_and_ids(kb):
    def first(name):
        return kb.suggest(name)[0].id, kb.suggest(name)[0].matched_by

    assert first("Lodz") == ("Q14", "accents")
    assert first("Duglas Adams") == ("Q11", "spelling")
    assert first("Dickens, Charles, 1812-1870") == ("Q13", "catalogue_form")
    assert [c.id for c in kb.search("charles d")] == ["Q12", "Q13"]
    assert kb.search("%'\0") == []
    assert run_json("lookup", "--id", "Q11", "--kb", kb.path)[0]["candidates"][0]["label"] == "Douglas Adams"


@pytest.mark.parametrize("limit", [0, 1, 10])
def test_a_prefix_has_one_status_whatever_the_limit(kb, limit):
    (found,) = run_json("lookup", "--prefix", "Charles", "--limit", limit, "--kb", kb.path)
    assert found["status"] == "ambiguous"
    assert found["count"] == 2


@pytest.mark.parametrize(("label", "typed"), [("Işıklı", "IŞIKLI"), ("İnegöl", "inegöl"), ("Diyarbakır", "DİYARBAKIR")])
def test_turkish_letters_fold_as_case(label, typed):
    assert name_key(label) == name_key(typed)


@pytest.mark.parametrize(("lang", "wiki"), [("nb", "nowiki"), ("pt-br", "ptwiki"), ("yue", "zh_yuewiki")])
def test_a_language_finds_its_wikipedia(tmp_path, lang, wiki):
    titled = item(1, None) | {"sitelinks": {wiki: {"title": "Tromsø"}}}
    assert KnowledgeBase.build([titled], tmp_path / "kb", lang=lang).lookup("Tromsø").count == 1


def test_an_entity_comes_back_whole(kb):
    entity = kb.entity("Q13")
    assert entity.born == 1812
    assert entity.properties == {"P214": ["88666393"], "P345": ["nm1"]}
    solo = kb.entity("Q1").to_wikidata_item()
    assert solo.get_label() == "Solo"
    assert solo.get_description() == "the only one"
    assert solo.get_truthy_claim_group("P31")[0].mainsnak.datavalue.value["id"] == "Q91"
    assert kb.own_names("Q5") == ["Lutetia"]


@pytest.mark.parametrize("exact", [False, True])
def test_whole_kb_figures_agree_with_single_lookups(kb, exact):
    query = (
        "SELECT DISTINCT name FROM names WHERE source IN ('label', 'alias')"
        if exact
        else "SELECT DISTINCT key FROM names"
    )
    names = [name for name in kb.sql(query)[0].to_pylist() if kb.lookup(name, exact=exact).status != "unknown"]
    whole, listed = kb.ambiguity(exact=exact), kb.ambiguity(names, exact=exact)
    assert list(whole.rows()) == list(listed.rows())
    assert whole.ambiguous > 0


def test_a_frequency_column_weights_the_figures(kb, tmp_path):
    (tmp_path / "names.csv").write_bytes("\ufeffMy list;\r\n\r\nName;Count\r\nSolo;3\r\nParis;1\r\n".encode())
    (figures,) = run_json("ambiguity", "--file", tmp_path / "names.csv", "--frequency", "count", "--kb", kb.path)
    assert figures["share_unambiguous"] == 0.75
    assert figures["rule"] == "default"
    assert figures["languages"] == ["en", "de"]
    for rows, message in (("Solo;1,500", "line 2"), ("Solo;1.200", "line 2"), ("", "no names")):
        (tmp_path / "names.csv").write_text(f"name;count\n{rows}\n")
        assert message in refused(
            "ambiguity", "--file", tmp_path / "names.csv", "--frequency", "count", "--kb", kb.path
        )


def test_batches_keep_their_order(kb):
    names = ["Paris", "Nobody", "Solo", "Paris"]
    assert [
        row["name"] for row in run_json("lookup", "--file", "-", "--kb", kb.path, stdin="\r\n".join(names))
    ] == names
    table = kb.lookup_arrow(pa.array(names))
    assert table["count"].to_pylist() == [2, 0, 1, 2]
    assert table["candidates"][2][0]["id"].as_py() == "Q1"
    many = [*names, '2020-01-01 "é"\n', ""] * 500
    assert kb.lookup_arrow(many).to_pylist() == msgspec.to_builtins(kb.lookup_many(many))
    assert kb.lookup_arrow([]).schema == table.schema


def test_csv_out_is_the_csv_in_and_safe(kb, tmp_path):
    (tmp_path / "in.csv").write_text("town,note\nŁódź,=1+1\nParis,-3\n", encoding="utf-8")
    rows = list(
        csv.DictReader(
            io.StringIO(run("lookup", "--file", tmp_path / "in.csv", "--column", "Town", "--csv", "--kb", kb.path))
        )
    )
    assert [(row["note"], row["kb_id"]) for row in rows] == [("=1+1", "Q14"), ("-3", "")]
    assert rows[0]["kb_description"] == "'=HYPERLINK(1)"


def test_lookup_imports_nothing_heavy(kb):
    code = f"import cli, sys; cli.main(['lookup', 'Pariss', '--kb', {str(kb.path)!r}], standalone_mode=False); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "kbindex.kb" in modules
    assert not {"torch", "duckdb", "sqlalchemy", "numpy"} & set(modules)


@given(st.text("aßÅéİı\u0307’'‐- \t\u0301\u200fＡ"))
def test_a_key_ignores_case_and_is_stable(name):
    assert name_key(name) == name_key(name.casefold()) == name_key(name_key(name))
