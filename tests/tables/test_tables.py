"""Tables as people save them, through the commands that read them."""

import csv
import io
import json
import subprocess

import openpyxl
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from odf import opendocument, table, text

from embedstore import Corpus
from helpers import KBINDEX, item, refused, run, run_json, shared, write_dump
from kbindex import InputError, KnowledgeBase
from kbindex.core.tables.writing import guarded, unguarded

NAMES = ["Émile Zola", "Dickens, Charles", "Homer"]
ROWS = [["Code", "Name", "Note"], *([f"00{at}", name, "+44 20"] for at, name in enumerate(NAMES))]


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    items = [item(1, "Émile Zola", (), "=novelist"), item(2, "Homer", (), "poet of Σμύρνη")]
    return KnowledgeBase.build(write_dump(folder / "dump.json", items), folder / "kb").path


def as_csv(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


def workbook(path, hidden=(), **sheets):
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for at, row in enumerate(rows):
                for column, cell in enumerate(row):
                    sheet.write(at, column, cell)
    elif path.suffix == ".ods":
        book = opendocument.OpenDocumentSpreadsheet()
        for name, rows in sheets.items():
            book.spreadsheet.addElement(sheet := table.Table(name=name))
            for row in rows:
                sheet.addElement(line := table.TableRow())
                for value in row:
                    line.addElement(cell := table.TableCell(valuetype="string"))
                    cell.addElement(text.P(text=value))
    else:
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
    book.save(str(path))
    return path


def names_in(path, kb, *options):
    return [found["name"] for found in run_json("lookup", "--file", path, "--kb", kb, *options)]


SAVED = {
    "western.csv": as_csv(ROWS, ";").encode("cp1252"),
    "unicode.txt": as_csv(ROWS, "\t").encode("utf-16"),
    "declared.csv": ("sep=|\r\n" + as_csv(ROWS, "|")).encode("utf-8-sig"),
    "title-of-two-cells.csv": as_csv([["Authors", "As of May", ""], [], *ROWS], ";").encode(),
    "title-with-a-comma.csv": ("Authors, as of May;;\n" + as_csv(ROWS, ";")).encode(),
    "one-column.csv": "\r\n".join(["Name", *NAMES]).encode(),
    "one-column-quoted.csv": as_csv([["NAME"], *([name] for name in NAMES)]).encode(),
    "no-header.csv": "\n".join(NAMES).encode(),
    "no-header.txt": "\n\n".join(NAMES).encode("utf-16"),
    "note-beside-a-row.csv": as_csv([["Name", ""], [NAMES[0], ""], [NAMES[1], "check"], [NAMES[2], ""]]).encode(),
    "spaced.csv": "\n".join(["code, name", *(f'1, "{name}"' for name in NAMES)]).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_row_of_a_text_table_is_read_whole(kb, tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert names_in(tmp_path / name, kb) == NAMES


@pytest.mark.parametrize("name", ["western.csv", "unicode.txt", "one-column.csv", "no-header.txt"])
def test_a_piped_table_is_read_like_its_file(kb, name):
    assert [found["name"] for found in run_json("lookup", "--file", "-", "--kb", kb, stdin=SAVED[name])] == NAMES


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])
def test_the_sheet_with_the_names_is_found(kb, tmp_path, suffix):
    path = workbook(tmp_path / f"book{suffix}", Empty=[], Cover=[["Read me"]] * 9, Authors=[["Our list"], [""], *ROWS])
    assert names_in(path, kb) == NAMES


def test_a_hidden_sheet_is_read_only_by_name(kb, tmp_path):
    path = workbook(tmp_path / "book.xlsx", hidden=["Old"], Old=[["Name"], ["Sappho"]], New=ROWS)
    assert names_in(path, kb) == NAMES
    assert names_in(path, kb, "--sheet", "old") == ["Sappho"]


def test_a_table_may_start_anywhere_on_its_sheet(kb, tmp_path):
    path = workbook(
        tmp_path / "book.xlsx", Only=[[], [], [None, None, "Name"], [None, None, 1984.0], [None, None, "x"]]
    )
    assert names_in(path, kb, "--header-row", 3) == ["1984", "x"]


def test_a_plain_list_keeps_its_quotes_and_the_word_name(kb, tmp_path):
    (tmp_path / "list.txt").write_text('"Weird Al" Yankovic\nname\nAusten, Jane\n')
    assert names_in(tmp_path / "list.txt", kb) == ['"Weird Al" Yankovic', "name", "Austen, Jane"]


@pytest.mark.parametrize(
    ("content", "doubt", "options", "names"),
    [
        (b"Homer,1\nSappho,2\n", "--header-row (0 for none)", ["--header-row", 0, "--column", 1], ["Homer", "Sappho"]),
        (b"Name;Library\nCode;Name;Note\n1;Homer;x\n", "line 1 and line 2", ["--header-row", 2], ["Homer"]),
        ("name\nГомер\n".encode("cp1251"), "--encoding", ["--encoding", "cp1251"], ["Гомер"]),
        (
            b"Name, first;Price\nAusten, Jane;12,50\nHomer;3\n",
            "'Name, first'",
            ["--column", "Name, first"],
            ["Austen, Jane", "Homer"],
        ),
        (b"town\tsize\nRome\t3\n", "its columns are 'town', 'size'", ["--column", "town"], ["Rome"]),
    ],
)
def test_a_doubt_is_named_and_an_option_settles_it(kb, tmp_path, content, doubt, options, names):
    (tmp_path / "table.txt").write_bytes(content)
    assert doubt in refused("lookup", "--file", tmp_path / "table.txt", "--kb", kb)
    assert names_in(tmp_path / "table.txt", kb, *options) == names


def test_two_sheets_of_names_need_a_choice(kb, tmp_path):
    path = workbook(tmp_path / "book.xlsx", Poets=[["Name"], ["Homer"]], Authors=ROWS)
    assert "'Poets', 'Authors'" in refused("lookup", "--file", path, "--kb", kb)
    assert names_in(path, kb, "--sheet", "Poets") == ["Homer"]


def test_an_unquoted_delimiter_is_not_taken_for_a_column(kb, tmp_path):
    (tmp_path / "in.csv").write_text("code,name\n1,Dickens, Charles\n")
    assert "line 2: 3 cells under 2 columns" in refused("lookup", "--file", tmp_path / "in.csv", "--kb", kb)


@pytest.mark.parametrize(("encoding", "delimiter"), [("cp1252", ";"), ("utf-16", "\t"), ("utf-8-sig", ",")])
def test_the_users_cells_come_back_as_she_saved_them(kb, tmp_path, encoding, delimiter):
    rows = [["Name", "Note", "Sum"], [" Émile Zola", "+44 20 7946", "-1e-05"], ["Homer", "  @indented", "=1+1"]]
    (tmp_path / "in.csv").write_bytes(as_csv(rows, delimiter).encode(encoding))
    command = [KBINDEX, "lookup", "--file", tmp_path / "in.csv", "--csv", "--kb", kb]
    written = subprocess.run(command, capture_output=True, check=True).stdout
    assert written.startswith(delimiter.join(rows[0]).encode(encoding))
    read = list(csv.reader(io.StringIO(written.decode(encoding), newline=""), delimiter=delimiter))
    assert [row[:3] for row in read] == rows
    assert read[1][5:8] == ["Q1", "Émile Zola", "'=novelist"]
    assert ("Σμύρνη" if encoding != "cp1252" else "\\u03a3") in read[2][7]


@given(st.text("'=@-+1a \t"))
def test_our_guard_against_formulas_can_be_undone(cell):
    assert unguarded(guarded(cell)) == cell
    assert not guarded(cell).lstrip().startswith(("=", "@"))


def test_own_entities_and_corpora_use_the_same_reader(tmp_path):
    rows = [["Staff"], ["ID", "Label", "Text"], [7.0, "Zoë King", " Zoë came."]]
    path = workbook(tmp_path / "staff.xlsx", About=[["Read me"]], Staff=rows)
    assert KnowledgeBase.build(path, tmp_path / "kb").lookup("zoë king").candidates[0].id == "7"
    assert [(document.id, document.text) for document in Corpus(path)] == [("7", " Zoë came.")]


def test_a_piped_csv_is_a_corpus_of_rows(demo):
    output = run(
        "link", "--file", "-", "--json", "--finder", "names", "--kb", demo / "kb", stdin="id,text\na,To Rome\n"
    )
    assert json.loads(output)["id"] == "a"
    assert json.loads(output)["text"] == "To Rome"


@pytest.mark.parametrize(("name", "kind"), [("article.pdf", "a PDF"), ("article.docx", "a Word document")])
def test_a_binary_file_is_refused_as_what_it_is(kb, tmp_path, name, kind):
    path = shared(f"../cases/documents/{name}")
    assert kind in refused("lookup", "--file", path, "--kb", kb)
    assert kind in refused("build", path, "--kb", tmp_path / "kb")
    with pytest.raises(InputError, match=kind):
        list(Corpus(path))


@pytest.mark.parametrize(
    ("cell", "value"),
    [("2,5", 2.5), ("1\u00a0500", 1500), ("1.234,5", 1234.5), ("1,234,567", 1234567), ("0,125", 0.125)],
)
def test_a_number_with_one_reading_is_read(tmp_path, cell, value):
    (tmp_path / "own.csv").write_text(f"id;label;popularity\na;Ada;{cell}\n", encoding="utf-8")
    assert KnowledgeBase.build(tmp_path / "own.csv", tmp_path / "kb").by_id("a").popularity == value
