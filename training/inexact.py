"""Make the weights by which the linker trusts a likeness of names.

It follows `training.ranker` and `training.matching`. Of DATA's labelled texts it reads only AIDA train and the
diseases' training set.
"""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
import numpy as np
import torch
from msgspec import UNSET
from threadpoolctl import threadpool_limits

from embedstore import Document
from embedstore.documents import Mention
from embedstore.vectors import Floats
from embedstore.words import content_words
from entitylink.evidence import inexact
from entitylink.evidence.networks import Network, shipped_weights
from entitylink.evidence.priors import Priors
from entitylink.evidence.profiles import Profiles
from entitylink.evidence.spans import SpanChooser, respanned
from entitylink.evidence.weighing import Weigher
from kbindex import KnowledgeBase
from kbindex.core.commandline import PATH
from kbindex.core.text import read_lines
from training.matching import mangled
from training.ranker import kbs, texts
from training.ranker.cases import Choices, joined
from training.ranker.fitting import MEMBERS, Scorer, fit
from training.ranker.sets import Set
from training.ranker.stages import averaged

_ABSENT, _MANGLED, _OWN_KBS = 0.03, 0.25, 20


def _vocabulary(data: Path, work: Path, rng: random.Random) -> list[Set]:
    rows = [line for line in read_lines(data / "own/diseases/entities.jsonl.gz") if rng.random() > _ABSENT]
    (table := work / "fewer-diseases.jsonl").write_text("".join(rows), "utf-8")
    kb, documents = kbs.built([table], table.with_suffix("")), texts.labelled(data / "own/diseases/train.jsonl.gz")
    return [Set("diseases", kb, documents, "given"), Set("diseases", kb, documents[::4], "linked", 0.5)]


