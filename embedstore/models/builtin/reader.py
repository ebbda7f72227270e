"""One pass over texts: their mentions, found or given, with a type and a vector for each."""

import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedstore.documents import Span
from embedstore.models.backends import Int8Backend, TorchBackend, choose_backend, length_batches
from embedstore.models.builtin import files
from embedstore.models.builtin.edges import mended
from embedstore.models.builtin.in_torch import torch_model
from embedstore.models.builtin.tokens import (
    BEGINS,
    CLOSING,
    DIMENSIONS,
    OPENING,
    OUTSIDE,
    TYPES,
    UNDERSCORE,
    Pieces,
    read_pieces,
    windows,
)
from embedstore.sentences import HTML_ENTITY, unescaped
from embedstore.vectors import Floats, Ints

_PART_CHARS = 50_000  # of a long text, tokenised at once
_WINDOWS_AT_ONCE = 1000
_CPU_BATCH = 256  # pieces; larger batches outgrow the cache
_loading = threading.Lock()


class Reading(NamedTuple):
    spans: list[Span]
    vectors: NDArray[Any]
    types: list[str]


class _Window(NamedTuple):
    """A run of a text's pieces. If spans are given, `asked` has the number and the pieces here of those it touches."""

    text: int
    pieces: Pieces
    asked: tuple[Ints, Ints, Ints] | None


class _Sums(NamedTuple):
    """A window's mentions: their spans if they were found here, and the sum of their pieces' outputs."""

    spans: list[Span]
    totals: Floats
    sizes: Ints


class Reader:
    def __init__(self, workers: int) -> None:
        self._backend = choose_backend(
            lambda: TorchBackend(torch_model(), "cuda", workers), lambda: Int8Backend(files.FOLDER, workers, _CPU_BATCH)
        )
        self._pool = ThreadPoolExecutor(self._backend.parallel_batches)
        self._tags = files.linear("tags")
        (vector, vector_bias), (types, types_bias) = files.linear("vector"), files.linear("types")
        self._head = np.hstack([vector, types]), np.concatenate([vector_bias, types_bias])

    def read(self, texts: Sequence[str], given: Sequence[Sequence[Span] | None]) -> list[Reading]:
        """Where a text's `given` spans are None, they are found. A span gets the same vector either way."""
        width = self._head[0].shape[1]
        spans = [list(own or []) for own in given]
        totals = [[np.zeros((len(own), width), np.float32)] for own in spans]
        sizes = [[np.zeros(len(own), np.int64)] for own in spans]
        waiting = self._windows(texts, given)
        while part := list(islice(waiting, _WINDOWS_AT_ONCE)):
            for window, sums in zip(part, self._run(part, texts), strict=True):
                if window.asked is None:
                    spans[window.text] += sums.spans
                    totals[window.text].append(sums.totals)
                    sizes[window.text].append(sums.sizes)
                else:  # a given span may cross into the next window
                    totals[window.text][0][window.asked[0]] += sums.totals
                    sizes[window.text][0][window.asked[0]] += sums.sizes
        return [self._reading(*own) for own in zip(spans, totals, sizes, strict=True)]

    def _reading(self, spans: list[Span], totals: list[Floats], sizes: list[Ints]) -> Reading:
        means = np.concatenate(totals) / np.concatenate(sizes)[:, None].astype(np.float32) + self._head[1]
        return Reading(spans, means[:, :DIMENSIONS], [TYPES[at] for at in means[:, DIMENSIONS:].argmax(1).tolist()])

    def _windows(self, texts: Sequence[str], given: Sequence[Sequence[Span] | None]) -> Iterator[_Window]:
        for number, (text, own) in enumerate(zip(texts, given, strict=True)):
            if own is None and not text.strip():
                continue
            starts, ends = _starts_and_ends(own or [])
            for offset, end in _parts(text):
                inside = np.flatnonzero((starts < end) & (ends > offset))
                if own is not None and not len(inside):
                    continue
                plain, places = _without_html_entities(text[offset:end])
                (pieces,) = read_pieces(files.tokenizer(), [plain])
                pieces = pieces._replace(starts=places[pieces.starts] + offset, ends=places[pieces.ends] + offset)
                first, last = pieces.covering(starts[inside], ends[inside])
                for start, stop in windows(pieces):
                    here = (first < stop) & (last > start)
                    if own is None or here.any():
                        asked = inside[here], first[here].clip(start) - start, last[here].clip(max=stop) - start
                        run = Pieces._make(column[start:stop] for column in pieces)
                        yield _Window(number, run, None if own is None else asked)

    def _run(self, part: list[_Window], texts: Sequence[str]) -> list[_Sums]:
        def run_batch(batch: list[int]) -> list[tuple[int, _Sums]]:
            ids = [[OPENING, *part[at].pieces.ids.tolist(), CLOSING] for at in batch]
            outputs = self._backend.forward(ids, [[0, *part[at].pieces.shapes.tolist(), 0] for at in batch])
            return [
                (at, self._sums(part[at], texts[part[at].text], states[1 : len(row) - 1]))
                for at, row, states in zip(batch, ids, outputs, strict=True)
            ]

        batches = length_batches([len(window.pieces.ids) for window in part], self._backend.batch_tokens)
        done = dict(pair for results in self._pool.map(run_batch, batches) for pair in results)
        return [done[at] for at in range(len(part))]

    def _sums(self, window: _Window, text: str, states: Floats) -> _Sums:
        spans: list[Span] = []
        if window.asked is None:
            first, last = _tagged(window.pieces, states @ self._tags[0] + self._tags[1])
            found = zip(window.pieces.starts[first].tolist(), window.pieces.ends[last - 1].tolist(), strict=True)
            spans = mended(text, found)
            first, last = window.pieces.covering(*_starts_and_ends(spans))
        else:
            _, first, last = window.asked
        places = np.arange(len(states))
        members = ((first[:, None] <= places) & (places < last[:, None])).astype(np.float32)
        return _Sums(spans, members @ states @ self._head[0], last - first)


