"""Text as the built-in model reads it: lower-case word pieces, each with a shape that tells its case and spacing."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedstore.vectors import Ints

LOWER, CAPITALISED, CAPITALS = range(3)
GLUED, SPACED, NEW_LINE = range(3)
SHAPES = 9
LAYERS, DIMENSIONS = 6, 256
FIELDS = 3  # of an entity: its label, what it is, and what it links to
WINDOW = 126  # pieces, without the two that frame them
OPENING, CLOSING = 101, 102  # [CLS] and [SEP]
UNDERSCORE = 1035
OUTSIDE, BEGINS, INSIDE = range(3)
TYPES = ("person", "place", "organisation", "other")
_STOPS = [ord(mark) for mark in ".!?"]


class Pieces(NamedTuple):
    ids: Ints
    shapes: Ints
    starts: Ints
    ends: Ints
    opens_word: NDArray[np.bool_]
    after_stop: NDArray[np.bool_]

    def covering(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """The range of pieces of each span. A span that has none takes the next one."""
        first = np.minimum(self.ends.searchsorted(starts, "right"), len(self.ids) - 1)
        return first, np.maximum(first + 1, self.starts.searchsorted(ends))


@cache
def _is_upper() -> NDArray[np.bool_]:
    """By code point. The last entry stands for all later ones."""
    return np.append(np.char.isupper(np.arange(0x2E00, dtype="<u4").view("<U1")), False)


def read_pieces(tokenizer: Any, texts: Sequence[str]) -> list[Pieces]:
    """A text with no pieces, such as white space, is read as a full stop."""
    found = []
    for text, encoding in zip(texts, tokenizer.encode_batch(texts, add_special_tokens=False), strict=True):
        if not len(encoding):
            text, encoding = ".", tokenizer.encode(".", add_special_tokens=False)
        starts, ends = np.array(encoding.offsets, np.int64).T
        letters = np.frombuffer(text.encode("utf-32-le"), "<u4")
        upper = _is_upper()[np.minimum(letters, len(_is_upper()) - 1)]
        case = upper[starts] * (1 + (upper[ends - 1] & (ends - starts > 1)))
        previous_ends = np.append(0, ends[:-1])
        breaks = np.append(0, np.cumsum((letters == 10) | (letters == 13)))
        spacing = np.where(breaks[starts] > breaks[previous_ends], NEW_LINE, starts > previous_ends)
        spacing[0] = NEW_LINE
        opens_word = np.diff(encoding.word_ids, prepend=-1) != 0
        after_stop = np.append(False, np.isin(letters[starts[:-1]], _STOPS))
        found.append(Pieces(np.array(encoding.ids), 3 * spacing + case, starts, ends, opens_word, after_stop))
    return found


def windows(pieces: Pieces) -> Iterator[tuple[int, int]]:
    """Runs of pieces that are read together. They depend on the text alone, and end with a sentence where they can."""
    start, count = 0, len(pieces.ids)
    if count > WINDOW:
        spacing, case = np.divmod(pieces.shapes, 3)
        after_initial = np.append([False, False], (case[:-2] != LOWER) & (pieces.ends - pieces.starts < 4)[:-2])
        ends_sentence = pieces.after_stop & (spacing != GLUED) & ~after_initial
        fitness = 4 * ends_sentence + 2 * (spacing == NEW_LINE) + (spacing != GLUED) * (1 + (case == LOWER) / 2)
        fitness += ends_sentence * (case != LOWER) + pieces.opens_word / 4
        while count - start > WINDOW:
            longest = min(WINDOW, (count - start) * 3 // 4)  # so that the last one has some context too
            end = start + longest - int(fitness[start + longest : start + longest // 2 : -1].argmax())
            yield start, end
            start = end
    yield start, count
