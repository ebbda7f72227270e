"""How well a description matches a reference: ROUGE precision, and F1 over content words."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from embedstore.words import content_words

MEASURES = ("1", "2", "3", "L", "S4", "SU4")
_SKIP = 4


@lru_cache(maxsize=4096)
def _units(text: str) -> tuple[list[str], dict[str, Counter[tuple[str, ...]]]]:
    words = re.findall(r"[^\W_]+", text.lower())
    grams = {str(n): Counter(tuple(words[at : at + n]) for at in range(len(words) - n + 1)) for n in (1, 2, 3)}
    grams["S4"] = Counter((word, later) for at, word in enumerate(words) for later in words[at + 1 : at + _SKIP + 2])
    grams["SU4"] = grams["S4"] + Counter((word,) for word in words[:-1])  # as ROUGE-1.5.5 counts them
    return words, grams


def _longest_common_subsequence(short: Sequence[str], long: Sequence[str]) -> int:
    lengths = [0] * (len(short) + 1)
    for word in filter(set(short).__contains__, long):
        diagonal = 0
        for at, own in enumerate(short, 1):
            diagonal, lengths[at] = lengths[at], diagonal + 1 if own == word else max(lengths[at], lengths[at - 1])
    return lengths[-1]


def rouge_precision(description: str, reference: str) -> dict[str, float]:
    (words, grams), (reference_words, reference_grams) = _units(description), _units(reference)
    scores = {name: (own & reference_grams[name]).total() / max(1, own.total()) for name, own in grams.items()}
    scores["L"] = _longest_common_subsequence(words, reference_words) / max(1, len(words))
    return {name: scores[name] for name in MEASURES}


def description_f1(description: str, definition: str, stop_words: frozenset[str]) -> float:
    ours, theirs = Counter(content_words(description, stop_words)), Counter(content_words(definition, stop_words))
    return 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total())
