"""A trigram model with interpolated Kneser-Ney smoothing."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import nlargest

START, END = "<s>", "</s>"
DISCOUNT = 0.75
_BEAM = 8
_LONGEST = 12


class TrigramModel:
    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        # After two words, how often each word came. After fewer, in how many longer contexts it did.
        self._after: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for sentence in filter(None, sentences):
            padded = [START, START, *sentence, END]
            for at in range(2, len(padded)):
                for start in range(at - 2, at + 1):
                    counts = self._after[tuple(padded[start:at])]
                    counts[padded[at]] += 1
                    if counts[padded[at]] > 1:
                        break

    def probability(self, word: str, context: tuple[str, ...]) -> float:
        counts = self._after.get(context)
        if not context:
            return counts[word] / counts.total() if counts else 0.0
        lower = self.probability(word, context[1:])
        if not counts:
            return lower
        return (max(counts[word] - DISCOUNT, 0) + DISCOUNT * len(counts) * lower) / counts.total()

    def likeliest(self, count: int) -> list[tuple[str, ...]]:
        """Whole phrases by beam search, ranked by their mean log probability."""
        beam: list[tuple[float, tuple[str, ...]]] = [(0.0, (START, START))]
        finished: dict[tuple[str, ...], float] = {}
        for length in range(1, _LONGEST + 2):
            grown = [
                (score + math.log(self.probability(word, words[-2:])), (*words, word))
                for score, words in beam
                for word, _ in self._after.get(words[-1:], Counter()).most_common(4 * _BEAM)
            ]
            finished |= {words[2:-1]: score / length for score, words in grown if words[-1] == END}
            if length > _LONGEST and not finished:
                finished = {words[2:]: score for score, words in beam}
            beam = nlargest(_BEAM, (entry for entry in grown if entry[1][-1] != END))
        return nlargest(count, finished, key=finished.__getitem__)
