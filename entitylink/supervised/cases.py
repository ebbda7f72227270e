"""What every supervised model is given: mentions with their candidates, grouped by document."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from embedstore.pipeline import Encoded
from embedstore.storage.layout import digest
from embedstore.vectors import Floats
from embedstore.words import content_words
from entitylink.default_ranker import DefaultRanker
from entitylink.evidence.features import WIDTH
from entitylink.evidence.weighing import Weighed
from entitylink.supervised.titles import add_title_evidence
from kbindex.names import name_key

CONTEXT_WORDS = 50  # on each side
MOST_CANDIDATES = 30
_CONTEXT_CHARS, _PASSAGE_CHARS = 1000, 200
NULL = ""
_DOUBT = 0.15  # in documents: how much one label may be chance


@dataclass
class Case:
    """One mention. `answer` is its label, which is NULL for null, and `gold` is that one's place among the candidates.

    `key` stands for the mention in its passage. `evidence` has the default ranker's columns for each candidate.
    """

    key: int
    name: str
    words: list[str]
    left: list[str]
    right: list[str]
    vector: NDArray[Any]
    options: Weighed
    prior: Floats
    evidence: Floats
    answer: str | None = None
    gold: int = -1

    @property
    def ids(self) -> list[str]:
        return [profile.id for profile in self.options.profiles]

    @property
    def is_given(self) -> bool:
        return self.options.features is None

    @property
    def is_null(self) -> bool:
        """Given candidates leave no room for null."""
        return self.answer == NULL and not self.is_given


Group = list[Case]


def make_cases(
    documents: Sequence[Encoded], default: DefaultRanker, needs_evidence: bool
) -> tuple[list[list[Case]], list[Group]]:
    """The cases by document, and the same cases by the groups that are disambiguated together."""
    by_document, groups = [], dict[object, Group]()
    for number, (encoded, own) in enumerate(zip(documents, default.rank(documents), strict=True)):
        text, cases = re.sub(r"https?://\S+", lambda url: " " * len(url[0]), encoded.document.text), []
        for (start, end), name, vector, options in zip(
            encoded.spans, encoded.surfaces, encoded.vectors, own, strict=True
        ):
            left = content_words(text[max(0, start - _CONTEXT_CHARS) : start])[-CONTEXT_WORDS:]
            right = content_words(text[end : end + _CONTEXT_CHARS])[:CONTEXT_WORDS]
            opening, (options, prior) = max(0, start - _PASSAGE_CHARS), _with_prior(options)
            key = int.from_bytes(digest(text[opening:start], name, text[end : end + _PASSAGE_CHARS], size=7))
            evidence = np.zeros((len(prior), WIDTH), np.float32) if options.features is None else options.features
            cases.append(Case(key, name_key(name), content_words(name), left, right, vector, options, prior, evidence))
        by_document.append(cases)
        group = groups.setdefault(number if encoded.document.group is None else encoded.document.group, [])
        group += [case for case in cases if case.options.profiles]
    if needs_evidence and (given := [at for at, encoded in enumerate(documents) if encoded.document.has_candidates]):
        for at, encoded in zip(given, default.as_read([documents[at] for at in given]), strict=True):
            for case, vector, kind in zip(by_document[at], encoded.vectors, encoded.types, strict=True):
                add_title_evidence(case.evidence, case.options.profiles, vector, kind, default.weights)
    return by_document, [group for group in groups.values() if group]


def _with_prior(options: Weighed) -> tuple[Weighed, Floats]:
    """A KB's p(e|m) is popularity among the name's bearers; looser matches get a thousandth of theirs."""
    if options.features is None:
        kept = np.argsort(-options.beliefs, kind="stable")[:MOST_CANDIDATES].tolist()
        prior = options.beliefs[kept]
        return Weighed([options.profiles[at] for at in kept], ["given"] * len(kept), prior), prior
    pairs = zip(options.profiles, options.matches, strict=True)
    odds = np.array(
        [math.exp(profile.fame) * (1e-3 + (match in ("label", "alias"))) for profile, match in pairs], np.float32
    )
    return options, odds / (odds.sum() or 1)


class LinkCounts:
    """How often the labels link each name to each entity, and how often the default ranker expected them to."""

    def __init__(self, pairs: Iterable[tuple[str, str, int]], expected: dict[str, dict[str, float]]) -> None:
        self.pairs: Counter[tuple[str, str]] = Counter()
        self.names: Counter[str] = Counter()
        self.entities: Counter[str] = Counter()
        self.expected, self.answers = expected, dict[str, set[str]]()
        for name, entity, count in pairs:
            self.pairs[name, entity] += count
            self.names[name] += count
            self.entities[entity] += count
            self.answers.setdefault(name, set()).add(entity)

    @classmethod
    def of(cls, groups: Iterable[Group]) -> LinkCounts:
        """A document counts once, however often it repeats a name."""
        links, expected = [], dict[str, dict[str, float]]()
        for group in groups:
            firsts = {(c.name, c.answer): c for c in reversed(group) if c.gold >= 0 or not c.is_given}
            for (name, answer), case in firsts.items():
                if answer is not None:
                    links.append((name, answer, 1))
                    own = expected.setdefault(name, {})
                    for entity, belief in zip([*case.ids, NULL], _with_null(case).tolist(), strict=True):
                        own[entity] = own.get(entity, 0) + belief
        return cls(links, expected)

    def rows(self) -> list[tuple[str, str, int]]:
        return [(name, entity, count) for (name, entity), count in self.pairs.items()]

    def surprise(self, case: Case) -> Floats:
        """For each candidate and null, the log of seen over expected, so an expected label moves nothing."""
        ids = [*case.ids, NULL]
        seen = np.array([self.pairs[case.name, entity] for entity in ids], np.float32)
        own = self.expected.get(case.name)  # format 1 has none
        expected = (
            np.array([own.get(e, 0) for e in ids], np.float32) if own else self.names[case.name] * _with_null(case)
        )
        surprise: Floats = np.log((seen + _DOUBT) / (expected + _DOUBT))
        return surprise

    def prior(self, case: Case) -> Floats:
        """The labels' p(e|m), smoothed by the case's own."""
        seen = np.array([self.pairs[case.name, entity] for entity in case.ids], np.float32)
        return (seen + case.prior) / (seen.sum() + 1)


def _with_null(case: Case) -> Floats:
    return np.append(case.options.beliefs, np.maximum(0, 1 - case.options.beliefs.sum()))


def folds(groups: Sequence[Group], by_name: bool) -> Iterable[tuple[list[Group], list[Group]]]:
    """Parts of the groups, each with all the others. What is learnt from labels is shown to training only out of fold.

    Runs of documents stand for new text like the old. Parts `by_name` stand for text about other things.
    """
    parts = [crc32(group[0].name.encode()) % 4 if by_name else 8 * at // len(groups) for at, group in enumerate(groups)]
    for part in sorted(set(parts)):
        yield tuple(
            [g for g, own in zip(groups, parts, strict=True) if (own == part) == inside] for inside in (True, False)
        )  # type: ignore[misc]
