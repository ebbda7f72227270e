"""Mentions from a Hugging Face token-classification model."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import category

import numpy as np

from embedstore.documents import Span
from embedstore.models.preparing import ModelKey
from embedstore.models.transformer import Transformer

_WINDOW = 256
_LETTERS = re.compile(r"[^\W\d_]{2,}")
# The labels of taggers and spaCy pipelines for what is no name.
NOT_NAMES = {"DATE", "TIME", "DURATION", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL", "NUM", "NUMBER"}


class Tagged(NamedTuple):
    start: int
    end: int
    kind: str


class Tagger:
    def __init__(self, model: str, revision: str, workers: int) -> None:
        self._transformer = Transformer(ModelKey(model, revision, tagger=True), _WINDOW, workers)
        self._labels = list(map(_prefix_and_kind, self._transformer.prepared.labels))

    def find(self, documents: Sequence[Sequence[str]]) -> list[list[list[Span]]]:
        sentences = list(dict.fromkeys(sentence for document in documents for sentence in document))
        spans = {text: [name[:2] for name in names] for text, names in zip(sentences, self.tag(sentences), strict=True)}
        return [[spans[sentence] for sentence in document] for document in documents]

    def tag(self, sentences: Sequence[str]) -> list[list[Tagged]]:
        encodings = self._transformer.tokenize([self._recased(sentence) for sentence in sentences])
        windows = [w for at, encoding in enumerate(encodings) for w in self._transformer.windows(at, len(encoding))]
        tags: list[list[int]] = [[] for _ in sentences]
        best = self._transformer.run(
            [e.ids for e in encodings], windows, lambda _, logits: np.argmax(logits, 1).tolist()
        )
        for window, labels in zip(windows, best, strict=True):
            tags[window.sequence] += labels
        return [self._names(*parts) for parts in zip(sentences, encodings, tags, strict=True)]

    def _names(self, text: str, encoding: Any, tags: list[int]) -> list[Tagged]:
        """A word takes the tag of its first piece. Punctuation parts words, though SentencePiece's own run on."""
        names: list[Tagged] = []
        previous_word, open_kind, inside = None, None, False
        for word, (start, end), tag in zip(encoding.word_ids, encoding.offsets, tags, strict=True):
            start = end - len(text[start:end].lstrip())
            if start == end:  # a space by itself
                continue
            if word != previous_word or _is_mark(text[start]) or _is_mark(text[start - 1]):
                prefix, kind = self._labels[tag]
                inside = prefix != "O"
                if inside and (kind != open_kind or (prefix in "BSU" and word != previous_word)):
                    names.append(Tagged(start, end, kind))
                previous_word, open_kind = word, kind if prefix in "BI" else None
            if inside:
                names[-1] = names[-1]._replace(end=end)
        return [name for name in names if any(map(str.isalnum, text[name.start : name.end]))]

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


def _prefix_and_kind(label: str) -> tuple[str, str]:
    prefix, kind = (label[0], label[2:]) if label[1:2] in ("-", "_") else ("I", label)
    return ("O", "") if label == "O" or kind.upper() in NOT_NAMES else (prefix, kind)


def _is_mark(character: str) -> bool:
    return category(character)[0] in "PS"
