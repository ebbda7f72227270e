import math
import random
from itertools import product

import numpy as np
import pytest
import torch

from embedstore import Corpus, Store
from entitylink import Linker
from entitylink.supervised import committee, fitting, formulas
from entitylink.supervised.slides import select_candidates
from helpers import SMALL_ENCODER, marked, refused, run_json, shared, write_lines

T = torch.tensor


def test_local_scores_by_hand():
    entities, words = T([[[1.0, 0], [0, 1]]]), T([[[2.0, 0], [0, 1], [0.5, 0.1], [9, 9]]])
    scores = formulas.local_scores(
        entities, T([[True, True]]), words, T([[True, True, True, False]]), torch.ones(2), T([1.0, 3]), 2
    )
    first = math.e**2 / (math.e**2 + math.e)  # the supports are 2, 1 and 0.5, and the last is pruned
    assert scores[0].tolist() == pytest.approx([2 * first, 3 * (1 - first)])


def test_relation_weights_and_pairwise_scores_by_hand():
    paired = ~torch.eye(3, dtype=torch.bool)
    alpha = formulas.relation_weights(T([[1.0], [2], [0]]), T([[1.0], [0]]), paired, "mentions")
    assert alpha[:, 0].flatten().tolist() == pytest.approx(
        [0, math.e**2 / (math.e**2 + 1), 1 / (math.e**2 + 1), 0, 0.5, 0.5]
    )
    pairwise = formulas.pairwise_scores(T([[[1.0, 2]], [[3, 4]], [[0, 0]]]), T([[1.0, 0], [0, 1]]), alpha)
    assert float(pairwise[0, 0, 1, 0]) == pytest.approx(3 * float(alpha[0, 0, 1]) + 8 * 0.5)
    assert formulas.relation_weights(T([[1.0], [2], [0]]), T([[1.0]]), paired, "nothing")[0].bool().equal(paired)


def test_losses_and_selection_by_hand():
    loss = formulas.margin_loss(
        T([[1.0, 1.5, 0.95, 9], [0, 5, 0, 0]]), T([[True, True, True, False]] * 2), T([0, -1]), 0.1
    )
    assert float(loss) == pytest.approx(0.6 + 0.05)
    assert float(
        formulas.embedding_loss(T([[1.0, 0]]), T([[[0.5, 0]]]), T([[[0.45, 0], [0, 1]]]), 0.1)
    ) == pytest.approx(0.05)
    assert select_candidates(np.arange(9, 0, -1), np.array([9, 0, 0, 0, 1, 5, 2, 4, 3])) == [0, 1, 2, 3, 5, 7, 8]


@pytest.mark.parametrize("seed", range(5))
def test_belief_propagation_is_exact_on_trees(seed):
    torch.manual_seed(seed)
    edges = [(child, random.Random(seed + child).randrange(child)) for child in range(1, 5)]
    unary, pairwise, paired = torch.randn(5, 3), torch.zeros(5, 3, 5, 3), torch.zeros(5, 5, dtype=torch.bool)
    in_use = torch.ones(5, 3, dtype=torch.bool)
    in_use[1, 2] = False
    for a, b in edges:
        pairwise[a, :, b] = torch.randn(3, 3)
        pairwise[b, :, a], paired[a, b], paired[b, a] = pairwise[a, :, b].T, True, True
    best = torch.full((5, 3), -math.inf)
    for choice in (choice for choice in product(range(3), repeat=5) if choice[1] != 2):
        total = unary[range(5), choice].sum() + sum(pairwise[a, choice[a], b, choice[b]] for a, b in edges)
        best[range(5), choice] = torch.maximum(best[range(5), choice], total)
    assert torch.allclose(formulas.max_marginals(unary, pairwise, in_use, paired, 60, 0.5), best.softmax(1), atol=1e-4)


def test_the_prior_matches_the_slides():
    files = [shared(f"tweets/{name}_val.csv.gz") for name in ("brian", "mena", "micro")]
    assert run_json("evaluate", *files, "--model", "prior")[0]["scores"]["accuracy"]["value"] == 80.96


def candidate_file(path, count, labelled=True):
    """The prior always favours the fruit; the words beside the name say which is meant."""
    rng, rows = random.Random(count), []
    for number in range(count):
        gold, words = rng.choice(
            [
                ("1,1,0.6,Apple (fruit)", "ripe tasty orchard juice pie"),
                ("2,2,0.4,Apple (computer company)", "laptop software keyboard computer chip"),
            ]
        )
        left, right = (" ".join(rng.sample(words.split(), 2)) for _ in range(2))
        rows.append(
            f"{number}\t{number}\tApple\t{left}\t{right}\tCANDIDATES\t1,0.6,Apple (fruit)\t2,0.4,Apple (computer company)\tGT:\t{gold if labelled else -1}"
        )
    rows += [
        "0\t0\tBob\tEMPTYCTXT\tEMPTYCTXT\tCANDIDATES\t7,1,Bob\tGT:\t-1",
        "x\tx\tZed\ta\tb\tCANDIDATES\tEMPTYCAND\tGT:\t-1",
    ]
    path.write_text("\n".join(rows))
    return path


