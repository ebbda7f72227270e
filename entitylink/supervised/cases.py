"""What every supervised model is given: mentions with their candidates, grouped by document."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from embedstore.pipeline import Encoded
from embedstore.vectors import Floats
from embedstore.words import content_words
from entitylink.evidence.features import COLUMN
from entitylink.evidence.weighing import Weighed
from kbindex.names import name_key

CONTEXT_WORDS = 50  # on each side
MOST_CANDIDATES = 30
_CONTEXT_CHARS = 1000


@dataclass
class Case:
    """One mention. `gold` is its answer's place among the candidates, or -1."""

    name: str
    words: list[str]
    left: list[str]
    right: list[str]
    vector: NDArray[Any]
    options: Weighed
    prior: Floats
    gold: int = -1

    @property
    def ids(self) -> list[str]:
        return [profile.id for profile in self.options.profiles]

    @property
    def is_given(self) -> bool:
        return self.options.features is None


Group = list[Case]


def make_cases(documents: Sequence[Encoded], weighed: Sequence[list[Weighed]]) -> tuple[list[list[Case]], list[Group]]:
    """The cases by document, and the same cases by the groups that are disambiguated together."""
    by_document, groups = [], dict[object, Group]()
    for number, (encoded, own) in enumerate(zip(documents, weighed, strict=True)):
        text, cases = re.sub(r"https?://\S+", lambda url: " " * len(url[0]), encoded.document.text), []
        for (start, end), name, vector, options in zip(
            encoded.spans, encoded.surfaces, encoded.vectors, own, strict=True
        ):
            left = content_words(text[max(0, start - _CONTEXT_CHARS) : start])[-CONTEXT_WORDS:]
            right = content_words(text[end : end + _CONTEXT_CHARS])[:CONTEXT_WORDS]
            cases.append(Case(name_key(name), content_words(name), left, right, vector, *_with_prior(options)))
        by_document.append(cases)
        group = groups.setdefault(number if encoded.document.group is None else encoded.document.group, [])
        group += [case for case in cases if case.options.profiles]
    return by_document, [group for group in groups.values() if group]


def _with_prior(options: Weighed) -> tuple[Weighed, Floats]:
    """A KB's p(e|m) is popularity among the name's bearers; looser matches get a thousandth of theirs."""
    if options.features is None:
        kept = np.argsort(-options.beliefs, kind="stable")[:MOST_CANDIDATES].tolist()
        return Weighed(
            [options.profiles[at] for at in kept], ["given"] * len(kept), None, options.beliefs[kept]
        ), options.beliefs[kept]
    features = options.features
    odds = np.exp(features[:, COLUMN["fame"]]) * (1e-3 + features[:, COLUMN["label"]] + features[:, COLUMN["alias"]])
    return options, odds / (odds.sum() or 1)


class LinkCounts:
    """How often the labels link each name to each entity."""

    def __init__(self, pairs: Iterable[tuple[str, str, int]]) -> None:
        self.pairs: Counter[tuple[str, str]] = Counter()
        self.names: Counter[str] = Counter()
        self.entities: Counter[str] = Counter()
        for name, entity, count in pairs:
            self.pairs[name, entity] += count
            self.names[name] += count
            self.entities[entity] += count

    @classmethod
    def of(cls, groups: Iterable[Group]) -> "LinkCounts":
        """A document counts once, however often it repeats a name."""
        links = (sorted({(case.name, case.ids[case.gold]) for case in group if case.gold >= 0}) for group in groups)
        return cls((name, entity, 1) for own in links for name, entity in own)

    def rows(self) -> list[tuple[str, str, int]]:
        return [(name, entity, count) for (name, entity), count in self.pairs.items()]

    def prior(self, case: Case) -> Floats:
        """The labels' p(e|m), smoothed by the case's own."""
        seen = np.array([self.pairs[case.name, entity] for entity in case.ids], np.float32)
        return (seen + case.prior) / (seen.sum() + 1)  # type: ignore[no-any-return]


def folds(groups: Sequence[Group], by_name: bool) -> Iterable[tuple[list[Group], list[Group]]]:
    """Parts of the groups, each with all the others. What is learnt from labels is shown to training only out of fold.

    Runs of documents stand for new text like the old. Parts `by_name` stand for text about other things.
    """
    parts = [crc32(group[0].name.encode()) % 4 if by_name else 8 * at // len(groups) for at, group in enumerate(groups)]
    for part in sorted(set(parts)):
        yield tuple(
            [g for g, own in zip(groups, parts, strict=True) if (own == part) == inside] for inside in (True, False)
        )  # type: ignore[misc]