def _starts_and_ends(spans: Sequence[Span]) -> Ints:
    return np.array(spans, np.int64).reshape(-1, 2).T


def _tagged(pieces: Pieces, scores: Floats) -> tuple[Ints, Ints]:
    """The ranges of pieces that make names. A word has the tag of its first piece, and `_` does not end one."""
    is_bar = pieces.ids == UNDERSCORE
    is_joined = np.append(False, (is_bar[1:] | is_bar[:-1]) & (pieces.starts[1:] == pieces.ends[:-1]))
    is_joined &= ~is_bar | np.append(is_joined[1:], False)  # one at the end is emphasis
    is_joined[1:] &= ~is_bar[:-1] | is_joined[:-1]
    words = np.flatnonzero(pieces.opens_word & ~is_joined)
    tags = np.append(scores[words].argmax(1), OUTSIDE)
    in_name = tags != OUTSIDE
    after_name = np.append(False, in_name[:-1])
    begins = in_name & ((tags == BEGINS) | ~after_name)
    bounds = np.append(words, len(scores))
    return bounds[begins], bounds[after_name & (begins | ~in_name)]


def _without_html_entities(text: str) -> tuple[str, Ints]:
    """The text as a browser shows it, and where each of its offsets lies in the original."""
    is_kept = np.ones(len(text) + 1, bool)

    def read(entity: re.Match[str]) -> str:
        letters = unescaped(entity)
        is_kept[entity.start() + len(letters) : entity.end()] = False
        return letters

    return HTML_ENTITY.sub(read, text), np.flatnonzero(is_kept)


def _parts(text: str) -> Iterator[Span]:
    start = 0
    while len(text) - start > _PART_CHARS:
        within = start + _PART_CHARS // 2, start + _PART_CHARS
        end = (
            text.rfind(".\n", *within) + 1 or text.rfind(". ", *within) + 1 or text.rfind(" ", *within) + 1 or within[1]
        )
        yield start, end
        start = end
    yield start, len(text)


@lru_cache(maxsize=2)
def _cached_reader(workers: int) -> Reader:
    return Reader(workers)


def load_reader(workers: int) -> Reader:
    with _loading:
        return _cached_reader(workers)
