"""A form's hash is a polynomial of its letters, so one running sum over many names gives that of every part of them."""

from itertools import accumulate, repeat
from operator import mul

import numpy as np
from numpy.typing import NDArray

from kbindex.core.arrays import Array, Flags, Ints, is_first, place_in_run
from kbindex.names import SMALL_WORDS
from kbindex.relations.forms import LONGEST_PART, Match

type Hashes = NDArray[np.uint64]

_BASE, _MODULUS = 0x9E3779B97F4A7C15, 1 << 64
_POWERS: list[int] = list(accumulate(repeat(_BASE, 1024), lambda power, base: power * base % _MODULUS))
_LONGEST_SPLIT_NAME = 8  # words


def form_hash(form: str) -> int:
    if len(form) > len(_POWERS):
        return (form_hash(form[: len(_POWERS)]) + _POWERS[-1] * form_hash(form[len(_POWERS) :])) % _MODULUS
    return int(sum(map(mul, map(ord, form), _POWERS, strict=False))) % _MODULUS


def _powers(base: int, count: int) -> Hashes:
    powers = np.full(count, base, np.uint64)
    powers[0] = 1
    return np.cumprod(powers, out=powers)


class Words:
    """The words of many names. In `text` a space parts them, and a line break ends each name."""

    def __init__(self, text: str) -> None:
        codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        (gaps,) = np.nonzero(codes <= ord(" "))
        self._letters, ends_name = codes[codes > ord(" ")], codes[gaps] == ord("\n")
        ends = gaps - np.arange(len(gaps))
        starts = np.concatenate([[0], ends[:-1]])
        self._starts, self._ends = starts[starts < ends], ends[starts < ends]
        self._names = (np.cumsum(ends_name) - ends_name)[starts < ends]
        self.sizes = np.bincount(self._names, minlength=ends_name.sum())
        self._powers = _powers(_BASE, len(self._letters) + 1)
        self._sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(self._letters * self._powers[1:])])
        self._inverses = _powers(pow(_BASE, -1, _MODULUS), len(self._letters) + 1)[self._starts]

    def forms(self, is_split: Flags) -> list[tuple[Ints, Hashes, Array]]:
        """Forms' names, hashes and kinds of `Match`. A name that is not to be split has only its whole."""
        places, sizes = place_in_run(is_first(self._names)), self.sizes[self._names]
        (firsts,) = np.nonzero(places == 0)
        found = [self._forms(firsts, self._run(firsts, sizes[firsts]), Match.WHOLE)]
        splits = is_split[self._names] & (sizes > 1) & (sizes <= _LONGEST_SPLIT_NAME)
        for length in range(1, LONGEST_PART + 1):
            (at,) = np.nonzero(splits & (length < sizes) & (places + length <= sizes))
            opening = np.where(places[at], Match.INNER_WORDS, Match.FIRST_WORDS)
            matches = np.where(places[at] + length == sizes[at], Match.LAST_WORDS, opening)
            found.append(self._forms(at, self._run(at, length), matches))
        (at,) = np.nonzero(splits)
        at = at[~np.isin(self._run(at, 1), np.array(list(map(form_hash, SMALL_WORDS)), np.uint64))]
        opens = is_first(self._names[at])
        terms = self._letters[self._starts[at]] * self._powers[1 + place_in_run(opens)]
        found.append(self._forms(at[opens], np.add.reduceat(terms, np.flatnonzero(opens)), Match.ACRONYM))
        (at,) = np.nonzero(splits & (places == 0) & (sizes <= 3))
        initialled = (self._letters[self._starts[at]] + self._run(at + sizes[at] - 1, 1)) * np.uint64(_BASE)
        return [*found, self._forms(at, initialled, Match.INITIAL)]

    def _run(self, firsts: Ints, lengths: Ints | int) -> Hashes:
        """The hashes of runs of words, joined without spaces."""
        sums = self._sums[self._ends[firsts + lengths - 1]] - self._sums[self._starts[firsts]]
        return np.asarray(sums * self._inverses[firsts])

    def _forms(self, words: Ints, hashes: Hashes, matches: Array | int) -> tuple[Ints, Hashes, Array]:
        return self._names[words], hashes, np.broadcast_to(matches, len(words)).astype(np.uint64)
