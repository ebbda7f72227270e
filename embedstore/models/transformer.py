"""A transformer that reads token sequences of any length, in length-sorted batches."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from embedstore.models.backends import Backend, Int8Backend, TorchBackend, choose_backend, length_batches
from embedstore.models.hub import model_folder
from embedstore.models.preparing import ModelKey, load_torch_model, prepare


class Window(NamedTuple):
    """The tokens `start:end` of a sequence. It speaks for `first:last`, where it has the most context."""

    sequence: int
    start: int
    end: int
    first: int
    last: int


class Transformer:
    def __init__(self, key: ModelKey, window: int, workers: int) -> None:
        folder, self.prepared = prepare(key)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a text is text
        self._size = min(window, self.prepared.longest) - len(self.prepared.prefix) - len(self.prepared.suffix)
        self._backend = self._choose_backend(key, folder, workers)
        self._pool = ThreadPoolExecutor(self._backend.parallel_batches)

    def _choose_backend(self, key: ModelKey, folder: Path, workers: int) -> Backend:
        def in_torch(device: str) -> Backend:
            return TorchBackend(load_torch_model(key, model_folder(key.model, key.revision)), device, workers)

        for_cpu = partial(Int8Backend, folder, workers) if self.prepared.converted else partial(in_torch, "cpu")
        return choose_backend(partial(in_torch, "cuda"), for_cpu)

    def tokenize(self, texts: Sequence[str]) -> list[Any]:
        return list(self.tokenizer.encode_batch(texts, add_special_tokens=False))

    def windows(self, sequence: int, length: int) -> Iterator[Window]:
        margin, first = self._size // 4, 0
        while first < length:
            start = max(0, min(first - margin, length - self._size))
            end = min(length, start + self._size)
            last = end if end == length else end - margin
            yield Window(sequence, start, end, first, last)
            first = last

    def run[Kept](
        self, ids: Sequence[list[int]], windows: list[Window], keep: Callable[[Window, NDArray[np.float32]], Kept]
    ) -> list[Kept]:
        """What `keep` makes of each window's outputs for its own tokens, in the windows' order."""
        prefix, suffix = self.prepared.prefix, self.prepared.suffix
        batches = length_batches([window.end - window.start for window in windows], self._backend.batch_tokens)

        def run_batch(batch: list[int]) -> list[tuple[int, Kept]]:
            chosen = [windows[at] for at in batch]
            outputs = self._backend.forward([prefix + ids[w.sequence][w.start : w.end] + suffix for w in chosen])
            return [
                (at, keep(w, output[len(prefix) + w.first - w.start : len(prefix) + w.last - w.start]))
                for at, w, output in zip(batch, chosen, outputs, strict=True)
            ]

        kept = dict(pair for results in self._pool.map(run_batch, batches) for pair in results)
        return [kept[at] for at in range(len(windows))]
