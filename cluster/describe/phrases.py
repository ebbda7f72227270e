"""Describing each cluster from its members' descriptions."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from heapq import nlargest

from cluster.describe.language_model import TrigramModel
from embedstore.words import content_words

type Words = tuple[str, ...]
type Describer = Callable[[Sequence[Sequence[str]]], list[list[str]]]

PER_CLUSTER = 3
_DETAIL = re.compile(r"[,;] | \(| (?:in|of|from|by|for|at|on|based|located|that|which|who) ")
_TOKEN = re.compile(r"\w+(?:['’.-]\w+)*")


def ngrams(description: str, longest: int) -> Iterator[Words]:
    words = _TOKEN.findall(description)
    return (tuple(words[at : at + size]) for size in range(1, longest + 1) for at in range(len(words) - size + 1))


@lru_cache(maxsize=100_000)
def _bag(description: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(content_words(description)))


@lru_cache(maxsize=100_000)
def _openings(description: str) -> tuple[str, ...]:
    """The phrases left when the details that others may not share are cut off."""
    return (*(description[: cut.start()] for cut in _DETAIL.finditer(description) if cut.start()), description)


def log_likelihood_ratio(both: int, term: int, cluster: int, total: int) -> float:
    """Dunning's G² for a term seen `term` times in all, `both` of them in a cluster of `cluster` terms."""

    def entropy(*counts: int) -> float:
        return sum(count * math.log(count) for count in counts if count)

    cells = entropy(both, term - both, cluster - both, total - term - cluster + both)
    return 2 * (cells - entropy(term, total - term) - entropy(cluster, total - cluster) + entropy(total))


def _ngram_counts(clusters: Sequence[Sequence[str]], longest: int) -> Iterator[Counter[Words]]:
    return (Counter(gram for text in descriptions for gram in ngrams(text, longest)) for descriptions in clusters)


def _best(scores: dict[Words, float]) -> list[str]:
    """Of equal scores the longer phrase wins, since it says more."""
    return [
        " ".join(gram) for gram in nlargest(PER_CLUSTER, scores, key=lambda gram: (round(scores[gram], 9), len(gram)))
    ]


def by_llr(clusters: Sequence[Sequence[str]]) -> list[list[str]]:
    everywhere: Counter[Words] = Counter()
    for counts in _ngram_counts(clusters, 5):
        everywhere.update(counts)
    total, described = everywhere.total(), []
    for counts in _ngram_counts(clusters, 5):
        size = counts.total()
        # G² is as large for a phrase that a cluster avoids, so those get a minus sign.
        scores = {
            gram: math.copysign(
                log_likelihood_ratio(count, everywhere[gram], size, total), count * total - everywhere[gram] * size
            )
            for gram, count in counts.items()
        }
        described.append(_best(scores))
    return described


def by_tfidf(clusters: Sequence[Sequence[str]]) -> list[list[str]]:
    by_cluster = list(_ngram_counts(clusters, 3))
    holders = Counter(gram for counts in by_cluster for gram in counts)
    return [
        _best({gram: count * math.log(len(clusters) / holders[gram]) for gram, count in counts.items()})
        for counts in by_cluster
    ]


def by_language_model(clusters: Sequence[Sequence[str]]) -> list[list[str]]:
    models = (TrigramModel([_TOKEN.findall(text) for text in descriptions]) for descriptions in clusters)
    return [[" ".join(words) for words in model.likeliest(PER_CLUSTER)] for model in models]


def most_typical(weights: dict[str, float], count: int = PER_CLUSTER) -> list[str]:
    """The descriptions, or openings of them, that share the most words with all of them, each counted by its weight."""
    bags = {text: _bag(text) for text in weights}
    support: dict[str, float] = {}
    for text, bag in bags.items():
        for word in bag:
            support[word] = support.get(word, 0) + weights[text]
    usual_length = sum(len(bag) * weights[text] for text, bag in bags.items()) / (sum(weights.values()) or 1)

    def agreement(text: str) -> float:
        return sum(map(support.__getitem__, _bag(text))) / (len(_bag(text)) + 2 * usual_length + 1)

    best_openings = (max(_openings(text), key=agreement) for text in weights)
    return nlargest(count, dict.fromkeys(best_openings), key=agreement)


def by_typical_member(clusters: Sequence[Sequence[str]]) -> list[list[str]]:
    return [most_typical(dict(Counter(descriptions))) for descriptions in clusters]


DESCRIBERS: dict[str, Describer] = {
    "typical": by_typical_member,
    "llr": by_llr,
    "tfidf": by_tfidf,
    "kneser-ney": by_language_model,
}
