"""Reconciling a name with more bearers than anyone would read."""

import pytest

from entitylink.service.reconcile.matching import Property, Query, reconcile
from helpers import item, write_dump
from kbindex import KnowledgeBase


def claim(value):
    return [{"mainsnak": {"datavalue": {"value": value}}}]


def born(year):
    return {"P569": claim({"time": f"+{year}-01-01T00:00:00Z", "precision": 9})}


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    items = [item(number, "John Smith", sitelinks=1, P31=[5], P27=[30]) for number in range(100, 10_100)]
    last = item(20_000, "John Smith", P31=[6], P27=[33])
    last["descriptions"] = {"en": {"language": "en", "value": "Lighthouse keeper"}}
    for each, year in zip(items, [1900, 1901, *[1950] * 9_997, 1901], strict=True):
        each["claims"] |= born(year)
    last["claims"] |= born(1812) | {"P214": claim("4242")}
    folder = tmp_path_factory.mktemp("namesakes")
    return KnowledgeBase.build(write_dump(folder / "dump.json", [*items, last, item(33, "Finland")]), folder / "kb")


def best(kb, name, **properties):
    query = Query(name, properties=[Property(*each) for each in properties.items()])
    found = reconcile(kb, {"q": query})["q"]["result"][0]
    return found["id"], found["match"]


@pytest.mark.parametrize(
    ("properties", "is_match"),
    [
        ({"P569": "1812"}, True),
        ({"P214": "http://viaf.org/viaf/4242/"}, True),
        ({"P27": "Q33"}, False),
        ({"P27": "Finland"}, False),
        ({"P31": "Q6"}, False),
        ({"description": "lighthouse keeper"}, False),
    ],
)
def test_a_property_singles_out_the_last_namesake(kb, properties, is_match):
    assert best(kb, "John Smith", **properties) == ("Q20000", is_match)


def test_an_obscure_namesake_of_the_same_year_makes_a_match_unsafe(kb):
    assert best(kb, "John Smith", P569="1900") == ("Q100", True)
    assert best(kb, "John Smith", P569="1901") == ("Q101", False)


def test_suggestions_are_filtered_before_they_are_cut(kb):
    assert kb.suggest("Smith, John, 1812-")[0].id == "Q20000"
    assert [each.id for each in kb.suggest("Jhon Smith", classes="Q6")] == ["Q20000"]
