"""Mention vectors: the settings that a store pins, and the encoders that follow them."""

import threading
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from embedstore.documents import Span
from embedstore.models import hub
from embedstore.models.builtin import files, tokens
from embedstore.models.preparing import ModelKey, prepare
from embedstore.models.transformer import Transformer, Window
from embedstore.models.word_vectors import WORD, WordVectors
from kbindex.core.errors import InputError

DEFAULT_WINDOW = 256
type Pooling = Literal["mean", "first", "last"]
type Sentence = tuple[str, tuple[Span, ...]]
type Vectors = NDArray[np.float32]

_REMEMBERED_VECTORS = 30_000
_loading = threading.RLock()


class EncoderSpec(Struct, frozen=True):
    """`layer` is None for static vectors."""

    model: str
    revision: str
    layer: int | None
    pooling: Pooling
    window: int
    dimensions: int

    @classmethod
    def resolve(
        cls,
        model: str | None = None,
        layer: int | None = None,
        pooling: Pooling | None = None,
        window: int | None = None,
    ) -> EncoderSpec:
        if pooling not in (None, "mean", "first", "last") or (window is not None and window < 16):
            raise InputError("Pooling is mean, first or last, and a window has at least 16 tokens.")
        if model is None or model == files.NAME:
            spec = cls(files.NAME, files.revision(), tokens.LAYERS, "mean", tokens.WINDOW + 2, tokens.DIMENSIONS)
            if (
                layer not in (None, -1, spec.layer)
                or pooling not in (None, "mean")
                or window not in (None, spec.window)
            ):
                raise InputError(
                    "The built-in encoder was trained with one layer, pooling and window. Leave those options out, or "
                    "name another --encoder, such as google-bert/bert-base-uncased."
                )
            return spec
        name, revision = hub.resolve(model)
        if Path(name).is_file():
            if layer is not None or window is not None:
                raise InputError(f"{name} holds static vectors, which have no --layer or --window. Leave them out.")
            return cls(name, revision, None, pooling or "mean", 0, WordVectors.load(name, revision).dimensions)
        _, prepared = prepare(ModelKey(name, revision))
        if layer is not None and layer < 0:
            layer += prepared.layers + 1
        if layer is not None and not 1 <= layer <= prepared.layers:
            raise InputError(f"{name} has layers 1 to {prepared.layers}. Choose one of them.")
        if window and window > prepared.longest:
            raise InputError(f"{name} reads up to {prepared.longest} tokens at once. Choose a smaller --window.")
        window = window or min(DEFAULT_WINDOW, prepared.longest)
        return cls(name, revision, layer or prepared.layers, pooling or "mean", window, prepared.width)

    @property
    def is_builtin(self) -> bool:
        return self.model == files.NAME

    def agrees_with(self, other: EncoderSpec) -> bool:
        """Whether their vectors compare. The same files may go by another name."""
        return replace(self, model=other.model) == other


class Encoder(ABC):
    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec
        self._recent: OrderedDict[Sentence, Vectors] = OrderedDict()
        self._remembered, self._lock = 0, threading.Lock()

    def encode(self, sentences: Sequence[Sentence]) -> Vectors:
        """A vector for each span of each sentence, in order. A sentence that was seen lately is not encoded again."""
        with self._lock:
            known = {sentence: self._recent[sentence] for sentence in sentences if sentence in self._recent}
        new = [sentence for sentence in dict.fromkeys(sentences) if sentence not in known]
        known |= zip(new, self._encode(new), strict=True) if new else ()
        with self._lock:
            for sentence, vectors in known.items():
                self._remembered += 0 if self._recent.pop(sentence, None) is not None else len(vectors)
                self._recent[sentence] = vectors
            while self._remembered > _REMEMBERED_VECTORS:
                self._remembered -= len(self._recent.popitem(last=False)[1])
        return np.concatenate([np.empty((0, self.spec.dimensions), np.float32), *map(known.__getitem__, sentences)])

    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        """A vector for each whole text."""
        return self.encode([(text, ((0, len(text)),)) for text in texts])

    def _pooled(self, first: int, last: int) -> Span:
        return {"mean": (first, last), "first": (first, first + 1), "last": (last - 1, last)}[self.spec.pooling]

    @abstractmethod
    def _encode(self, sentences: Sequence[Sentence]) -> list[Vectors]: ...


class ContextualEncoder(Encoder):
    def __init__(self, spec: EncoderSpec, workers: int) -> None:
        super().__init__(spec)
        key = ModelKey(spec.model, spec.revision)
        if spec.layer != prepare(key)[1].layers:
            key = ModelKey(spec.model, spec.revision, spec.layer)
        self.transformer = Transformer(key, spec.window, workers)

    def _encode(self, sentences: Sequence[Sentence]) -> list[Vectors]:
        ids, pieces, windows = [], [], []
        for number, encoding in enumerate(self.transformer.tokenize([text for text, _ in sentences])):
            if not len(encoding):  # white space and control characters have no tokens
                encoding = self.transformer.tokenize(["."])[0]
            starts, ends = zip(*encoding.offsets, strict=True)
            ranges = []
            for start, end in sentences[number][1]:
                first = min(bisect_right(ends, start), len(ends) - 1)  # a span without tokens takes the next one
                ranges.append(self._pooled(first, max(first + 1, bisect_left(starts, end))))
            ids.append(encoding.ids)
            pieces.append(ranges)
            windows += [
                window
                for window in self.transformer.windows(number, len(starts))
                if any(first < window.last and last > window.first for first, last in ranges)
            ]

        def shares(window: Window, states: Vectors) -> Vectors:
            """The window's part of each span's mean."""
            return np.stack(
                [
                    states[max(0, first - window.first) : max(0, last - window.first)].sum(0) / np.float32(last - first)
                    for first, last in pieces[window.sequence]
                ]
            )

        vectors = [np.zeros((len(ranges), self.spec.dimensions), np.float32) for ranges in pieces]
        for window, share in zip(windows, self.transformer.run(ids, windows, shares), strict=True):
            vectors[window.sequence] += share
        return vectors


class StaticEncoder(Encoder):
    """A mention whose words are all unknown gets zeros."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self._words = WordVectors.load(spec.model, spec.revision)

    def _encode(self, sentences: Sequence[Sentence]) -> list[Vectors]:
        return [np.stack([self._vector(text[start:end]) for start, end in spans]) for text, spans in sentences]

    def _vector(self, mention: str) -> Vectors:
        known = [vector for vector in map(self._words.get, WORD.findall(mention)) if vector is not None]
        if not known:
            return np.zeros(self.spec.dimensions, np.float32)
        mean: Vectors = np.mean(known[slice(*self._pooled(0, len(known)))], axis=0, dtype=np.float32)
        return mean


@lru_cache(maxsize=4)
def _cached_encoder(spec: EncoderSpec, workers: int) -> Encoder:
    if spec.is_builtin:
        raise InputError("The built-in model has no vectors for words or titles. Name a Hugging Face model.")
    return StaticEncoder(spec) if spec.layer is None else ContextualEncoder(spec, workers)


def load_encoder(spec: EncoderSpec, workers: int) -> Encoder:
    with _loading:
        return _cached_encoder(spec, workers)
