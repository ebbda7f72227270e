import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedstore.models.backends import Int8Backend, TorchBackend
from embedstore.models.builtin import files
from embedstore.models.builtin.in_torch import torch_model
from embedstore.models.builtin.reader import load_reader
from embedstore.models.builtin.tokens import WINDOW, read_pieces, windows
from embedstore.vectors import unit_rows
from helpers import DEMO, refused, write_lines
from kbindex import Linker


def found(text):
    (reading,) = load_reader(2).read([text], [None])
    return {text[start:end]: kind for (start, end), kind in zip(reading.spans, reading.types, strict=True)}


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
def test_names_are_found_whole_and_typed_in_any_case(case):
    text = "J. K. Rowling flew to Guinea-Bissau with a team from Microsoft."
    expected = {"J. K. Rowling": "person", "Guinea-Bissau": "place", "Microsoft": "organisation"}
    assert found(case(text)) == {case(name): kind for name, kind in expected.items()}


def test_posts_and_scans_are_read():
    assert list(found("@some_fan we love #LarryBird so much http://t.co/Berlin")) == ["some_fan", "LarryBird"]
    assert list(found("😀 שלום\r\nOwners say Kobe Bryant flew from Lis-\nbon to Berlin."))[-3:] == [
        "Kobe Bryant",
        "Lis-\nbon",
        "Berlin",
    ]
    assert found("City life is hard. Human beings love the country.") == {}


def test_given_and_found_spans_get_the_same_vectors():
    text = (DEMO / "corpus.txt").read_text(encoding="utf-8")
    (first,) = load_reader(2).read([text], [None])
    (again,) = load_reader(2).read([text], [first.spans[::-3]])
    assert len(first.spans) > 40
    assert (unit_rows(first.vectors[::-3]) * unit_rows(again.vectors)).sum(1).min() > 0.999


def test_a_long_text_is_read_to_its_end():
    text = "It rained all day and nobody went out. " * 4000 + "Then Angela Merkel came."
    assert list(found(text)) == ["Angela Merkel"]


@given(
    st.lists(
        st.sampled_from(["Rome", ". ", " ", "\n", "x" * 150, "[SEP]", "😀", "İ", "\x00", "a-b " * 70]),
        min_size=1,
        max_size=12,
    )
)
def test_windows_cover_any_text_and_any_span_has_a_vector(parts):
    text = "".join(parts)
    (pieces,) = read_pieces(files.tokenizer(), [text])
    runs = list(windows(pieces))
    assert [at for start, end in runs for at in range(start, end)] == list(range(len(pieces.ids)))
    assert max(end - start for start, end in runs) <= WINDOW
    (reading,) = load_reader(2).read([text], [[(0, 1), (0, len(text)), (len(text) - 1, len(text))]])
    assert np.isfinite(reading.vectors).all()


def test_the_torch_module_for_a_gpu_agrees_with_the_int8_one():
    (pieces,) = read_pieces(files.tokenizer(), ["Ada Lovelace wrote to Charles Babbage in LONDON."])
    batch = [[101, *pieces.ids.tolist(), 102]], [[0, *pieces.shapes.tolist(), 0]]
    ours, theirs = Int8Backend(files.FOLDER, 1).forward(*batch), TorchBackend(torch_model(), "cpu", 1).forward(*batch)
    assert (unit_rows(ours[0]) * unit_rows(theirs[0])).sum(1).min() > 0.99


def test_with_no_store_the_words_around_a_name_choose_its_entity(demo_kb):
    linker = Linker.open(demo_kb)
    (player,) = linker.link("Jordan scored forty points in the last game of the playoffs.").mentions
    (country,) = linker.link("The refugees crossed the border into Jordan last night.").mentions
    assert [(player.entity, player.type), (country.entity, country.type)] == [("Q41421", "person"), ("Q810", "place")]


def without_extras(*arguments):
    code = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "rdflib", "mwparserfromhell"]))
import cli
cli.main()
"""
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_the_default_path_needs_no_extra_and_no_download(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("KBINDEX_CACHE", str(tmp_path / "cache"))
    done = without_extras("demo", tmp_path / "demo")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Q810" in done.stdout


def test_what_needs_an_extra_names_it(tmp_path, demo):
    corpus = write_lines(
        tmp_path / "c.jsonl", [{"text": "Rome", "mentions": [{"start": 0, "end": 4, "entity": "Q220"}]}]
    )
    for extra, arguments in {
        "nif": ["link", "Rome", "--nif", "--kb", demo / "kb"],
        "models": ["train", "--labelled", corpus, "--kb", demo / "kb", "--store", tmp_path / "b"],
    }.items():
        done = without_extras(*arguments)
        assert done.returncode and f"[{extra}]" in done.stderr and "Traceback" not in done.stderr


def test_options_of_other_encoders_are_refused(tmp_path):
    assert "built-in encoder" in refused("embed", DEMO / "corpus.txt", "--store", tmp_path / "s", "--layer", 3)
