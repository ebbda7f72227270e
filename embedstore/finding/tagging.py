"""Mentions from a Hugging Face token-classification model."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from embedstore.documents import Span
from embedstore.models.preparing import ModelKey
from embedstore.models.transformer import Transformer

_WINDOW = 256
_LETTERS = re.compile(r"[^\W\d_]{2,}")


class Tagger:
    def __init__(self, model: str, revision: str, workers: int) -> None:
        self._transformer = Transformer(ModelKey(model, revision, tagger=True), _WINDOW, workers)
        self._labels = [
            (label[0], label[2:]) if label[1:2] in ("-", "_") else ("O" if label == "O" else "I", label)
            for label in self._transformer.prepared.labels
        ]

    def find(self, documents: Sequence[Sequence[str]]) -> list[list[list[Span]]]:
        sentences = list(dict.fromkeys(sentence for document in documents for sentence in document))
        encodings = self._transformer.tokenize([self._recased(sentence) for sentence in sentences])
        windows = [w for at, encoding in enumerate(encodings) for w in self._transformer.windows(at, len(encoding))]
        tags: list[list[int]] = [[] for _ in sentences]
        best = self._transformer.run(
            [e.ids for e in encodings], windows, lambda _, logits: np.argmax(logits, 1).tolist()
        )
        for window, labels in zip(windows, best, strict=True):
            tags[window.sequence] += labels
        spans = {text: self._spans(text, *pair) for text, *pair in zip(sentences, encodings, tags, strict=True)}
        return [[spans[sentence] for sentence in document] for document in documents]

    def _spans(self, text: str, encoding: Any, tags: list[int]) -> list[Span]:
        """A word takes the tag of its first piece."""
        spans: list[Span] = []
        previous_word, open_kind, inside = None, None, False
        for word, (start, end), tag in zip(encoding.word_ids, encoding.offsets, tags, strict=True):
            if word != previous_word:
                prefix, kind = self._labels[tag]
                inside = prefix != "O"
                if inside and (prefix in "BSU" or kind != open_kind):
                    spans.append((start, end))
                previous_word, open_kind = word, kind if prefix in "BI" else None
            if inside:
                spans[-1] = (spans[-1][0], end)
        trimmed = ((end - len(text[start:end].lstrip()), end) for start, end in spans)
        return [(start, end) for start, end in trimmed if any(map(str.isalnum, text[start:end]))]

    def _recased(self, sentence: str) -> str:
        """A headline in capitals with each word in its usual case, which the vocabulary's order tells."""
        if not sentence.isupper() or len(_LETTERS.findall(sentence)) < 3:
            return sentence

        def usual(match: re.Match[str]) -> str:
            forms = [form for form in (match[0].capitalize(), match[0].lower(), match[0]) if len(form) == len(match[0])]
            encodings = [self._transformer.tokenizer.encode(form, add_special_tokens=False).ids for form in forms]
            whole = [(ids[0], form) for ids, form in zip(encodings, forms, strict=True) if len(ids) == 1]
            return min(whole)[1] if whole else forms[0 if len(match[0]) > 3 else -1]

        return _LETTERS.sub(usual, sentence)