@pytest.mark.parametrize("model", ["local", "sgl-rel", "sgl-norm", "mul-rel", "supervised"])
def test_models_learn_what_the_prior_cannot(tmp_path, model):
    files = (
        "--labelled",
        candidate_file(tmp_path / "train.csv", 400),
        "--validate",
        candidate_file(tmp_path / "val.csv", 40),
    )
    (trained,) = run_json(
        "train", "--store", tmp_path / "s", "--model", model, *files, "--encoder", SMALL_ENCODER, "--epochs", 8
    )
    assert trained["validation_accuracy"] >= 90
    lines = run_json(
        "link",
        "--file",
        candidate_file(tmp_path / "new.csv", 40, labelled=False),
        "--store",
        tmp_path / "s",
        "--model",
        model,
    )
    answers = [line["mentions"][0] for line in lines]
    assert [answer["entity"] for answer in answers[-2:]] == ["7", None]
    assert {answer["entity"] for answer in answers[:-2]} == {"1", "2"}
    assert all(0 <= answer["confidence"] <= 1 for answer in answers)


def test_training_resumes_to_the_same_model(tmp_path, monkeypatch, capsys):
    def train(store):
        corpus = Corpus(candidate_file(tmp_path / "train.csv", 100), labels=True)
        Linker.train(None, tmp_path / store, model="sgl-norm", labelled=corpus, epochs=3, encoder=SMALL_ENCODER)
        return [
            linked.mentions
            for linked in Linker.open(None, tmp_path / store, model="sgl-norm").link_corpus(tmp_path / "train.csv")
        ]

    predict = fitting.predict

    def interrupted(*arguments):
        if (tmp_path / "resumed" / "sgl-norm.checkpoint").exists():
            raise KeyboardInterrupt
        return predict(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "predict", interrupted)
        train("resumed")
    assert train("resumed") == train("clean")
    assert "Resuming after epoch 1" in capsys.readouterr().err


def test_the_labels_that_stop_training_are_not_lost(tmp_path):
    corpus = Corpus(candidate_file(tmp_path / "train.csv", 100), labels=True)
    Linker.train(None, tmp_path / "s", model="supervised", labelled=corpus, epochs=1, encoder=SMALL_ENCODER)
    model = Linker.open(None, tmp_path / "s", model="supervised").ranker._model
    assert model.counts.names["apple"] == 100


def test_a_model_trained_with_a_kb_leaves_given_priors_alone(demo, tmp_path):
    labels = [
        marked(f"We met [Paris] at {place}.", Paris="Q47899") for place in ("the party", "a club", "the show")
    ] * 4
    paths = "--kb", demo / "kb", "--store", tmp_path / "s", "--model", "supervised"
    (trained,) = run_json(
        "train", *paths, "--labelled", write_lines(tmp_path / "l.jsonl", labels), "--encoder", SMALL_ENCODER
    )
    assert trained["validation_accuracy"] == 100
    assert {
        line["mentions"][0]["entity"]
        for line in run_json("link", "--file", candidate_file(tmp_path / "c.csv", 20), *paths)[:20]
    } == {"1"}
    assert "among its mention's candidates" in refused(
        "train", *paths, "--labelled", write_lines(tmp_path / "l.jsonl", [marked("[Paris]", Paris="Q64")])
    )
    assert "no gold links" in refused(
        "train", *paths, "--labelled", candidate_file(tmp_path / "c.csv", 5, labelled=False)
    )


@pytest.mark.parametrize("width", [80, 81])
def test_a_network_of_format_1_scores_given_candidates_as_it_did(width):
    torch.manual_seed(0)
    hidden, out, own = torch.nn.Linear(2 * width, 64), torch.nn.Linear(64 + width, 1), torch.randn(3, 4, 24)
    features = torch.nn.functional.pad(own, (0, width - 24))
    inner = torch.nn.functional.gelu(hidden(torch.cat([features, features - features.amax(1, keepdim=True)], 2)))
    expected = (5 * own[:, :, 0] + out(torch.cat([inner, 5 * features], 2))[:, :, 0]).softmax(1)
    old = fitting.weights_of(hidden, "network.hidden.1.0.") | fitting.weights_of(out, "network.out.1.")
    fitting.load_weights(new := committee.Committee(), committee.from_format_1(old))
    batch = {"given": T(True), "in_use": torch.ones(3, 4, dtype=torch.bool), "start": 5 * own[:, :, 0]}
    batch["features"] = torch.nn.functional.pad(own, (0, new.direct.shape[1] - 24))
    assert torch.allclose(fitting.predict(new, batch), expected, atol=1e-4)


def test_a_few_corrections_stay_and_spoil_nothing(demo, demo_kb, tmp_path):
    corrected = [
        marked("We flew to [Rome] and [Lisbon].", Rome=None, Lisbon="Q597"),
        marked("[His Airness] scored forty points.", **{"His Airness": "Q41421"}),
    ]
    labels = write_lines(tmp_path / "labels.jsonl", corrected)
    Linker.train(demo_kb, tmp_path / "s", labelled=Corpus(labels, labels=True))
    default, taught = Linker.open(demo_kb), Linker.open(demo_kb, tmp_path / "s", model="supervised")
    assert [[m.entity for m in each.mentions] for each in taught.link_corpus(labels)] == [[None, "Q597"], ["Q41421"]]
    (mention,) = taught.link("They cheered His Airness.", [(13, 24)], explain=True).mentions
    assert mention.entity == "Q41421"
    assert "labels" in mention.candidates[0].reasons[0]
    others = [each.document for each in Store.open(demo / "store").documents() if "Rome" not in each.document.text]
    before, after = (
        [[m.entity for m in each.mentions] for each in own.link_corpus(others)] for own in (default, taught)
    )
    assert before == after
