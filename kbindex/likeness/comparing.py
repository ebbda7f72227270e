"""How alike two spellings are: by trigrams, word by word, and letter by letter. A space ends each of their words."""

import numpy as np

from kbindex.core.arrays import Array
from kbindex.core.compiling import compiled
from kbindex.likeness.grams import SPACE, gram_code
from kbindex.likeness.measures import WORD_MEASURES

_code = compiled(gram_code)


@compiled
def gram_at(name: Array, at: int) -> int:
    return int(_code(np.int64(name[at - 1]), np.int64(name[at]), np.int64(name[at + 1])))


@compiled
def edits(one: Array, other: Array, rows: Array) -> int:
    """The letters to add, drop, change or swap. `rows` is room to work in."""
    before, last, row = rows[0], rows[1], rows[2]
    for j in range(len(other) + 1):
        last[j] = j
    for i in range(len(one)):
        row[0] = i + 1
        for j in range(len(other)):
            best = min(last[j] + (one[i] != other[j]), last[j + 1] + 1, row[j] + 1)
            if i and j and one[i] == other[j - 1] and one[i - 1] == other[j]:
                best = min(best, before[j - 1] + 1)
            row[j + 1] = best
        before, last, row = last, row, before
    return int(last[len(other)])


@compiled
def _word_likeness(one: Array, other: Array, rows: Array) -> float:
    """By slips, by a shared stem, as an initial, or as a part of a compound."""
    shorter, longer = (one, other) if len(one) <= len(other) else (other, one)
    stem = 0
    while stem < len(shorter) and one[stem] == other[stem]:
        stem += 1
    if stem == len(longer):
        return 1.0
    if len(shorter) == 1:
        return 0.6 * stem
    slips = edits(one, other, rows)
    is_inside = len(shorter) > 3 and slips == len(longer) - len(shorter)
    return max(1 - slips / len(longer), 1.9 * stem / (len(one) + len(other)) * (stem > 2), 0.55 * is_inside)


@compiled
def _words(name: Array, rarity: Array, bounds: Array, weights: Array) -> int:
    """Fills in where each word starts and how much it tells, and returns how many there are."""
    count, bounds[0], weights[0] = 0, 0, 0
    for at in range(len(name)):
        if name[at] != SPACE:
            weights[count] += rarity[gram_at(name, at)]
        elif at > bounds[count]:
            weights[count] = np.sqrt(weights[count])
            count += 1
            bounds[count], weights[count] = at + 1, 0
        else:
            bounds[count] = at + 1
    return count


@compiled
def _sum_up(best: Array, weights: Array, out: Array) -> None:
    total = weights.sum() + 1e-9
    out[0], out[1], out[2], out[3], out[4], out[5] = 0, 1, 1, best[0], best[-1], 0
    for at in range(len(best)):
        out[0] += weights[at] / total * best[at] ** 2
        out[1], out[2] = min(out[1], best[at]), min(out[2], 1 - weights[at] / total * (1 - best[at] ** 2))
        out[5] += weights[at] / total * (best[at] == 1)


@compiled
def _only(name: Array, least: int, most: int, room: Array) -> Array:
    count = 0
    for letter in name:
        if least <= letter <= most:
            room[count], count = letter, count + 1
    return room[:count]


@compiled
def compare(ours: Array, theirs: Array, rarity: Array, whole: Array, floats: Array, letters: Array, out: Array) -> None:
    """Fills in MEASURES after the trigrams' three. `whole`, `floats` and `letters` are rows of room to work in."""
    one, other = _only(ours, SPACE + 1, 0xFFFF, letters[0]), _only(theirs, SPACE + 1, 0xFFFF, letters[1])
    slips = edits(one, other, whole)
    out[3], out[4], out[5] = 1 - slips / max(len(one), len(other), 1), 1 - min(slips, 5) / 5, slips == 0
    one, other = _only(ours, ord("0"), ord("9"), letters[0]), _only(theirs, ord("0"), ord("9"), letters[1])
    out[6] = 1 if not edits(one, other, whole) else 0 if len(one) and len(other) else 0.5
    our_bounds, their_bounds = whole[3], whole[4]
    our_best, their_best = (
        floats[0, : _words(ours, rarity, our_bounds, floats[2])],
        floats[1, : _words(theirs, rarity, their_bounds, floats[3])],
    )
    our_best[:], their_best[:] = 0, 0
    for i in range(len(our_best)):
        for j in range(len(their_best)):
            word, rival = ours[our_bounds[i] : our_bounds[i + 1] - 1], theirs[their_bounds[j] : their_bounds[j + 1] - 1]
            likeness = _word_likeness(word, rival, whole)
            our_best[i], their_best[j] = max(our_best[i], likeness), max(their_best[j], likeness)
    _sum_up(our_best, floats[2, : len(our_best)], out[7 : 7 + WORD_MEASURES])
    _sum_up(their_best, floats[3, : len(their_best)], out[7 + WORD_MEASURES :])
