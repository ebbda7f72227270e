"""What the catalogue answers, against the tables, before and after updates."""

import random

import pytest

from helpers import contents, item, write_dump
from kbindex import KnowledgeBase
from kbindex.building import filling
from kbindex.catalogue import layer, names_writer, prefixes
from kbindex.storage import streaming

WORDS = ["Bar", "Barn", "bare", "Åsa", "Lee", "Baron"]
CLASSES = [item(901, "top"), item(902, "middle", P279=[901]), item(903, "low", P279=[902]), item(904, "apart")]


def made_up(rng, number):
    def name():
        return " ".join(rng.choices(WORDS, k=rng.randint(1, 2)))

    kind = rng.choice([901, 902, 903, 904, 904, 4167410, 4167836])
    made = item(number, name(), sitelinks=rng.randrange(6), P31=[kind], P17=rng.sample(range(1, 40), number % 3))
    return made | {"aliases": {"en": [{"language": "en", "value": name()} for _ in range(number % 3)]}}


@pytest.fixture(scope="module", params=[0, 2])
def kb(request, tmp_path_factory):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("catalogue")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "BATCH_ROWS", 128)
        for module in (layer, names_writer, prefixes):
            patch.setattr(module, "NAMES_IN_BLOCK", 4)
        items = [made_up(rng, number) for number in [*range(1, 500), 7, 300]]
        built = KnowledgeBase.build(write_dump(folder / "dump.json", items + CLASSES), folder / "kb")
        for _ in range(request.param):
            built.update([made_up(rng, number) for number in rng.sample(range(1, 600), 60)])
        yield built


def rows(kb, query):
    return [tuple(row.values()) for row in kb.sql(query).to_pylist()]


def test_entities_links_and_counts_are_the_tables(kb):
    inlinks = dict(rows(kb, "SELECT target, count(*) FROM statements GROUP BY ALL"))
    named = "(SELECT list(name ORDER BY name) FROM names WHERE entity = number)"
    for identifier, kind, classes, items, names in rows(
        kb, f"SELECT id, kind, classes, claim_items, {named} FROM entities"
    ):
        entity = kb.entity(identifier)
        assert (entity.kind, entity.classes, [name.name for name in entity.names]) == (kind, classes or [], names)
        assert sorted(sum(entity.statements.values(), [])) == sorted(f"Q{number}" for number in items or [])  # noqa: RUF017
        assert kb.snapshot.inlinks(kb.snapshot.number_of(identifier)) == inlinks.get(identifier, 0)
    assert kb.info()["kinds"] == dict(rows(kb, "SELECT kind, count(*) FROM entities GROUP BY ALL"))
    assert kb.info()["names"] == rows(kb, "SELECT count(*) FROM names")[0][0]


@pytest.mark.parametrize("classes", [(), ("Q902",), ("Q904", "Q903")])
@pytest.mark.parametrize("name", ["b", "bar", "bar l", "baron", "åsa", "lee lee", "zzz"])
def test_names_and_prefixes_against_brute_force(kb, name, classes):
    below = {*classes, *["Q903"] * ("Q902" in classes)}
    for find, test in ((kb.lookup, f"key = '{name}'"), (kb.lookup_prefix, f"starts_with(key, '{name}')")):
        found = rows(
            kb,
            f"SELECT DISTINCT id, kind, classes, popularity FROM names JOIN entities ON number = entity WHERE {test}",
        )
        bearers = {
            id: fame for id, kind, own, fame in found if kind == "entity" and (not below or below & set(own or ()))
        }
        whole = find(name, limit=0, classes=classes)
        assert sorted(each.id for each in whole.candidates) == sorted(bearers)
        assert [each.popularity for each in whole.candidates] == sorted(bearers.values(), reverse=True)
        assert (whole.count, whole.markers) == tuple(
            sum(row[1] == kind for row in found) for kind in ("entity", "disambiguation")
        )
        for limit in (1, 7):
            some = find(name, limit=limit, classes=classes, lang=("en",) * (limit == 1))
            assert (some.candidates, some.count) == (whole.candidates[:limit], whole.count)


def test_internal_pages_are_known_by_subclass(tmp_path):
    classes = [item(1, "meta list", P279=[13406463]), item(2, "meta meta", P279=[1]), item(3, "page", P279=[4167410])]
    pages = [item(10 + at, "Rome", P31=[kind]) for at, kind in enumerate([2, 17633526, 515])]
    kb = KnowledgeBase.build(write_dump(tmp_path / "dump.json", pages + classes), tmp_path / "kb")
    assert (kb.lookup("Rome").status, kb.lookup("meta list").count) == ("unambiguous", 1)
    kb.update([item(20, "Rome", P31=[2]), item(21, "Rome", P31=[3])])
    assert (kb.lookup("Rome").count, kb.lookup("Rome").markers) == (1, 1)


def test_an_update_takes_popularity_from_the_table(tmp_path):
    (tmp_path / "qrank.csv").write_text("id,popularity\nQ1,50\nQ2,70\n")
    kb = KnowledgeBase.build(
        write_dump(tmp_path / "dump.json", [item(1, "Ada")]), tmp_path / "kb", popularity=tmp_path / "qrank.csv"
    )
    kb.update([item(1, "Ada"), item(2, "Ada"), item(3, "Ada", sitelinks=2)])
    assert [each.popularity for each in kb.lookup("Ada").candidates] == [70, 50, 2]


def test_the_linking_index_is_built_unless_it_is_left_out(tmp_path, capsys):
    dump = write_dump(tmp_path / "dump.json", [item(1, "Ada Lee")])
    for linking in (True, False):
        kb = KnowledgeBase.build(dump, tmp_path / f"kb{linking}", linking=linking)
        kb.update([item(2, "Bo Lee")])
        assert len(kb.search("")) == 0 and len(kb.search("Bo")) == 1 and not capsys.readouterr().err
        assert len(kb.snapshot.forms(["lee"], 5)) == 2
        assert capsys.readouterr().err.count("This happens once") == (not linking)


@pytest.mark.parametrize("failing", ["index_layer", "derive"])
def test_a_build_that_stops_while_indexing_does_not_store_again(tmp_path, monkeypatch, failing):
    def stop(*_):
        raise KeyboardInterrupt

    dump = write_dump(tmp_path / "dump.json", CLASSES)
    expected = contents(KnowledgeBase.build(dump, tmp_path / "clean"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(filling, failing, stop)
        KnowledgeBase.build(dump, tmp_path / "kb")
    monkeypatch.setattr(filling, "load_layer", None)
    assert contents(KnowledgeBase.build(dump, tmp_path / "kb")) == expected
    KnowledgeBase.verify(tmp_path / "kb")
