"""`match`: names that stand alone, and the files that they come in."""

import csv
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from entitylink.matching.values import wanted_values
from entitylink.service.reconcile.matching import Property, Query, reconcile
from helpers import item, refused, run, run_json, shared, write_dump
from kbindex import KnowledgeBase, Matcher
from kbindex.likeness import comparing

FIRMS = """id,label,aliases,types,city
f1,Ashgrove Bearings Ltd,,firm,Leeds
f2,Ashgrove Bearings Ltd,,firm,York
f3,Møller & Søn A/S,,firm,Aarhus
f4,Quillon Hydraulics plc,QH,firm,Hull
f5,Tarnbrook Castings LLP,,firm,Derby
p1,flange,FL-1000,product,
p2,=1+1 gasket,GK-2210,product,
"""
WRITERS = {2: "Franz Kafka", 3: "Douglas Adams", 4: "Jane Austen", 6: "Mark Twain", 7: "Toni Morrison", 8: "Aristotle"}


def fact(value):
    return [{"mainsnak": {"datavalue": {"value": value}}}]


@pytest.fixture(scope="module")
def firms(tmp_path_factory):
    (path := tmp_path_factory.mktemp("firms") / "firms.csv").write_text(FIRMS)
    return KnowledgeBase.build(path, path.with_name("kb"))


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    items = {number: item(number, label, sitelinks=9, P31=[5]) for number, label in WRITERS.items()}
    items |= {9: item(9, "Aristotle", P31=[5]), 10: item(10, "Harper Lee", P31=[11]), 11: item(11, "cafe chain")}
    for number, year in ((8, "-0384"), (9, "+0384"), (2, "+1883")):
        items[number]["claims"]["P569"] = fact({"time": f"{year}-00-00T00:00:00Z", "precision": 9})
    items[2]["claims"] |= {"P214": fact("56611857"), "P227": fact("118559230")}
    items[3]["claims"]["P214"], items[3]["sitelinks"]["enwiki"] = fact("113230702"), {"title": "Douglas Adams"}
    folder = tmp_path_factory.mktemp("writers")
    return KnowledgeBase.build(write_dump(folder / "dump.json", list(items.values())), folder / "kb")


def entities(kb, names, classes=(), **by):
    return [each.entity for each in Matcher.open(kb, classes=classes).match(names, by)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("QUILLON HYDRAULICS LIMITED", "f4"),
        ("Hydraulics, Quillon", "f4"),
        ("Tranbrook Castings", "f5"),
        ("Moller and Son", "f3"),
        ("fl1000", "p1"),
        ("FL-9999", None),
        ("f5", "f5"),
        ("Quillon Catering Ltd", None),
        ("Ashgrove Bearings", None),
        ("n/a", None),
        ("", None),
        ("x" * 5000, None),
    ],
)
def test_messy_names(firms, name, expected):
    assert entities(firms, [name]) == [expected]


def test_another_column_tells_namesakes_apart_and_bars_a_clash(firms):
    names, cities = ["Ashgrove Berings"] * 3 + ["Tarnbrook Castings LLP"] * 2, ["york", "Léeds.", "-", "Paris", None]
    assert entities(firms, names, city=cities) == ["f2", "f1", None, None, "f5"]


def test_matching_follows_updates(tmp_path):
    kb = KnowledgeBase.build(write_dump(tmp_path / "dump.json", [item(1, "Rosalind Franklin")]), tmp_path / "kb")
    assert entities(kb, ["Rosalnd Franklin"]) == ["Q1"]
    kb.update([item(1, "Lise Meitner"), item(2, "Dorothy Hodgkin")])
    assert entities(kb, ["Rosalnd Franklin", "Meitner, Lise", "Dorothy Hodkin"]) == [None, "Q1", "Q2"]


def test_catalogue_forms_addresses_and_the_columns_own_class(writers):
    forms = ["Kafka, Franz, 1883-1924", "Aristotle, 384-322 B.C.", "https://en.wikipedia.org/wiki/Douglas_Adams"]
    assert entities(writers, [*forms, "http://www.wikidata.org/entity/Q4"]) == ["Q2", "Q8", "Q3", "Q4"]
    assert entities(writers, ["Harper Lee"]) == ["Q10"]
    assert entities(writers, ["Harper Lee"], classes="Q5") == [None]
    assert entities(writers, [*WRITERS.values(), "Harper Lee"])[-1] is None


@pytest.mark.parametrize(
    ("name", "pid", "value", "expected"),
    [
        ("Franz Kafka", "P214", "113230702", None),
        ("Kafka, F.", "P227", "(DE-588)118559230", "Q2"),
        ("Aristotle", "P569", "384 BC", "Q8"),
        ("Aristotle", "P569", "AD 384", "Q9"),
        ("Franz Kafka", "P569", "n/a", "Q2"),
    ],
)
def test_nothing_matches_against_a_contradiction(writers, name, pid, value, expected):
    assert entities(writers, [name], **{pid: [value]}) == [expected]
    results = reconcile(writers, {"q": Query(name, properties=[Property(pid, value)])})["q"]["result"]
    assert [each["id"] for each in results if each["match"]] == [expected] * bool(expected)


