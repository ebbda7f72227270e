"""Scoring links against gold labels, beside the popularity baseline."""

import numpy as np
from msgspec import UNSET, Struct

from cluster.evaluation import gold_labels
from embedstore.corpora.corpus import CorpusLike, as_documents
from embedstore.documents import Document
from embedstore.sentences import sentence_around
from entitylink.linker import Linker
from kbindex.core.errors import InputError

_RESAMPLES = 1000
_CONFIDENT = 0.9
_COUNTS = (
    *("in_kb", "answers", "right", "reached", "confident", "confident_right"),
    *("base_answers", "base_right", "found", "found_right"),
)


class Score(Struct):
    """In percent, with a 95% interval from resampling documents."""

    value: float
    low: float
    high: float


class LinkError(Struct):
    document: str | int | None
    mention: str
    gold: str | None
    answer: str | None
    confidence: float
    sentence: str


class LinkReport(Struct):
    mentions: int
    in_kb: int
    scores: dict[str, Score]
    errors: list[LinkError]


def evaluate_links(linker: Linker, documents: CorpusLike, end_to_end: bool = False) -> LinkReport:
    """Score a linker on labelled files or documents.

    A gold entity that the KB lacks counts as null. Unlabelled mentions are passed over.
    """
    documents = list(as_documents(documents, labels=True))
    kb, labels = linker.kb, gold_labels(documents)
    if not labels:
        raise InputError('No mention has a gold entity. Label them as {"start": 0, "end": 5, "entity": "Q90"}.')
    resolved = kb.snapshot.resolve(labels) if kb else {}
    counts = np.zeros(len(documents), [(name, np.int64) for name in _COUNTS])
    encoded = [each for batch in linker.encoded_batches(documents) for each in batch]
    errors, total = [], 0
    golds: list[dict[tuple[int, int], str | None]] = []
    for row, document, linked, weighed in zip(
        counts, documents, linker.annotate(encoded), linker.ranker.rank(encoded), strict=True
    ):
        golds.append({})
        for mention, answer, options in zip(document.mentions or [], linked.mentions, weighed, strict=False):
            if mention.entity is UNSET:
                continue
            gold = mention.entity if mention.candidates is not None else resolved.get(mention.entity or "")
            golds[-1][mention.start, mention.end] = gold
            if mention.candidates is not None:
                baseline = max(mention.candidates, key=lambda c: c.prior).id if mention.candidates else None
            else:
                baseline = (
                    next((candidate.id for candidate in kb.lookup(answer.text, limit=1).candidates), None)
                    if kb
                    else None
                )
            right = gold is not None and answer.entity == gold
            confident = bool(answer.entity) and answer.confidence >= _CONFIDENT
            row["in_kb"] += gold is not None
            row["answers"] += answer.entity is not None
            row["right"] += right
            row["reached"] += any(profile.id == gold for profile in options.profiles)
            row["confident"] += confident
            row["confident_right"] += confident and right
            row["base_answers"] += baseline is not None
            row["base_right"] += gold is not None and baseline == gold
            total += 1
            if answer.entity != gold:
                sentence = sentence_around(document.text, (mention.start, mention.end))
                errors.append(LinkError(document.id, answer.text, gold, answer.entity, answer.confidence, sentence))
    if not counts["in_kb"].sum():
        raise InputError(
            f"None of the gold entities, such as {labels[0]!r}, is in the KB. Use its ids, Wikipedia titles or URIs."
        )
    ratios = {
        "accuracy": (counts["right"], counts["in_kb"]),
        "f1_with_nil": (2 * counts["right"], counts["in_kb"] + counts["answers"]),
        "candidate_recall": (counts["reached"], counts["in_kb"]),
        "confident_precision": (counts["confident_right"], counts["confident"]),
        "confident_share": (counts["confident"], counts["answers"]),
        "baseline_accuracy": (counts["base_right"], counts["in_kb"]),
        "baseline_f1_with_nil": (2 * counts["base_right"], counts["in_kb"] + counts["base_answers"]),
    }
    if end_to_end:
        for row, own, linked in zip(
            counts, golds, linker.link_corpus([Document(d.text) for d in documents]), strict=True
        ):
            row["found"] = sum(m.entity is not None for m in linked.mentions)
            row["found_right"] = sum(
                m.entity is not None and own.get((m.start, m.end)) == m.entity for m in linked.mentions
            )
        ratios["end_to_end_f1"] = 2 * counts["found_right"], counts["in_kb"] + counts["found"]
    return LinkReport(
        total, int(counts["in_kb"].sum()), {name: _score(*parts) for name, parts in ratios.items()}, errors
    )


def _score(above: np.ndarray, below: np.ndarray) -> Score:
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(above), size=len(above)) for _ in range(_RESAMPLES))
    low, high = np.percentile([100 * above[rows].sum() / max(1, below[rows].sum()) for rows in draws], [2.5, 97.5])
    return Score(round(float(100 * above.sum() / max(1, below.sum())), 2), round(float(low), 2), round(float(high), 2))
