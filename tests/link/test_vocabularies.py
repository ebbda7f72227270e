"""The user's own terms and codes in text, names that are not spelled as the KB's, and other languages."""

import pytest

from embedstore.words import is_plainly_foreign
from helpers import item, write_dump, write_lines
from kbindex import KnowledgeBase, Linker
from kbindex.core.progress import notice_once

ENTITIES = [
    {"id": "hinge", "label": "butterfly hinge", "aliases": ["BH-2040"], "description": "brass fitting"},
    {"id": "shim", "label": "shim", "aliases": ["SM-7710"], "description": "steel plate"},
    {"id": "firm", "label": "Halloran Abrasives Ltd.", "description": "supplier of sandpaper"},
    {"id": "rash", "label": "Pityriasis rosea", "description": "skin rash"},
    {"id": "kidney", "label": "Polycystic kidney disease", "description": "disease"},
    {"id": "light", "label": "Light", "description": "a brand of lamps"},
    {"id": "osaka", "label": "大阪", "description": "city"},
]


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabulary")
    return Linker.open(KnowledgeBase.build(write_lines(folder / "own.jsonl", ENTITIES), folder / "kb"))


def links(linker, text, spans=None):
    return [(m.text, m.entity) for m in linker.link(text, spans).mentions if m.entity]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("two butterfly hinges and a shim are missing", [("butterfly hinges", "hinge"), ("shim", "shim")]),
        ("Send bh2040, not SM-7710.", [("bh2040", "hinge"), ("SM-7710", "shim")]),
        ("Is BH-2041 in stock?", []),
        ("we paid halloran abrasives last week", [("halloran abrasives", "firm")]),
        ("She presented with pityriasis rosea.", [("pityriasis rosea", "rash")]),
        ("A light came on.\nRegards, Niamh Halloran", []),
        ("明日は大阪へ行きます。", [("大阪", "osaka")]),
    ],
)
def test_own_names_are_found_in_any_case_and_script(linker, text, expected):
    assert links(linker, text) == expected


def test_an_abbreviation_follows_its_term(linker):
    found = links(linker, "He has polycystic kidney disease (PKD). PKD runs in his family.")
    assert found == [("polycystic kidney disease", "kidney"), ("PKD", "kidney"), ("PKD", "kidney")]


@pytest.mark.parametrize(
    ("name", "entity"), [("polycystic disease of the kidneys", "kidney"), ("Haloran Abrasvies", "firm")]
)
def test_a_given_span_is_linked_by_likeness_and_says_so(linker, name, entity):
    (mention,) = linker.link(f"It was {name} again.", [(7, 7 + len(name))], explain=True).mentions
    assert mention.entity == entity and "likeness" in mention.candidates[0].evidence


def test_inflected_names_and_a_notice_of_the_language(tmp_path, capsys):
    names = {1: "Норвегия", 2: "Новосибирск", 3: "Нигерия"}
    items = [item(n, f"place {n}", sitelinks=90) | {"aliases": {"ru": [{"value": name}]}} for n, name in names.items()]
    linker = Linker.open(
        KnowledgeBase.build(write_dump(tmp_path / "dump.json", items), tmp_path / "kb", lang=["en", "ru"])
    )
    text = "Он вернулся из Норвегии и теперь живёт в Новосибирске."
    assert links(linker, text, [(15, 23), (41, 53)]) == [("Норвегии", "Q1"), ("Новосибирске", "Q2")]
    assert links(Linker.open(linker.kb, finder="names"), "Сегодня Нигерия встречает гостей.") == [("Нигерия", "Q3")]
    notice_once.cache_clear()
    linker.link(text)
    assert "not in English" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "is_foreign"),
    [
        (
            "Le conseil a pris un arrêté sur le lait, et le producteur peut en garder un litre par personne pour son usage.",
            True,
        ),
        (
            "The council has made an order on milk, and each producer may keep one litre a person for his own daily use.",
            False,
        ),
        ("Leeds 2 York 1", False),
    ],
)
def test_which_texts_are_plainly_foreign(text, is_foreign):
    assert is_plainly_foreign(text) == is_foreign
