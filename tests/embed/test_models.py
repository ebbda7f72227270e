import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from embedstore import Document, Mention
from embedstore.models import hub
from embedstore.models.encoders import EncoderSpec, load_encoder
from embedstore.models.word_vectors import WordVectors
from embedstore.pipeline import Pipeline
from embedstore.vectors import unit_rows
from helpers import SMALL_ENCODER, refused, shared, write_lines
from kbindex import ModelError
from kbindex.core.errors import KbindexError

SENTENCE, SPAN = "Yesterday Wojciech Szczęsny flew to Turin.", (10, 27)


def vector(spec, text, span):
    return unit_rows(Pipeline(spec)([Document(text, mentions=[Mention(*span)])])[0][1])[0]


def reference(model, layer=-1, pooling="mean"):
    inputs = transformers.AutoTokenizer.from_pretrained(model)(
        SENTENCE, return_offsets_mapping=True, return_tensors="pt"
    )
    offsets = inputs.pop("offset_mapping")[0]
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(model)(**inputs, output_hidden_states=True).hidden_states[
            layer
        ][0]
    pieces = states[(offsets[:, 0] < SPAN[1]) & (offsets[:, 1] > SPAN[0])]
    return unit_rows({"mean": pieces.mean(0), "first": pieces[0], "last": pieces[-1]}[pooling][None].numpy())[0]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("bert-base-uncased", {}),
        ("FacebookAI/roberta-base", {"pooling": "first"}),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", {}),
        (SMALL_ENCODER, {"layer": 3, "pooling": "last"}),
    ],
)
def test_int8_vectors_agree_with_transformers(model, options):
    spec = EncoderSpec.resolve(model, **options)
    assert load_encoder(spec, 2).transformer.prepared.converted
    assert (
        vector(spec, f"Another sentence comes first. {SENTENCE}", (SPAN[0] + 30, SPAN[1] + 30))
        @ reference(model, **options)
        > 0.985
    )


def test_a_local_model_that_does_not_convert_runs_in_torch_and_is_pinned(tmp_path, monkeypatch):
    monkeypatch.setenv("KBINDEX_CACHE", str(tmp_path / "cache"))
    config = transformers.ElectraConfig(
        hidden_size=16, embedding_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    transformers.ElectraModel(config).save_pretrained(tmp_path / "model")
    transformers.AutoTokenizer.from_pretrained(SMALL_ENCODER).save_pretrained(tmp_path / "model")
    spec = EncoderSpec.resolve(str(tmp_path / "model"))
    assert vector(spec, SENTENCE, SPAN) @ reference(tmp_path / "model") > 0.9999
    transformers.ElectraModel(config).save_pretrained(tmp_path / "model")
    with pytest.raises(ModelError, match="has changed"):
        load_encoder(spec, 1)


def test_long_sentences_are_windowed():
    spec, filler = EncoderSpec.resolve(SMALL_ENCODER, window=32), "and then some more words " * 40
    text = f"{filler}Paris {filler}Paris {filler}"
    first, second = (vector(spec, text, (at, at + 5)) for at in (text.index("Paris"), text.rindex("Paris")))
    assert first @ second > 0.9 > first @ vector(spec, text, (0, 3))
    assert np.linalg.norm(vector(spec, text, (0, len(text)))) == pytest.approx(1)


@given(st.text("Ab .\r\n😀\u0301ש\u200b-", min_size=1, max_size=40), st.data())
def test_every_span_gets_a_vector(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    span = start, data.draw(st.integers(start + 1, len(text)))
    assert np.linalg.norm(vector(EncoderSpec.resolve(SMALL_ENCODER), text, span)) == pytest.approx(1)


def test_a_repeated_sentence_is_encoded_once(monkeypatch):
    encoder, seen = load_encoder(EncoderSpec.resolve(SMALL_ENCODER), 2), []
    encode = encoder._encode
    monkeypatch.setattr(encoder, "_encode", lambda sentences: seen.extend(sentences) or encode(sentences))
    for _ in range(2):
        assert len(encoder.encode_texts(["Said only here."] * 3)) == 3
    assert len(seen) == 1


@pytest.mark.parametrize(
    ("name", "has_subwords"),
    [("lee_fasttext_new.bin", True), ("lee_fasttext.vec", False), ("euclidean_vectors.bin", False)],
)
def test_static_vectors(name, has_subwords):
    spec = EncoderSpec.resolve(str(shared(f"vectors/{name}")))
    assert vector(spec, "the government", (4, 14)).any()
    assert vector(spec, "the governmentz", (4, 15)).any() == has_subwords


@pytest.mark.parametrize(
    ("name", "word", "expected"),  # as gensim 4.4.0 reads them
    [
        ("lee_fasttext_new.bin", "government", [-0.30304, -0.35389]),
        ("lee_fasttext_new.bin", "zürichß", [-0.25531, -0.01643]),
        ("lee_fasttext.vec", "government", [-0.58262, -0.45703]),
        ("euclidean_vectors.bin", "government", [-2.23029, 1.50195]),
        ("glove.6B.50d.subset.txt.gz", "Government", [0.38797, -1.0825]),
    ],
)
def test_static_vectors_have_their_files_values(name, word, expected, tmp_path):
    path = shared(f"vectors/{name}")
    assert WordVectors.load(*hub.resolve(str(path))).get(word)[:2] == pytest.approx(expected, abs=1e-5)
    (tmp_path / name).write_bytes(path.read_bytes()[:50_001])
    with pytest.raises(KbindexError, match=name):
        WordVectors.load(*hub.resolve(str(tmp_path / name)))


@pytest.mark.parametrize("finder", ["dslim/bert-base-NER", "names"])
def test_finders(demo_kb, finder):
    def found(text):
        return [text[start:end] for start, end in Pipeline(None, finder, demo_kb.snapshot).spans([Document(text)])[0]]

    assert found("😀 שלום\r\nCafe\u0301 owners say Kobe Bryant flew from Lis-\nbon to Berlin.")[-3:] == [
        "Kobe Bryant",
        "Lis-\nbon",
        "Berlin",
    ]
    assert found("EGYPT WARNS IRAQ OVER NEW BORDER DEAL") == ["EGYPT", "IRAQ"]
    assert found("@some_fan we love #LarryBird so much http://t.co/Berlin") == ["some_fan", "LarryBird"]
    assert found("City life is hard. Human beings love the country.") == []


def test_a_spacy_finder(tmp_path):
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": "PERSON", "pattern": "Ada"}, {"label": "DATE", "pattern": "today"}]
    )
    nlp.to_disk(tmp_path)
    assert Pipeline(None, f"spacy:{tmp_path}").spans([Document("Hello. We met Ada today.")]) == [[(14, 17)]]


def test_unusable_models_leave_no_store(tmp_path):
    corpus = write_lines(tmp_path / "c.jsonl", [{"text": "Ada"}])
    assert "cannot be downloaded" in refused(
        "embed", corpus, "--store", tmp_path / "s", "--encoder", "not a/model/name"
    )
    (tmp_path / "ragged.txt").write_text("a 1 2 3\nb 1 2\n")
    assert "same number of values" in refused(
        "embed", corpus, "--store", tmp_path / "s", "--encoder", tmp_path / "ragged.txt"
    )
    assert not (tmp_path / "s").exists()
