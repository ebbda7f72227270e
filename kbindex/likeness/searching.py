"""The spellings that share the most telling trigrams with some names."""

import numpy as np

from kbindex.core.arrays import Array
from kbindex.core.compiling import compiled
from kbindex.likeness.comparing import compare, edits, gram_at
from kbindex.likeness.grams import GRAMS, LONGEST_NAME, SPACE
from kbindex.likeness.measures import MEASURES

# A name's rarest trigrams are looked up, to so many postings, and the best of what they find is then measured whole.
_POSTINGS, _MEASURED = 15_000, 120
_SHORT = 12  # letters, of which one slip or another ending spoils most trigrams
_WIDTH = len(MEASURES)


@compiled
def _name(ends: Array, letters: Array, row: int) -> Array:
    return letters[ends[row - 1] if row else 0 : ends[row]]


@compiled
def _offer(rows: Array, scores: Array, row: int, score: float) -> None:
    """To a list that is sorted best first, and whose last it beats."""
    at = len(rows) - 1
    while at and scores[at - 1] < score:
        rows[at], scores[at], at = rows[at - 1], scores[at - 1], at - 1
    rows[at], scores[at] = row, score


@compiled
def search(
    our_ends: Array,
    our_letters: Array,
    ends: Array,
    letters: Array,
    starts: Array,
    postings: Array,
    rarity: Array,
    most: int,
) -> Array:
    """For each name, up to `most` spellings, best first and then -1."""
    found = np.full((len(our_ends), most), -1, np.int64)
    sums, touched = np.zeros(len(ends), np.float32), np.empty(len(ends), np.uint32)
    marks, rows, scores = np.zeros(GRAMS, np.uint8), np.empty(_MEASURED, np.int64), np.empty(_MEASURED, np.float32)
    room = np.zeros((3, 2 * _SHORT), np.int32)
    for asked in range(len(our_ends)):
        ours, count, read, top = _name(our_ends, our_letters, asked), 0, 0, 0.0
        grams = np.unique(np.array([gram_at(ours, at) for at in range(len(ours)) if ours[at] != SPACE]))
        for gram in grams[np.argsort(starts[grams + 1] - starts[grams])]:
            if read and read + starts[gram + 1] - starts[gram] > _POSTINGS:
                break
            read += starts[gram + 1] - starts[gram]
            for row in postings[starts[gram] : starts[gram + 1]]:
                if not sums[row]:
                    touched[count], count = row, count + 1
                sums[row] += rarity[gram]
                top = max(top, sums[row])
        rows[:], scores[:] = -1, 0
        for row in touched[:count]:
            if sums[row] > 0.25 * top or count < 20 * _MEASURED:
                score = sums[row] / np.sqrt(max(len(_name(ends, letters, row)), len(ours) // 2))
                if score > scores[-1]:
                    _offer(rows, scores, row, score)
            sums[row] = 0
        best = np.zeros(most, np.float32)
        marks[grams], total = 1, rarity[grams].sum()
        for row in rows[rows >= 0]:
            shared, theirs = _overlap(_name(ends, letters, row), marks, rarity)
            score = shared / np.sqrt(theirs * total)
            if len(ours) <= _SHORT and abs(len(_name(ends, letters, row)) - len(ours)) < 3:
                score = max(score, 1 - edits(ours, _name(ends, letters, row), room) / len(ours))
            if score > best[-1]:
                _offer(found[asked], best, row, score)
        marks[grams] = 0
    return found


@compiled
def _overlap(name: Array, marks: Array, rarity: Array) -> tuple[float, float]:
    """The weight of a name's distinct trigrams that are marked with 1, and of them all."""
    shared = total = 0.0
    for at in range(len(name)):
        if name[at] != SPACE:
            gram = gram_at(name, at)
            if marks[gram] < 2:
                shared, total = shared + marks[gram] * rarity[gram], total + rarity[gram]
                marks[gram] += 2
    for at in range(len(name)):
        if name[at] != SPACE:
            gram = gram_at(name, at)
            marks[gram] &= 1
    return shared, total + 1e-9


@compiled
def measure(
    our_ends: Array, our_letters: Array, ends: Array, letters: Array, asked: Array, rows: Array, rarity: Array
) -> Array:
    """MEASURES for pairs of a name and a spelling."""
    table, marks = np.zeros((len(asked), _WIDTH), np.float32), np.zeros(GRAMS, np.uint8)
    size = LONGEST_NAME + 2
    whole, floats, room = np.zeros((5, size), np.int32), np.zeros((4, size), np.float32), np.zeros((2, size), np.uint16)
    for pair in range(len(asked)):
        ours, theirs = _name(our_ends, our_letters, asked[pair]), _name(ends, letters, rows[pair])
        our_total = _overlap(ours, marks, rarity)[1]
        _mark(ours, marks, 1)
        shared, their_total = _overlap(theirs, marks, rarity)
        _mark(ours, marks, 0)
        table[pair, :3] = shared / np.sqrt(our_total * their_total), shared / our_total, shared / their_total
        compare(ours, theirs, rarity, whole, floats, room, table[pair])
    return table


@compiled
def _mark(name: Array, marks: Array, value: int) -> None:
    for at in range(len(name)):
        if name[at] != SPACE:
            marks[gram_at(name, at)] = value
