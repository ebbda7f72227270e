import bz2
import gzip
import json
import lzma
from compression import zstd
from itertools import product

import pytest
from qwikidata.entity import WikidataItem
from qwikidata.json_dump import WikidataJsonDump

from helpers import (
    contents,
    dump_bytes,
    in_members,
    item,
    kill_a_busy_worker,
    many_items,
    refused,
    run_json,
    shared,
    start,
    statement,
    write_dump,
)
from kbindex import InputError, KnowledgeBase
from kbindex.dumps.items import Findings, is_plainly_an_article, item_parser
from kbindex.options import BuildOptions

PACKERS = {
    "members": lambda content: in_members(content, 700_001),
    "small-members": lambda content: in_members(content, 997),
    "one-gzip": lambda content: gzip.compress(content, 1),
    "bzip2": lambda content: bz2.compress(content, 1),
    "bzip2-streams": lambda content: bz2.compress(content[:999_999], 2) + bz2.compress(content[999_999:]),
    "zstd": zstd.compress,
    "crlf-bom": lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder, content = tmp_path_factory.mktemp("large"), dump_bytes(many_items(7000))
    (folder / "dump.json").write_bytes(content)
    expected = contents(KnowledgeBase.build(folder / "dump.json", folder / "kb", workers=1))
    assert len(expected[0]) == 7000
    return content, expected


@pytest.mark.parametrize("packing", PACKERS)
def test_every_packing_gives_the_same_kb_and_none_may_be_cut_off(large, tmp_path, packing):
    packed = PACKERS[packing](large[0])
    (tmp_path / "whole").write_bytes(packed)
    assert contents(KnowledgeBase.build(tmp_path / "whole", tmp_path / "kb")) == large[1]
    (tmp_path / "cut").write_bytes(packed[: len(packed) // 3])
    assert "cut off" in refused("build", tmp_path / "cut", "--kb", tmp_path / "kb")
    assert contents(KnowledgeBase.open(tmp_path / "kb")) == large[1]
    (info,) = run_json("build", tmp_path / "cut", "--kb", tmp_path / "kb", "--allow-partial")
    assert info["partial"] and 1500 < info["entities"] < 2500


@pytest.mark.parametrize("packing", ["members", "bzip2"])
def test_damage_is_an_error(large, tmp_path, packing):
    packed = bytearray(PACKERS[packing](large[0][:2_000_000]))
    packed[len(packed) // 2] ^= 0xFF
    (tmp_path / "dump").write_bytes(packed)
    assert "damaged" in refused("build", tmp_path / "dump", "--kb", tmp_path / "kb")


def test_standard_input(tmp_path):
    process = start("build", "-", "--kb", tmp_path / "kb", stdin=-1)
    process.stdin.buffer.write(lzma.compress(dump_bytes([item(1, "Solo")])))
    assert "1 entities" in process.communicate()[0]


def test_a_dask_cluster_that_loses_a_worker(large, tmp_path, dask_cluster):
    (tmp_path / "dump").write_bytes(PACKERS["bzip2"](large[0]))
    killed = kill_a_busy_worker(*dask_cluster)
    kb = KnowledgeBase.build(tmp_path / "dump", tmp_path / "kb", scheduler=dask_cluster[0].scheduler_address)
    assert killed and contents(kb) == large[1]


def test_the_reader_agrees_with_qwikidata(tmp_path):
    dump = WikidataJsonDump(str(shared("wikidata/published/opentapioca/short_stream.json.bz2")))
    items = {each["id"]: WikidataItem(each) for each in dump if each["type"] == "item"}
    kb = KnowledgeBase.build(dump, tmp_path / "kb", lang=["en", "de"], all_items=True)
    entities = kb.snapshot.entities(items)
    assert len(entities) == len(items) > 50
    for identifier, theirs in items.items():
        ours = entities[identifier]
        for lang in ("en", "de"):
            names = {name.name for name in ours.names if name.lang == lang and name.source in ("label", "alias")}
            assert names == {theirs.get_label(lang), *theirs.get_aliases(lang)} - {""}
            assert ours.descriptions.get(lang, "") == theirs.get_description(lang)
        assert ours.sitelinks == len(theirs.get_sitelinks(""))
        assert ours.wikipedia == theirs.get_enwiki_title() or not theirs.get_enwiki_title()
        assert {(name, value) for name, values in ours.statements.items() for value in values} == {
            (name, claim.mainsnak.datavalue.value["id"])
            for name, claims in theirs.get_claim_groups().items()
            for claim in claims
            if claim.rank != "deprecated"
            and claim.mainsnak.snak_datatype == "wikibase-item"
            and claim.mainsnak.datavalue
        }
    from_items = KnowledgeBase.build(items.values(), tmp_path / "from-items", lang=["en", "de"], all_items=True)
    assert from_items.snapshot.entities(items) == entities


def test_every_published_layout(tmp_path):
    def ids_in(path):
        content = {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)(path.read_bytes())
        try:
            found = json.loads(content)
        except ValueError:
            found = [json.loads(line.rstrip(b", ")) for line in content.splitlines() if line.startswith(b"{")]
        found = found if isinstance(found, list) else [found]
        return {e["id"] for each in found for e in each.get("entities", {"": each}).values() if e.get("type") == "item"}

    paths = sorted(shared("wikidata/published").glob("*/*"))
    kb = KnowledgeBase.build(paths, tmp_path / "kb", all_items=True, allow_partial=True)
    sources = kb.snapshot.generation.manifest.sources
    assert set(
        kb.sql("SELECT id FROM entities WHERE kind NOT IN ('redirect', 'deleted')")[0].to_pylist()
    ) == set().union(*map(ids_in, paths))
    assert sum(source.skipped_lines for source in sources) == 0
    assert [source.location.rpartition("/")[2] for source in sources if source.partial] == ["entities"]
    assert {"properties", "lexemes"} == {kind for source in sources for kind in source.passed_over}
    assert kb.by_id("Q32063953").id == "Q1040"
    assert (
        KnowledgeBase.build(shared("wikidata/published/entitybase/Q42.json"), tmp_path / "mul").by_id("Q42").label
        == "Douglas Adams"
    )


def test_a_few_bad_lines_are_named_and_many_stop_the_run(tmp_path, capsys):
    lines = dump_bytes(many_items(200)).split(b"\n")
    lines[50] = b'{"type":"item","id":'
    (tmp_path / "dump.json").write_bytes(b"\n".join(lines))
    assert KnowledgeBase.build(tmp_path / "dump.json", tmp_path / "kb").info()["entities"] == 199
    assert "line 51" in capsys.readouterr().err
    lines[60:180] = [b'{"a":' * 5000] * 120
    (tmp_path / "dump.json").write_bytes(b"\n".join(lines))
    assert "too many" in refused("build", tmp_path / "dump.json", "--kb", tmp_path / "kb")


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "does not exist"), (b"[\n]\n", "No entities"), (b"", "No entities"), (b"\0\1\2" * 99, "a binary file")],
)
def test_useless_sources_leave_no_kb(tmp_path, content, message):
    if content is not None:
        (tmp_path / "dump.json").write_bytes(content)
    assert message in refused("build", tmp_path / "dump.json", "--kb", tmp_path / "kb")
    assert not (tmp_path / "kb").exists()


def test_only_articles_are_skipped_unparsed():
    article = 13442814
    values = [article, 5, article * 10, {"entity-type": "item", "numeric-id": article}, {"id": f"Q{article}"}]
    classes = [statement("P31", value, rank) for value in values for rank in ("normal", "deprecated")]
    qualifiers = {"P642": [classes[0]["mainsnak"]]}
    classes += [{"mainsnak": {"snaktype": "novalue"}, "qualifiers": qualifiers, "rank": "normal"}]
    labels, skipped = ["plain", json.dumps({"P31": classes[:1]}, separators=(",", ":"))], 0
    for label, first, second in product(labels, classes, classes):
        line = dump_bytes([item(1, label, P31=[first, second], P921=[article])]).splitlines()[1]
        if is_plainly_an_article(line, 0, len(line)):
            skipped += 1
            assert item_parser(BuildOptions()).parse(line, Findings()) == []
    assert skipped == len(labels) * 3 * len(classes)


def test_articles_and_class_filters(tmp_path):
    items = [item(1, "Paris", P31=[13442814]), item(2, "Paris", P31=[statement("P31", 13442814, "deprecated"), 8])]
    items += [item(3, "Paris", ["Hero"], P31=[7]), item(8, "city", P279=[9]), item(9, "place")]
    dump = write_dump(tmp_path / "dump.json", items)

    def paris(name, **options):
        found = KnowledgeBase.build(dump, tmp_path / name, **options).lookup("Paris")
        return found.status, found.count, [candidate.id for candidate in found.candidates]

    assert paris("all", all_items=True)[1] == 3
    assert paris("places", include_classes="Q9") == ("ambiguous", 2, ["Q2"])
    assert paris("others", exclude_classes="Q9") == ("ambiguous", 2, ["Q3"])
    with pytest.raises(InputError, match="No entities"):
        paris("none", include_classes="Q77")
    small = KnowledgeBase.open(tmp_path / "all").extract(tmp_path / "small", "Q9")
    assert small.info()["entities"] == 1
    assert small.lookup("Paris").count == 3
    assert small.lookup("Hero").status == "unknown"
