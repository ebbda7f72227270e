import gzip
import json

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import UNSET

from embedstore import Corpus
from embedstore.corpora.formats import READERS
from embedstore.sentences import LONGEST_SENTENCE, View, sentence_spans, surface_form
from helpers import marked, shared, write_lines
from kbindex import InputError

TEXTS = ["Ada met Bob; it rained.", 'She said "hi", twice.']


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("blocks.txt", "\ufeff{}\r\n\r\n \r\n{}\r\n".format(*TEXTS), {}),
        ("lines.txt", "{}\n{}".format(*TEXTS), {"split": "line"}),
        ("plain", "\n\n".join(json.dumps({"body": text}) for text in TEXTS), {"text_field": "body"}),
        ("sheet.csv", 'Export;\n\nID;Text\n1;"Ada met Bob; it rained."\n;\n2;"She said ""hi"", twice."\n', {}),
        ("sheet.tsv", "text\tn\n{}\t1\n{}\t2\n".format(*TEXTS), {}),
    ],
)
@pytest.mark.parametrize("compress", [False, True])
def test_files_as_people_save_them(tmp_path, name, content, options, compress):
    path = tmp_path / (name + ".gz" * compress)
    path.write_bytes((gzip.compress if compress else bytes)(content.encode()))
    assert [document.text for document in Corpus(path, **options)] == TEXTS


def test_parquet_and_folders(tmp_path):
    pyarrow.parquet.write_table(pa.table({"key": [7, 8], "body": TEXTS}), tmp_path / "rows.parquet")
    assert [(d.id, d.text) for d in Corpus(tmp_path / "rows.parquet", text_field="body", id_field="key")] == list(
        enumerate(TEXTS, 7)
    )
    with pytest.raises(InputError, match="key, body"):
        list(Corpus(tmp_path / "rows.parquet"))
    (tmp_path / "rows.parquet").write_bytes(b"\xff\0junk")
    for name in "abcd":
        (tmp_path / f"{name}.txt").write_text("One.\n\nTwo.")
    assert [(d.id, d.text) for d in Corpus(tmp_path)] == [(f"{name}.txt", "One.\n\nTwo.") for name in "abcd"]


@pytest.mark.parametrize(
    ("name", "documents", "mentions", "first"),
    [
        ("AIDA-YAGO2-dataset.train-dev.tsv.gz", 1162, 29441, "EU"),
        ("conll2003.eng.testa.gz", 216, 5942, "LEICESTERSHIRE"),
        ("RSS-500_wd.ttl.gz", 500, 1002, "ACLU"),
        ("wned-aquaint.tar.xz", 50, 727, "Iran"),
        ("elevant-wiki-fair.jsonl.gz", 120, 1875, "Louis IX of Hesse-Darmstadt"),
        ("NEEL2016-dev.tsv", 100, 338, "Lagana"),
        ("wikiextractor_wiki_00.gz", 38, 0, "Anarchism\n\nAnarchism is a political"),
        ("enwiki-pages-articles-sample.xml.bz2", 106, 0, "Anarchism\n\nAnarchism is a political"),
    ],
)
def test_research_formats(name, documents, mentions, first):
    read = list(Corpus(shared(f"formats/{name}")))
    assert len(read) == documents
    assert sum(len(document.mentions or []) for document in read) == mentions
    assert read[0].text[slice(*read[0].spans[0]) if mentions else slice(len(first))] == first


def test_labels_are_read_only_when_asked_for(tmp_path):
    path = write_lines(tmp_path / "c.jsonl", [marked("[Ada] met [Bob] and [Cy]", Ada="Q1", Bob=None)])
    assert [m.entity for m in next(iter(Corpus(path))).mentions] == [UNSET] * 3
    assert [m.entity for m in next(iter(Corpus(path, labels=True))).mentions] == ["Q1", None, UNSET]