def _news(data: Path, work: Path, rng: random.Random) -> Iterator[Set]:
    """With some names misspelt, beside a large KB and beside small ones."""
    sample = kbs.built([data / "wikidata/sample.json.gz"], work / "sample")
    wikipedia = kbs.built([data / "wikipedia-kb/entities.jsonl.gz"], work / "wikipedia")
    aida = texts.labelled(data / "aida/train.wikipedia.jsonl.gz")
    rng.shuffle(aida)

    def misspelt(documents: list[Document], kb: KnowledgeBase, share: float) -> list[Document]:
        return texts.renamed(
            documents, kb.snapshot, lambda name, _: mangled(name, rng) if rng.random() < share else name
        )

    yield Set("aida-train", wikipedia, misspelt(aida[:400], wikipedia, _MANGLED / 2), "given", 0.5)
    news = kbs.with_own_entities(texts.by_title(aida[400:], wikipedia.snapshot, texts.Titles(sample.snapshot)))
    for at in range(_OWN_KBS):
        documents = news[at::_OWN_KBS]
        documents = texts.sentences(documents, 120, rng) if at % 2 else documents[:10]
        kb = kbs.own_kb(sample, documents[: -len(documents) // 3], set(), work / f"own-{at}", rng)
        yield Set("aida-train", kb, misspelt(documents, kb, 2 * _MANGLED), "given", 0.7)
        if at % 2:
            lowered = [Document(d.text.lower(), mentions=d.mentions) for d in documents[:60] if d.text.isascii()]
            yield Set("aida-train", kb, lowered, "given", 0.5)


def _firms(data: Path, folder: Path, rng: random.Random) -> Set:
    """News whose organisations are listed firms, each named for a person. People of those surnames are no links."""
    read = Set(
        "aida-train",
        kbs.built([data / "wikipedia-kb/entities.jsonl.gz"], folder.with_name("wikipedia")),
        texts.sentences(texts.labelled(data / "aida/train.wikipedia.jsonl.gz"), 700, rng),
        "given",
    )
    kinds = {name: kind for each in read.encoded for name, kind in zip(each.surfaces, each.types, strict=True)}
    people = [name.split() for name, kind in kinds.items() if kind == "person" and name.istitle() and " " in name]
    trades = sorted({word.title() for each in read.golds for word in content_words(each.text) if word[5:].isalpha()})
    firms = {
        last: f"{last} {rng.choice(trades)} {rng.choice(texts.LEGAL_FORMS)}" for *_, last in rng.sample(people, 100)
    }
    rows = [
        {"id": name, "label": name, "description": rng.choice(["company", name.split()[1].lower()])}
        for name in firms.values()
    ]
    (table := folder.with_suffix(".jsonl")).write_bytes(msgspec.json.Encoder().encode_lines(rows))
    meant = dict[str, str]()

    def written(name: str, _: object) -> str:
        surname, firm = rng.choice(list(firms.items()))
        if kinds.get(name) == "person":
            return f"{rng.choice(people)[0]} {surname}"
        if rng.random() < 0.2:
            return rng.choice([name, f"{surname} {rng.choice(trades)} {rng.choice(texts.LEGAL_FORMS)}"])
        bare = firm.removeprefix(surname).split()[0]
        meant[name := rng.choice([mangled(firm, rng), mangled(firm, rng), surname, f"{surname} {bare}".lower()])] = firm
        return name

    documents = texts.renamed(read.golds, read.kb.snapshot, written)
    for document in documents:
        document.mentions = [
            Mention(m.start, m.end, meant.get(document.text[m.start : m.end])) for m in document.mentions or []
        ]
    return Set("firms", kbs.built([table], folder), documents, "given", 0.5)


def _foreign(data: Path, work: Path, language: str, rng: random.Random) -> Set:
    """Made-up sentences of a language's own words, in which names have other endings or are misread."""
    dump, folder = data / "languages/items.jsonl.gz", work / f"fewer-{language}"
    if not folder.exists():
        items = (item for item in map(msgspec.json.decode, read_lines(dump)) if rng.random() > 4 * _ABSENT)
        KnowledgeBase.build(items, folder, lang=["en", language])
    kb, whole = KnowledgeBase.open(folder), KnowledgeBase.build(dump, work / language, lang=["en", language])
    rows = whole.snapshot.select(
        f"SELECT id, name, entity FROM names JOIN entities ON number = entity WHERE lang = '{language}' ORDER BY ALL"
    )
    words = [word for _, name, _ in rows for word in name.split() if word.islower()]
    endings = [word[-rng.randint(1, 2) :] for word in words if word.isalpha()]
    counts = Counter(identifier for identifier, _, _ in rows)
    worth = [
        (1 + whole.snapshot.inlinks(number)) ** 0.6 * counts[identifier] ** -0.5 / len(name)
        for identifier, name, number in rows
    ]

    def written(name: str) -> str:
        parts = name.split()[-1:] if name.istitle() and rng.random() < 0.15 else name.split()
        inflected = (
            part[: len(part) - rng.randint(0, 1)] + rng.choice(endings) if part[2:].isalpha() else part
            for part in parts
        )
        return rng.choice([" ".join(inflected), " ".join(parts)] * 2 + [mangled(" ".join(parts), rng)])

    documents = []
    chosen = rng.choices(rows, worth, k=5000)
    for start in range(0, len(chosen), 10):
        text, mentions = "", []
        for identifier, name, _ in chosen[start : start + 10]:
            text += " ".join(rng.choices(words, k=rng.randint(3, 9))) + " "
            mentions.append(Mention(len(text), len(text := text + written(name)), identifier))
            text += rng.choice([" ", ", ", ". "])
        documents.append(Document(text, mentions=mentions))
    return Set(language, kb, documents, "given", 0.4)


def _cases(own: Set) -> tuple[Choices, Floats]:
    """The mentions that have candidates by likeness, and the ranker's scores for their rows."""
    kb, weights = own.kb.snapshot, shipped_weights()
    weigher = Weigher(Profiles(kb), weights, Priors(kb, weights.priors), Network([np.zeros((1, 1), np.float32)]))
    tables, scores, golds, names = [], [], [], []
    chosen = SpanChooser(weigher, with_own_names=True).choose(own.encoded)
    for gold, passage in zip(
        own.golds, weigher.passages(list(map(respanned, own.encoded, chosen, strict=True))), strict=True
    ):
        passage.confer(weights)
        rows = (each for window in passage.windows for each in window.by_mention(weights.together(window.features)))
        inputs, leaders = (each for window in passage.windows for each in window.likeness_inputs()), passage.leaders()
        labels = own.labels(gold, passage.encoded)
        for at, (found, label, own_scores) in enumerate(zip(passage.found, labels, rows, strict=True)):
            table = None if found.alike is None else next(inputs)
            if table is not None and found.profiles and label is not UNSET and at not in leaders:
                tables.append(table)
                scores.append(own_scores)
                golds.append([*(profile.id for profile in found.profiles), label].index(label))
                names.append((found.words, label))
    uses = Counter(names)
    shares = own.weight * np.array([uses[name] for name in names], np.float32) ** -0.5
    sizes = np.array(list(map(len, tables)))
    return Choices(np.concatenate(tables), sizes, np.array(golds), shares, np.zeros(len(sizes), bool)), np.concatenate(
        scores
    )


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data", type=PATH)
@click.option("--work", type=PATH, required=True, help="The folder for KBs, one for each seed.")
@click.option("--output", type=PATH, default=inexact.WEIGHTS_FILE)
@click.option("--seed", type=click.IntRange(0), default=0)
def main(data: Path, work: Path, output: Path, seed: int) -> None:
    torch.manual_seed(seed)
    work.mkdir(parents=True, exist_ok=True)
    sets = [*_vocabulary(data, work, random.Random(seed)), *_news(data, work, random.Random(seed))]
    sets += [_foreign(data, work, language, random.Random(seed)) for language in ("fr", "ru")]
    sets += [_firms(data, work / f"firms-{at}", random.Random(seed + at)) for at in range(2)]
    with threadpool_limits(1):
        parts, scores = zip(*map(_cases, sets), strict=True)
        fitted(joined(parts), np.concatenate(scores)).write(output)


def fitted(choices: Choices, scores: Floats) -> Network:
    members = [Scorer(choices.features, (32, 16)) for _ in range(MEMBERS)]
    for scorer in members:
        fit(scorer, choices, 12, starts_from=scores)
    return averaged([scorer.network() for scorer in members])


if __name__ == "__main__":
    main()
