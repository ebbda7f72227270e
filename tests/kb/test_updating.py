import json
import threading

import duckdb
import pytest
from sqlalchemy import URL, create_engine, inspect

from helpers import contents, item, refused, run, run_json, start, write_dump, write_lines
from kbindex import KnowledgeBase, StorageError
from kbindex.storage import migrate, schema
from kbindex.storage.database import SCHEMA_SQL


@pytest.fixture
def kb(tmp_path):
    dump = write_dump(
        tmp_path / "dump.json", [item(1, "Ada", sitelinks=3, P31=[5]), item(2, "Ada"), item(3, "Bob"), item(4, "Cy")]
    )
    (tmp_path / "staff.csv").write_text("ID;Label;Aliases;Same as;Types\ns1;Bob;Bobby|B.;;clerk\ns2;Cyrus;;Q4;\n")
    return KnowledgeBase.build([dump, tmp_path / "staff.csv"], tmp_path / "kb")


def bearers(kb, name):
    return [(candidate.id, candidate.source) for candidate in kb.lookup(name).candidates]


def test_own_entities_lie_on_top_of_wikidata(kb):
    assert bearers(kb, "Bob") == [("s1", "staff"), ("Q3", "wikidata")]
    assert bearers(kb, "Cy") == bearers(kb, "Cyrus") == [("s2", "staff")]
    assert kb.by_id("Q4").id == "s2"
    assert kb.lookup("bobby").candidates[0].description == "clerk"
    assert kb.info()["entities"] == 5
    kb.update(priorities={"staff": -1})
    assert bearers(kb, "Bob")[0][0] == "Q3"
    assert bearers(kb, "Cyrus")[0][0] == "Q4"


def test_changed_merged_and_deleted_items(kb, tmp_path):
    before = KnowledgeBase.open(kb.path)
    changes = [item(1, "Ada King"), {"entity": "Q2", "redirect": "Q1"}, {"id": "Q3", "missing": ""}, item(6, "New")]
    report = kb.update(write_lines(tmp_path / "changes.jsonl", changes))
    assert report.vanished_sample == ["Q2", "Q3"]
    assert report.entities == 4
    assert [kb.lookup(name).count for name in ("Ada", "Ada King", "Bob", "New")] == [0, 1, 1, 1]
    assert kb.by_id("Q2").id == "Q1"
    assert kb.by_id("Q3") is None
    assert before.lookup("Ada").count == 2
    assert before.refreshed().lookup("Ada").count == 0
    assert before.by_id("Q6") is None
    assert before.entity("Q1").label == "Ada"


def test_a_newer_dump_keeps_own_entities_without_their_file(kb, tmp_path):
    (tmp_path / "staff.csv").unlink()
    newer = write_dump(tmp_path / "newer.json", [item(1, "Ada"), item(4, "Cy", ["Cee"])])
    (report,) = run_json("update", "--dump", newer, "--kb", kb.path)
    assert report["vanished_sample"] == ["Q2", "Q3"]
    assert bearers(kb.refreshed(), "Cee") == [("s2", "staff")]


def test_a_new_version_of_a_table_replaces_it(kb, tmp_path):
    table = write_lines(tmp_path / "v2.jsonl", [{"id": "s1", "label": "Robert"}])
    assert f"staff={table}" in refused("update", table, "--kb", kb.path)
    assert kb.update(f"staff={table}").vanished_sample == ["s2"]
    assert bearers(kb, "Bob") == [("Q3", "wikidata")]
    assert bearers(kb, "Cy") == [("Q4", "wikidata")]
    assert "--replace" in refused("build", table, "--kb", kb.path)


def test_readers_keep_answering_during_updates(kb, tmp_path):
    counts, done = set(), threading.Event()

    def read():
        while not done.is_set():
            try:
                opened = KnowledgeBase.open(kb.path)
                counts.add((opened.lookup("Ada").count, opened.entity("Q1").label))
            except Exception as error:
                counts.add(error)

    reader = threading.Thread(target=read)
    reader.start()
    for number in (7, 8):
        assert start("update", write_lines(tmp_path / "new.jsonl", [item(number, "Ada")]), "--kb", kb.path).wait() == 0
    done.set()
    reader.join()
    assert {(2, "Ada"), (3, "Ada")} <= counts <= {(2, "Ada"), (3, "Ada"), (4, "Ada")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,name\n1,x\n", "its columns are 'id', 'name'"),
        ("id,label\n1,x\n1,y\n", "line 3"),
        ('id,label\n1,"x\n', "line 2"),
        ('{"id": "1", "label": "x"}\n{"id": "2"}\n', "line 2"),
    ],
)
def test_faulty_tables_are_named(tmp_path, content, message):
    (tmp_path / "own.csv").write_text(content)
    assert message in refused("build", tmp_path / "own.csv", "--kb", tmp_path / "kb")


@pytest.mark.parametrize("field", [{"type": "item"}, {"missing": False}, {"claims": 2}, {"labels": ["a"]}])
def test_no_field_makes_an_own_table_a_dump(kb, tmp_path, field):
    kb.update(write_lines(tmp_path / "homes.jsonl", [field | {"id": "h1", "label": "Rose Cottage"}]))
    assert bearers(kb, "Rose Cottage") == [("h1", "homes")]


def test_a_popularity_table_ranks_candidates(tmp_path):
    (tmp_path / "qrank.csv").write_text("Entity,QRank\nQ2,900\n")
    dump = write_dump(tmp_path / "dump.json", [item(1, "Ada", sitelinks=3), item(2, "Ada")])
    kb = KnowledgeBase.build(dump, tmp_path / "kb", popularity=tmp_path / "qrank.csv")
    assert [(c.id, c.popularity) for c in kb.lookup("Ada").candidates] == [("Q2", 900), ("Q1", 3)]


def test_export_is_the_merged_tables(kb, tmp_path):
    run("export", tmp_path / "tables", "--kb", kb.path)
    assert (
        duckdb.sql(f"FROM '{tmp_path}/tables/names.parquet' ORDER BY ALL").to_arrow_table().to_pylist()
        == contents(kb)[1]
    )
    assert "already exists" in refused("export", tmp_path / "tables", "--kb", kb.path)


def test_a_newer_format_is_refused(kb):
    path = kb.snapshot.generation.folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(StorageError, match="format 99"):
        KnowledgeBase.open(kb.path)


def test_the_schema_its_revisions_and_the_sql_agree(tmp_path):
    assert SCHEMA_SQL.read_text() == migrate.schema_sql()
    migrate.upgrade_database(tmp_path / "revised.duckdb", 10**9)
    declared, revised = (
        create_engine(URL.create("duckdb", database=str(tmp_path / f"{name}.duckdb")))
        for name in ("declared", "revised")
    )
    schema.metadata.create_all(declared)
    for table in schema.metadata.tables:
        ours, theirs = (
            [(c["name"], repr(c["type"])) for c in inspect(engine).get_columns(table)] for engine in (declared, revised)
        )
        assert ours == theirs != []
