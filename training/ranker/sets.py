"""What the ranker learns from: labelled texts, each beside a KB, read by the built-in model."""

import random
from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from embedstore import Document
from embedstore.documents import Span
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded, Pipeline
from entitylink.evidence.priors import count_priors
from kbindex import KnowledgeBase
from kbindex.core.artefacts import Arrays
from kbindex.core.tables.writing import write_csv
from kbindex.core.text import read_lines
from training.ranker import kbs, texts

_DUMP = "text/enwiki2006-pages.xml.bz2"
_OWN_KBS = 80
_JOINED, _MISSED = 0.3, 0.06

# The spans are given; or they are found, and the labels cover every name, or only those that an editor linked.
Spans = Literal["given", "complete", "linked"]
# The development sets, each with its file and weight.
LABELLED: dict[str, tuple[str, Spans, float]] = {
    "aida-dev": ("peers/aida-dev.jsonl.gz", "complete", 1.5),
    **{name: (f"peers/{name}.jsonl.gz", "linked", 1.5) for name in ("oke-2016", "reuters-128", "wiki-fair")},
    **{name: (f"labelled/{name}.wikidata.jsonl.gz", "given", 2) for name in ("rss500", "tweeki")},
    "diseases": ("own/diseases/train.jsonl.gz", "given", 0.5),
    "places": ("own/places/dev.jsonl.gz", "given", 0.5),
}


@dataclass
class Set:
    """`name` is that of its texts. Each of its mentions counts `weight` times."""

    name: str
    kb: KnowledgeBase
    golds: list[Document]
    spans: Spans
    weight: float = 1
    span_weight: float = 1

    def __post_init__(self) -> None:
        documents = (
            Document(
                d.text, mentions=sorted(d.mentions or [], key=lambda m: m.start) if self.spans == "given" else None
            )
            for d in self.golds
        )
        self.encoded = [each for batch in Pipeline(EncoderSpec.resolve(None)).stream(documents) for each in batch]

    def some(self, count: int, rng: random.Random) -> Set:
        return self._part(rng.sample(range(len(self.golds)), min(count, len(self.golds))))

    def read_as_people(self) -> Set:
        """The documents in which the model takes every labelled mention for a person."""
        people = ({span for span, kind in zip(e.spans, e.types, strict=True) if kind == "person"} for e in self.encoded)
        return self._part([at for at, own in enumerate(people) if own.issuperset(self.golds[at].spans or [])])

    def add_slips(self, rng: random.Random) -> None:
        """The model seldom misses a name or joins two in these texts, which are like those that it learnt from."""
        if self.spans != "given":
            self.encoded = [_with_slips(*pair, rng) for pair in zip(self.golds, self.encoded, strict=True)]

    def _part(self, places: list[int]) -> Set:
        part = copy(self)
        part.golds, part.encoded = [self.golds[at] for at in places], [self.encoded[at] for at in places]
        return part

    def has_labels(self) -> bool:
        return any(
            label is not UNSET for pair in zip(self.golds, self.encoded, strict=True) for label in self.labels(*pair)
        )

    def labels(self, gold: Document, encoded: Encoded) -> list[str | UnsetType | None]:
        """For each of the document's spans, the id of its entity, which this KB may lack."""
        text = gold.text
        known = {trimmed(text, (m.start, m.end)): m.entity for m in gold.mentions or []}
        spans = [trimmed(text, span) for span in encoded.spans]
        if self.spans != "linked":
            return [known.get(span) for span in spans]
        for (start, end), entity in list(known.items()):
            if ", " in text[start:end]:  # [[Paris, Texas]] is also "Paris"
                known.setdefault((start, text.index(", ", start)), entity)
        names = [
            span for span in known if ", " not in (name := text[slice(*span)]) and name.rpartition(" ")[2].istitle()
        ]
        # An editor links a name once, and a person's surname never.
        earlier, labels = dict[str, str | UnsetType | None](), []
        for span, kind in zip(spans, encoded.types, strict=True):
            name = text[slice(*span)]
            is_fragment = any(start <= span[0] and span[1] <= end for start, end in names)
            labels.append(known.get(span, None if is_fragment else earlier.get(name, UNSET)))
            if span in known:
                earlier[name] = earlier[name.rpartition(" ")[2] if kind == "person" else name] = known[span]
        return labels


def _with_slips(gold: Document, encoded: Encoded, rng: random.Random) -> Encoded:
    spans, is_labelled = list(encoded.spans), set(gold.spans or []).__contains__
    kept: list[int] = []
    for at, span in enumerate(encoded.spans):
        is_adjacent = kept and is_labelled(spans[kept[-1]]) and gold.text[spans[kept[-1]][1] : span[0]] == " "
        if is_labelled(span) and is_adjacent and rng.random() < _JOINED:
            spans[kept[-1]] = spans[kept[-1]][0], span[1]
        elif not (is_labelled(span) and rng.random() < _MISSED):
            kept.append(at)
    types = [encoded.types[at] for at in kept]
    return replace(encoded, spans=[spans[at] for at in kept], vectors=encoded.vectors[kept], types=types)


def trimmed(text: str, span: Span) -> Span:
    """Corpora differ on whether a possessive or a last full stop is part of a name."""
    return span[0], span[0] + len(text[slice(*span)].removesuffix("'s").rstrip(". "))