def test_a_malformed_record_does_not_end_a_long_run(tmp_path, capsys):
    path = write_lines(tmp_path / "c.jsonl", [{"text": "Fine."}] * 20 + [{"text": 5}] + [{"text": "Fine."}])
    assert len(list(Corpus(path))) == 21
    assert "c.jsonl, line 21" in capsys.readouterr().err


BOMB = '<!DOCTYPE m [<!ENTITY a "ha">' + "".join(
    f'<!ENTITY {chr(98 + n)} "{f"&{chr(97 + n)};" * 10}">' for n in range(12)
)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.jsonl", b'{"body": "x", "title": "y"}', "the fields are body, title"),
        ("c.jsonl", b'{"text": "x", "mentions": [{"start": 0, "end": 9}]}', "line 1: the span 0-9"),
        ("c.json", b'[{"text": "x"}]', "JSON Lines"),
        ("c.txt", b"\n\n", "no documents"),
        ("c.txt", "Café.\n\n".encode() + "Café".encode("latin-1"), "line 3: not UTF-8"),
        ("c.txt", "Лев Толстой".encode("cp1251"), "--encoding"),
        ("c.txt", b"%PDF-1.4\n1 0 obj\n", "is a PDF"),
        ("c.txt", b"a" * 9_000_000, "line 1: longer than"),
        ("c.txt.gz", gzip.compress(b"Text. " * 999)[:-20], "cut off"),
        ("c.xml", (BOMB + "]><mediawiki><page><title>&m;</title></page></mediawiki>").encode(), "XML|DTD"),
        ("c.csv", b"1\t1\tAda\tl\tr\tCANDIDATES\t5,often,Ada\tGT:\t-1", "line 1: expected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_a_clear_message(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(Corpus(tmp_path / name))


FRAGMENTS = [
    "\n",
    "\r",
    "\t",
    ",",
    '"',
    " ",
    "B",
    "I-X",
    "O",
    "-DOCSTART-",
    "{",
    "}",
    '"text":',
    '"a"',
    '"mentions":',
    "[",
    "]",
    "1",
    "-1",
]
FRAGMENTS += [
    "|",
    "text",
    "CANDIDATES",
    "GT:",
    "<doc ",
    "</doc>",
    "<page>",
    "</page>",
    "<document>",
    "</document>",
    "@prefix",
    "é",
    "null",
]


@pytest.mark.parametrize("name", READERS)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30))
def test_any_input_gives_sound_documents_or_a_message(tmp_path_factory, name, fragments):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes("".join(fragments).encode())
    try:
        assert all(document.problem() is None for document in Corpus(path, format=name))
    except InputError as error:
        assert str(path) in str(error)


AWKWARD = st.lists(
    st.sampled_from(["Ada", " ", ". ", "\r\n", "\n", "-\n", "😀", "e\u0301", "שלום", "\u200b", "x" * 900, "!"]),
    min_size=1,
    max_size=30,
).map("".join)


@given(AWKWARD, st.data())
def test_sentences_cover_the_text_and_split_no_mention(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    assert "".join(text[a:b] for a, b in sentence_spans(text)) == text
    assert max(b - a for a, b in sentence_spans(text)) <= LONGEST_SENTENCE
    assert sum(a <= start and end <= b for a, b in sentence_spans(text, [(start, end)])) == 1
    view = View(text, (0, len(text)))
    assert [text[at] for at in view.origins] == list(view.text)


def test_sentences_and_broken_words():
    text = "Dr. Smith went to Wash-\nington. He left.\nA HEADLINE\nMore text."
    assert [View(text, span).text for span in sentence_spans(text)] == [
        "Dr. Smith went to Washington.",
        "He left.",
        "A HEADLINE",
        "More text.",
    ]
    assert [surface_form(text) for text in ("Coca-\nCola", "New\r\n York")] == ["Coca-Cola", "New York"]


def test_offsets_as_pandas_writes_them(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [{"text": "In Rome", "mentions": [{"start": 3.0, "end": "7"}]}])
    assert [document.spans for document in Corpus(path)] == [[(3, 7)]]
