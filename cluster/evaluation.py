"""Scoring descriptions against reference texts, and anchors against gold labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

import msgspec
from msgspec import Struct

from cluster.describe.rouge import MEASURES, description_f1, rouge_precision
from cluster.describer import Describer
from cluster.graph.anchors import Anchors
from embedstore.documents import Document
from embedstore.sentences import surface_form
from embedstore.words import FUNCTION_WORDS
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike
from kbindex.core.text import read_lines
from kbindex.identifiers import as_title, plain_id
from kbindex.kb import KnowledgeBase

CONSTANT_PHRASES = ("of the", "is a", "one of the")
_SIZE_BINS = {1: "1", 2: "2", 3: "3", 5: "4-5", 10: "6-10", 2**63: "over 10"}


class Reference(Struct):
    entity: str = ""
    title: str = ""
    lead: str | None = None
    first_sentence: str | None = None
    definition: str | None = None


class DescriptionScores(Struct):
    """ROUGE is precision, from 0 to 1. F1 is in percent, and None where no reference has a definition."""

    mentions: int
    f1: float | None
    rouge_top1: dict[str, float]
    rouge_best: dict[str, float]


class DescriptionReport(Struct):
    against: str
    scores: DescriptionScores
    constant: list[str]
    constant_scores: DescriptionScores
    by_cluster_size: dict[str, DescriptionScores]


class AnchorScores(Struct):
    """Among mentions whose gold entity is in the KB. `kept` is the share of the plain rule's right anchors."""

    anchors: int
    precision: float
    kept: float


def read_references(path: PathLike) -> dict[str, Reference]:
    references: dict[str, Reference] = {}
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                reference = msgspec.json.decode(line, type=Reference)
                references |= dict.fromkeys(filter(None, (reference.title, reference.entity)), reference)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number}: {error}. Each line is an object with "
                "entity, lead, first_sentence and definition."
            ) from None
    return references


def score_descriptions(
    described: Sequence[tuple[Sequence[str], Reference]], against: str, stop_words: frozenset[str]
) -> DescriptionScores:
    rouges = [
        [rouge_precision(text, getattr(reference, against)) for text in descriptions or [""]]
        for descriptions, reference in described
        if getattr(reference, against)
    ]
    f1s = [
        description_f1(texts[0] if texts else "", ref.definition, stop_words)
        for texts, ref in described
        if ref.definition
    ]
    return DescriptionScores(
        len(described),
        100 * fmean(f1s) if f1s else None,
        {name: fmean(scores[0][name] for scores in rouges) for name in MEASURES if rouges},
        {name: fmean(max(score[name] for score in scores) for scores in rouges) for name in MEASURES if rouges},
    )


def reference_of(references: dict[str, Reference], label: object) -> Reference | None:
    return (references.get(plain_id(label)) or references.get(as_title(label))) if isinstance(label, str) else None


def evaluate_descriptions(
    describer: Describer,
    documents: Sequence[Document],
    references: dict[str, Reference],
    against: str = "first_sentence",
    stop_words: frozenset[str] = FUNCTION_WORDS,
) -> DescriptionReport:
    sizes = {clustering.name: clustering.cluster_sizes() for clustering in describer.clusterings}
    described: dict[str, list[tuple[Sequence[str], Reference]]] = {
        label: [] for label in ("none", *_SIZE_BINS.values())
    }
    for document, annotated in zip(documents, describer.describe_corpus(documents), strict=True):
        for gold, mention in zip(document.mentions or [], annotated.mentions, strict=False):
            if reference := reference_of(references, gold.entity):
                size = sizes[mention.clusters[0].clustering][mention.clusters[0].id] if mention.clusters else 0
                label = next(label for bound, label in _SIZE_BINS.items() if size <= bound) if size else "none"
                described[label].append((mention.descriptions, reference))
    everything = [pair for pairs in described.values() for pair in pairs]
    if not everything:
        raise InputError("No labelled mention has a reference. The references' entity or title must match the labels.")
    # The constants are as strong as constants get: the references' commonest word, and phrases that any text holds.
    words = Counter(word for _, ref in everything for word in set((ref.definition or "").lower().split()) - stop_words)
    constant = [
        *(word for word, _ in Counter({w: n for w, n in sorted(words.items()) if w.isalpha()}).most_common(1)),
        *CONSTANT_PHRASES,
    ]
    return DescriptionReport(
        against,
        score_descriptions(everything, against, stop_words),
        constant,
        score_descriptions([(constant, reference) for _, reference in everything], against, stop_words),
        {label: score_descriptions(pairs, against, stop_words) for label, pairs in described.items() if pairs},
    )


def gold_labels(documents: Iterable[Document]) -> list[str]:
    return [m.entity for document in documents for m in document.mentions or [] if isinstance(m.entity, str)]


def evaluate_anchors(kb: KnowledgeBase, documents: Sequence[Document]) -> dict[str, AnchorScores]:
    gold_ids = kb.snapshot.resolve(gold_labels(documents))
    surfaces = [
        [surface_form(document.text[start:end]) for start, end in document.spans or []] for document in documents
    ]
    verdicts: dict[str, list[bool]] = {}
    for rule in ("plain", "exact", "vetted"):
        anchors, verdicts[rule] = Anchors(kb.snapshot, rule, {surface for own in surfaces for surface in own}), []
        for document, own in zip(documents, surfaces, strict=True):
            chosen = anchors.in_document(document.text, own)
            verdicts[rule] += [
                kb.snapshot.card(chosen[surface]).id == gold_ids[mention.entity]
                for mention, surface in zip(document.mentions or [], own, strict=True)
                if surface in chosen and isinstance(mention.entity, str) and mention.entity in gold_ids
            ]
    return {
        rule: AnchorScores(
            len(right), 100 * sum(right) / max(1, len(right)), 100 * sum(right) / max(1, sum(verdicts["plain"]))
        )
        for rule, right in verdicts.items()
    }
