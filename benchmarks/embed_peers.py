"""The usual ways to the same mentions and vectors, with transformers in fp32."""

import json

import numpy as np
import torch
import transformers

from benchmarks.measuring import BERT, TAGGER
from embedstore import Corpus
from embedstore.sentences import sentence_spans

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def _sentences(corpus):
    return [
        (
            number,
            start,
            document.text[start:end],
            [(s - start, e - start) for s, e in document.spans or [] if start <= s < end],
        )
        for number, document in enumerate(Corpus(corpus))
        for start, end in sentence_spans(document.text, document.spans or [])
        if document.text[start:end].strip()
    ]


def _encode(sentences, batch_size, out):
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(BERT),
        transformers.AutoModel.from_pretrained(BERT),
    )
    sentences = [sentence for sentence in sentences if sentence[3]]
    lengths = [len(ids) for ids in tokenizer([sentence[2] for sentence in sentences])["input_ids"]]
    sentences = [sentences[at] for at in np.argsort(lengths)]
    vectors = {}
    for at in range(0, len(sentences), batch_size):
        batch = sentences[at : at + batch_size]
        inputs = tokenizer(
            [s[2] for s in batch], padding=True, truncation=True, return_offsets_mapping=True, return_tensors="pt"
        )
        offsets = inputs.pop("offset_mapping")
        with torch.inference_mode():
            states = model(**inputs).last_hidden_state
        for (number, base, _, spans), pieces, state in zip(batch, offsets, states, strict=True):
            for start, end in spans:
                inside = (pieces[:, 0] < end) & (pieces[:, 1] > start)
                vectors[number, base + start, base + end] = state[inside].mean(0).numpy()
    np.savez(out, spans=sorted(vectors), vectors=[vectors[key] for key in sorted(vectors)])


def given_spans(corpus, batch_size, out):
    _encode(_sentences(corpus), int(batch_size), out)


def plain_text(corpus, out):
    sentences = sorted(_sentences(corpus), key=lambda sentence: len(sentence[2]))
    tagger = transformers.pipeline("ner", TAGGER, aggregation_strategy="first", batch_size=32)
    for sentence, entities in zip(sentences, tagger([sentence[2] for sentence in sentences]), strict=True):
        sentence[3].extend((entity["start"], entity["end"]) for entity in entities)
    _encode(sentences, 32, out)


def without_spans(corpus, out):
    with out.open("w", encoding="utf-8") as file:
        file.writelines(
            json.dumps({"id": at, "text": document.text}) + "\n" for at, document in enumerate(Corpus(corpus))
        )