@pytest.mark.parametrize(("cell", "is_match"), [("Kafka (Franz)", False), ("https://www.wikidata.org/wiki/Q2", True)])
def test_reconciliation_falls_back_on_likeness(writers, cell, is_match):
    best = reconcile(writers, {"q": Query(cell)})["q"]["result"][0]
    assert (best["id"], best["match"]) == ("Q2", is_match)


def test_a_property_that_the_kb_lacks_is_not_ignored(writers, tmp_path):
    (tmp_path / "names.csv").write_text("name,imdb\nFranz Kafka,nm1\n")
    assert "no property 'P345'" in refused("match", tmp_path / "names.csv", "--by", "imdb=P345", "--kb", writers.path)
    assert not reconcile(writers, {"q": Query("Franz Kafka", properties=[Property("P345", "nm1")])})["q"]["result"][0][
        "match"
    ]


@pytest.mark.parametrize(
    ("cell", "year"), [("44 BCE", "-44"), ("c. 1812", "1812"), ("12.03.1899", "1899"), ("-0384", "-384")]
)
def test_years(cell, year):
    assert wanted_values([("P569", cell)]) == {"P569": {year}}


def test_a_csv_comes_back_as_it_was_saved_and_a_second_run_replaces_our_columns(firms, tmp_path):
    lines = [
        "Vendors 2026",
        "",
        "Vendor;Town;note",
        "Ashgrove Bearings;York;=A1",
        "",
        'GK 2210;;"a;b"',
        "nobody;Hull;é",
    ]
    (path := tmp_path / "in.csv").write_bytes("\r\n".join([*lines, ""]).encode("cp1252"))
    command = "--column", "vendor", "--by", "town=city", "--kb", firms.path
    assert [row["entity"] for row in run_json("match", path, *command)] == ["f2", "p2", None]
    assert "2 of 3 rows" in run("match", path, *command, "--output", tmp_path / "out.csv")
    first = (tmp_path / "out.csv").read_bytes()
    written = first.decode("cp1252").split("\r\n")
    assert all(new.startswith(old) for old, new in zip([*lines, ""], written, strict=True))
    assert ";p2;'=1+1 gasket;" in written[5]
    for source in (tmp_path / "out.csv", path):
        run("match", source, *command, "--output", tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes() == first
    (tmp_path / "other.csv").write_text("mine")
    assert "already exists" in refused("match", path, *command, "--output", tmp_path / "other.csv")
    assert "same kind of file" in refused("match", path, *command, "--output", tmp_path / "out.xlsx")


def test_a_workbook_keeps_its_sheets_formats_and_formulas(firms, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], sheet = "notes", book.create_sheet("Vendors")
    for place, value in {
        "B1": "Our vendors",
        "B3": "name",
        "C3": "sum",
        "B4": "Quilon Hydraulics",
        "C4": "=1+2",
        "B6": "GK-2210",
    }.items():
        sheet[place] = value
    sheet["C4"].number_format = "0.00"
    book.save(path := tmp_path / "in.xlsx")
    run("match", path, "--kb", firms.path, "--output", out := tmp_path / "out.xlsx")
    with zipfile.ZipFile(path) as before, zipfile.ZipFile(out) as after:
        assert [name for name in before.namelist() if before.read(name) != after.read(name)] == [
            "xl/worksheets/sheet2.xml"
        ]
    openpyxl.load_workbook(out).save(out)  # as a spreadsheet would, with shared strings
    run("match", out, "--kb", firms.path, "--output", out)
    sheet = openpyxl.load_workbook(out)["Vendors"]
    assert [cell.value for cell in sheet[3]] == [
        None,
        "name",
        "sum",
        "kb_id",
        "kb_label",
        "kb_description",
        "kb_candidates",
        "kb_confidence",
    ]
    assert (sheet["C4"].value, sheet["C4"].number_format, sheet["D4"].value, sheet["D5"].value) == (
        "=1+2",
        "0.00",
        "f4",
        None,
    )
    assert (sheet["E6"].value, sheet["E6"].data_type) == ("=1+1 gasket", "s") and sheet["H4"].value > 0.5


def test_the_vendors(tmp_path):
    folder = shared("../cases/suppliers")
    kb = KnowledgeBase.build(folder / "entities.csv", tmp_path / "kb")
    with (folder / "vendors.csv").open() as file:
        golds = [row["gold"] or None for row in csv.DictReader(file)]
    pairs = list(zip(run_json("match", folder / "vendors.csv", "--by", "city", "--kb", kb.path), golds, strict=True))
    assert sum(row["entity"] == gold for row, gold in pairs if gold) >= 88
    assert not [row for row, gold in pairs if row["entity"] not in (None, gold) and row["confidence"] > 0.9]


@given(*[st.text("abc", max_size=9)] * 2)
def test_edits_agree_with_rapidfuzz(one, other):
    letters = (np.array(list(map(ord, text)), np.uint16) for text in (one, other))
    assert comparing.edits(*letters, np.zeros((5, 12), np.int32)) == OSA.distance(one, other)
