import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

from embedstore.models.backends import Int8Backend
from embedstore.models.builtin import entities, files
from embedstore.models.builtin.tokens import read_pieces
from embedstore.vectors import unit_rows
from entitylink.evidence.features import COLUMN
from helpers import write_lines
from training import link_weights
from training.encoder import __main__ as encoder
from training.encoder import batches, fitting
from training.encoder.network import Network

PAGE = "<page><title>Trip {0}</title><ns>0</ns><id>{0}</id><revision><text>{1}</text></revision></page>"
TEXT = (
    "[[Michael Jordan]] flew from [[Lisbon]] to [[Rome]], where he met [[Nobody Known]] and stayed for a week or two. "
    * 3
)


def invoke(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def clear_caches():
    for cached in (files.heads, files.encoder_arrays, entities._layers):
        cached.cache_clear()


@pytest.fixture
def train(tmp_path, demo, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_PIECES", 100)
    dump = tmp_path / "wiki.xml"
    dump.write_text(f"<mediawiki>{''.join(PAGE.format(number, TEXT) for number in range(3))}</mediawiki>")

    def run(name, steps):
        paths = "--dump", dump, "--kb", demo / "kb", "--work", tmp_path / name, "--output", tmp_path / name / "out"
        invoke(encoder.main, *paths, "--steps", steps, "--shards", 1, "--device", "cpu")
        return tmp_path / name / "checkpoint.safetensors"

    yield run
    clear_caches()


def test_training_resumes_and_exports_what_it_trained(train, monkeypatch):
    whole = train("whole", 2)
    train("resumed", 1)
    resumed = load_file(train("resumed", 2))
    assert all(torch.allclose(tensor, resumed[name], atol=1e-7) for name, tensor in load_file(whole).items())

    network, tokenizer = Network().eval(), files.tokenizer()
    fitting.load_weights(network, whole)
    monkeypatch.setattr(files, "FOLDER", whole.with_name("out"))
    clear_caches()
    (pieces,) = read_pieces(tokenizer, ["Jordan flew to ROME."])
    ids, shapes = [[101, *pieces.ids.tolist(), 102]], [[0, *pieces.shapes.tolist(), 0]]
    fields = "Rome", "capital of Italy", "Europe, Tiber"
    bags = [tokenizer.encode(field, add_special_tokens=False).ids for field in fields]
    with torch.no_grad():
        states = network(torch.tensor(ids), torch.tensor(shapes), torch.ones(1, len(ids[0])))[0].numpy()
        offsets = torch.tensor(np.cumsum([0, *map(len, bags[:-1])]))
        entity = network.entities(network.entities.fields(torch.tensor(np.concatenate(bags)), offsets))[0].numpy()
    assert (unit_rows(Int8Backend(files.FOLDER, 1).forward(ids, shapes)[0]) * unit_rows(states)).sum(1).min() > 0.98
    assert entities.entity_vectors([fields])[0, 0] @ entity > 0.999


def test_link_weights_follow_the_labels(tmp_path, demo, monkeypatch):
    monkeypatch.setattr(link_weights, "BUILTIN_WEIGHTS", tmp_path / "weights.json")
    lines = ["We crossed the border into Jordan.", "The king of Jordan spoke.", "Michael Jordan scored."]
    presence = []
    for gold in ("Q810", None):
        mentions = [(27, 33, gold), (12, 18, gold), (0, 14, "Q41421")]
        rows = [
            {"text": line, "mentions": [{"start": start, "end": end, "entity": entity}]}
            for line, (start, end, entity) in zip(lines, mentions, strict=True)
        ]
        invoke(link_weights.main, "--set", demo / "kb", write_lines(tmp_path / "l.jsonl", rows))
        fitted = json.loads((tmp_path / "weights.json").read_text())
        assert list(fitted) == list(COLUMN)
        presence.append(fitted["likeness"][1])
    assert presence[0] > presence[1]
