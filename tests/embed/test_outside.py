"""What kbindex assumes of the hub, of other people's taggers, of Dask and of GPUs."""

import json
import os
import re
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
import transformers

from embedstore import Document, Store
from embedstore.models import backends
from embedstore.models.encoders import EncoderSpec
from embedstore.models.preparing import ModelKey
from embedstore.models.transformer import Transformer
from embedstore.pipeline import Pipeline
from helpers import SMALL_ENCODER, marked, write_lines

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "vocab.txt": b"a\n", "model.safetensors": b"weights"}
ALIASES = {"bert-base-uncased": "google-bert/bert-base-uncased", "roberta-base": "FacebookAI/roberta-base"}


class Hub(BaseHTTPRequestHandler):
    """Knows aliases as the hub is reported to: it answers to them, but its files lie in Xet, which does not."""

    def do_GET(self):
        repository, action = re.match(
            r"/(?:api/models/)?(.+?)(?:/(resolve|revision|tree|xet-read-token)/.*)?(?:\?.*)?$", self.path
        ).groups()
        self.server.asked.append((repository, action))
        headers, status = {"X-Repo-Commit": COMMIT}, 404 if action == "xet-read-token" else 200
        if action == "resolve":
            name = self.path.rpartition("/")[2]
            body, headers["ETag"] = FILES[name], sha1(FILES[name]).hexdigest()
            if repository in ALIASES:
                route = f"http://127.0.0.1:{self.server.server_port}/api/models/{repository}/xet-read-token/{COMMIT}"
                headers |= {"X-Xet-Hash": "0" * 64, "X-Xet-Refresh-Route": route}
        elif action == "tree":
            body = json.dumps(
                [{"type": "file", "path": n, "size": len(c), "oid": sha1(c).hexdigest()} for n, c in FILES.items()]
            ).encode()
        else:
            listed = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": ALIASES.get(repository, repository), "sha": COMMIT, "siblings": listed}).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("alias", ALIASES)
def test_an_old_alias_is_downloaded_by_its_full_id_with_xet_on(tmp_path, alias):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not re.match("HF_|.*_proxy$", name, re.I)}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        code = f"from embedstore.models import hub; print(*hub.resolve({alias!r}), hub.model_folder({alias!r}, {COMMIT!r}).name)"
        printed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
        server.shutdown()
    assert printed.stdout.split() == [ALIASES[alias], COMMIT, COMMIT], printed.stderr
    assert {repository for repository, action in server.asked if action == "resolve"} == {ALIASES[alias]}


def test_a_sentencepiece_tagger_gives_names_without_punctuation_or_dates(tmp_path, monkeypatch):
    """A real tokenizer and architecture, with weights that give each piece a fixed tag."""
    monkeypatch.setenv("KBINDEX_CACHE", str(tmp_path / "cache"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    )
    labels = ["O", "B-LOC", "B-DATE", "B-PER"]
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    config = transformers.BertConfig(vocab_size=len(tokenizer), id2label=dict(enumerate(labels)), **sizes)
    model = transformers.BertForTokenClassification(config).requires_grad_(False)
    for name, weight in model.named_parameters():
        weight.fill_("LayerNorm.weight" in name)
    model.classifier.weight.copy_(torch.eye(4))
    words = model.bert.embeddings.word_embeddings.weight
    words[:, 0] = 1
    text = "Jean-Luc, parti d'Italie en 1999, vit à Berlin."
    encoding = tokenizer(text, return_offsets_mapping=True)
    for word, label in (("Berlin", 1), ("Italie", 1), ("1999", 2), ("Jean-Luc", 3)):
        for piece, (start, end) in zip(encoding.input_ids, encoding.offset_mapping, strict=True):
            if text.index(word) < end and start < text.index(word) + len(word):
                words[piece, label] = 9
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "tagger")
    (spans,) = Pipeline(None, str(tmp_path / "tagger")).spans([Document(text)])
    assert [text[start:end] for start, end in spans] == ["Jean-Luc", "Italie", "Berlin"]


def test_a_dask_worker_as_documented_converts_a_model(tmp_path):
    from distributed import LocalCluster

    corpus = write_lines(tmp_path / "c.jsonl", [marked("To [Rome].")])
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False, "protocol": "tcp://"}
    with LocalCluster(n_workers=0, **local) as cluster:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--host",
            "127.0.0.1",
        ]
        command += ["--nworkers", "1", "--nthreads", "2", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with subprocess.Popen(command, env=os.environ | {"KBINDEX_CACHE": str(tmp_path / "cache")}) as worker:
            try:
                made = Store.embed(corpus, tmp_path / "s", encoder=SMALL_ENCODER, scheduler=cluster.scheduler_address)
            finally:
                worker.terminate()
    assert made.mentions == 1
    assert list(tmp_path.glob("cache/models/*/model.bin"))


def test_a_gpu_that_fails_its_trial_gives_way_to_the_cpu(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(backends, "has_gpu", lambda: True)  # torch then fails for real
    spec = EncoderSpec.resolve(SMALL_ENCODER)
    transformer = Transformer(ModelKey(spec.model, spec.revision), spec.window, 1)
    (states,) = transformer.run([[2000, 2001]], list(transformer.windows(0, 2)), lambda _, states: states)
    assert states.shape == (2, spec.dimensions)
    assert "so the CPU is used" in capsys.readouterr().err
