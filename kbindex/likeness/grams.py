"""Names as runs of letters, and the trigrams of their words."""

from typing import Any

import numpy as np

from kbindex.core.arrays import Array, Lists

GRAM_BITS = 20
GRAMS, SPACE = 1 << GRAM_BITS, ord(" ")
LONGEST_NAME = 300  # letters; a longer one is found only as it is written


def letters_of(text: str) -> Lists:
    """Each line's letters. A space stands for the line break, so one follows every word."""
    codes = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    # The few letters beyond 16 bits wrap round, and may be taken for others.
    return Lists(np.flatnonzero(codes == ord("\n")) + 1, np.maximum(codes.astype(np.uint16), SPACE))


def gram_code(before: Any, letter: Any, after: Any) -> Any:
    """Of 64-bit numbers, or of arrays of them. Nothing overflows, which compiled code would get wrong."""
    return (before * 0x9E3779B97F5 + letter * 0xC2B2AE3D27D + after * 0x85EBCA77C2B) >> (44 - GRAM_BITS) & (GRAMS - 1)


def grams_of(names: Lists) -> tuple[Array, Array]:
    """The code of the trigram around each letter, and which name it is in."""
    letters = names.values.astype(np.int64)
    (at,) = np.nonzero(letters != SPACE)
    owners = np.repeat(np.arange(len(names.ends)), np.diff(names.ends, prepend=0))
    return gram_code(letters[at - 1], letters[at], letters[at + 1]), owners[at]
