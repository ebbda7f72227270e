import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

from embedstore.models.backends import Int8Backend
from embedstore.models.builtin import entities, files
from embedstore.models.builtin.tokens import read_pieces
from embedstore.vectors import unit_rows
from entitylink import Linker
from entitylink.default_ranker import DefaultRanker
from entitylink.evidence.networks import Weights
from helpers import marked, write_lines
from training.encoder import __main__ as encoder
from training.encoder import batches, fitting
from training.encoder.network import Network
from training.ranker import texts
from training.ranker.fitting import Scorer
from training.ranker.sets import Set
from training.ranker.stages import averaged, fit_all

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


@pytest.mark.parametrize("gold", ["Q810", "Q41421"])
def test_the_ranker_follows_its_labels(tmp_path, demo_kb, gold):
    rows = [
        marked(f"On day {n} we saw [Jordan] in [Rome]. The Jaguar Lisbon Berlin tour began.", Jordan=gold, Rome="Q220")
        for n in range(2)
    ]
    documents = texts.labelled(write_lines(tmp_path / "labels.jsonl", rows))
    sets = [Set("toy", demo_kb, documents * 400, spans) for spans in ("given", "complete")]
    fit_all(sets, {}, 0).write(tmp_path / "weights")
    linker = Linker.open(demo_kb)
    linker.ranker = DefaultRanker(demo_kb, linker.pipeline.encoder, weights=Weights.read(tmp_path / "weights"))
    assert [mention.candidates[0].id for mention in linker.link(documents[0]).mentions] == [gold, "Q220"]


def test_averaged_networks_give_the_mean_score():
    rng = np.random.default_rng(0)
    networks = [Scorer(rng.random((9, 5), np.float32), (4, 3)).network() for _ in range(3)]
    rows = rng.random((7, 5), np.float32)
    assert averaged(networks)(rows) == pytest.approx(np.mean([network(rows) for network in networks], 0), abs=1e-5)