def _held_out() -> frozenset[str]:
    return frozenset(map(str.strip, read_lines(Path(__file__).parents[1] / "encoder" / "held-out.txt")))


def make_priors(data: Path, kb: KnowledgeBase, work: Path) -> tuple[Arrays, Counter[str]]:
    """The shares of the names' links, and each entity's links in all."""
    rows = list(texts.link_counts(data / _DUMP, texts.Titles(kb.snapshot), _held_out()))
    with (work / "links.csv").open("wb") as file:
        write_csv([("name", "entity", "count"), *rows], file)
    totals = Counter[str]()
    for _, entity, count in rows:
        totals[entity] += count
    return count_priors(kb.snapshot, work / "links.csv", work), totals


def make_sets(
    data: Path, sample: KnowledgeBase, crowded: KnowledgeBase, links: Counter[str], work: Path, seed: int
) -> Iterator[Set]:
    rng, titles = random.Random(seed), texts.Titles(sample.snapshot)
    wikipedia = kbs.built([data / "wikipedia-kb/entities.jsonl.gz"], work / "wikipedia")
    wiki = texts.wiki_documents(data / _DUMP, titles, _held_out())
    aida = texts.without_doubtful_nulls(texts.labelled(data / "aida/train.wikipedia.jsonl.gz"), sample.snapshot)
    news = texts.by_title(aida, wikipedia.snapshot, titles)
    rng.shuffle(wiki)
    sitelinked = kbs.with_sitelinks(sample, data / "wikidata/sample.json.gz", links, work / "sitelinked", rng)
    thinned = kbs.without_golds(sample, wiki + news, work / "thinned", rng)
    thinned_crowd = kbs.without_golds(crowded, wiki + news, work / "thinned-crowd", rng)
    shares = [(sample, 1), (crowded, 1), (sitelinked, 1), (crowded, 1), (thinned, 0.5), (thinned_crowd, 0.3)]
    large: list[Set] = []
    for at, (kb, weight) in enumerate(shares):
        large += _wikipedia_sets(wiki[at :: len(shares)], kb, sample, weight, rng)
        stories = news[at % 3 :: 3]
        large.append(Set("aida-train", kb, stories, "given" if at % 3 == 1 else "complete", weight))
        large.append(Set("aida-train", kb, texts.sentences(stories, 300, rng), "complete", weight / 2))
        own_rng = random.Random(seed + at)
        lines = texts.sentences(wiki[at :: len(shares)], 6000, own_rng)
        strangers = texts.named_after_things(lines, sample.snapshot, own_rng)
        large.append(Set("wikipedia", kb, strangers[:400], "linked", weight).read_as_people())
    yield from large
    meant = set(kbs.gold_numbers(sample, wiki + news))
    for at in range(_OWN_KBS):
        yield from _beside_own_kb([own for own in large if own.golds], sample, meant, work / f"own-{at}", rng)
    # Wikipedia of ten years later, whose titles are nearer to the KB's.
    later = texts.wiki_documents(data / "formats/enwiki-pages-articles-sample.xml.bz2", titles, _held_out(), whole=True)
    later += texts.by_title(texts.wned(data / "formats/wned-wikipedia.tar.xz", work, _held_out()), None, titles)
    for at, kb in enumerate((sample, crowded, sitelinked)):
        yield Set("wikipedia", kb, later[at::3], "linked")
    yield Set("aida-train", wikipedia, aida, "given", 0.6)
    for name, (path, spans, weight) in LABELLED.items():
        kb = kbs.built([data / f"own/{name}/entities.jsonl.gz"], work / name) if path.startswith("own/") else sample
        yield Set(name, kb, (texts.labelled if spans == "given" else texts.raw_labelled)(data / path), spans, weight)


def _wikipedia_sets(
    documents: list[Document], kb: KnowledgeBase, sample: KnowledgeBase, weight: float, rng: random.Random
) -> Iterator[Set]:
    lines, given = texts.sentences(documents, len(documents) * 20, rng), len(documents) // 4
    surnames = texts.renamed(lines[900:], sample.snapshot, texts.as_surname)
    surnames = surnames[:350] + texts.with_famous_homonyms(surnames[350:], sample.snapshot)[:300]
    yield Set("wikipedia", kb, documents[:given], "given", weight)
    for own in (documents[given:], lines[:900], surnames, texts.renamed(lines, sample.snapshot, texts.with_legal_form)):
        yield Set("wikipedia", kb, own, "linked", weight)
    yield Set("wikipedia", kb, texts.runs_of_names(documents, 300, rng), "complete", weight / 2, span_weight=2)


def _beside_own_kb(
    large: list[Set], sample: KnowledgeBase, meant: set[int], folder: Path, rng: random.Random
) -> list[Set]:
    """A little of several sets, and a small KB that is made for it."""
    letters = rng.choice([200, 600, 1800, 3600])
    chosen = rng.sample(large, min(16, len(large)))
    parts = [own.some(letters * len(own.golds) // sum(len(d.text) for d in own.golds), rng) for own in chosen]
    for part in parts:
        part.golds = kbs.with_own_entities(part.golds)
    kb = kbs.own_kb(sample, [gold for part in parts for gold in part.golds], meant, folder, rng)
    for part in parts:
        part.kb, part.weight, part.span_weight = kb, 2, 3
        part.add_slips(rng)
    return parts
