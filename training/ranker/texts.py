"""Labelled texts as documents whose mentions have a KB's ids. A mention with no label is one that we are unsure of."""

import json
import random
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from zlib import crc32

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from embedstore import Corpus, Document
from embedstore.documents import Mention
from embedstore.sentences import sentence_spans
from entitylink.evidence.priors import wiki_links
from entitylink.evidence.profiles import Profile, Profiles
from kbindex.core.text import read_lines
from kbindex.identifiers import as_title, is_item_id
from kbindex.legal_forms import without_legal_form
from kbindex.names import loose_words, split_qualifier
from kbindex.snapshot import Snapshot
from training.encoder.passages import Passage, wiki_passages

_STRETCHES = (1, 2, 3)  # of an article. The built-in model has read the first, and would seem to know too much there
_PASSAGES_TOGETHER = 3
LEGAL_FORMS = ("Inc", "Corp", "Co", "Ltd", "Plc", "Co Inc", "AG", "Inc.", "Co Ltd")
_PERSONAL_NAME = re.compile(r"[A-Z][a-z]+ (?:[A-Z]\w*\.? )?[A-Z][a-z]+")


class Titles:
    """A KB may have a page's entity under a newer title, or with none."""

    def __init__(self, kb: Snapshot) -> None:
        self._kb = kb
        rows = kb.select(
            "SELECT wikipedia, id FROM entities WHERE wikipedia IS NOT NULL AND kind = 'entity' ORDER BY 2"
        )
        self._known: dict[str, str | UnsetType | None] = dict(rows)
        self._titled = set(self._known.values())

    def entity(self, title: str) -> str | UnsetType | None:
        if title not in self._known:
            bearers, bare = (
                [self._kb.card(hit.number).id for hit in self._kb.hits(name, 20) if hit.is_bearer]
                for name in (title, split_qualifier(title)[0].partition(", ")[0])
            )
            is_unsure = bearers or not self._titled.issuperset(bare)
            self._known[title] = bearers[0] if len(bearers) == 1 else UNSET if is_unsure else None
        return self._known[title]


def _is_for_fitting(article: str) -> bool:
    """The other articles give the priors, which must not have counted the links that the ranker learns from."""
    return crc32(article.encode()) % 3 == 0


def link_counts(dump: Path, titles: Titles, held_out: frozenset[str]) -> Iterator[tuple[str, str, int]]:
    """Rows for a table of priors. Each name has one more link, to nothing, so that a rare name's are less sure."""
    counts, redirects = Counter[tuple[str, str]](), dict[str, str]()
    for page, redirect, links in wiki_links(dump):
        if redirect:
            redirects[page] = redirect
        elif not (_is_for_fitting(page) or page in held_out):
            counts.update({(text, target) for text, target in links if text[:1].isupper()})
    for (name, target), count in counts.items():
        entity = titles.entity(redirects.get(target, target))
        yield name, entity if isinstance(entity, str) else "-", count
    yield from ((name, "-", 1) for name in sorted({name.lower() for name, _ in counts}))


def wiki_documents(dump: Path, titles: Titles, held_out: frozenset[str], whole: bool = False) -> list[Document]:
    """`whole` is for a dump that neither the built-in model nor the priors have seen."""
    stretches = (0, *_STRETCHES) if whole else _STRETCHES
    passages = wiki_passages(dump, lambda title: (whole or _is_for_fitting(title)) and title not in held_out, stretches)
    documents = []
    for _, article in groupby(passages, lambda passage: passage.article):
        own = list(article)
        documents += [
            _joined(own[at : at + _PASSAGES_TOGETHER], titles) for at in range(0, len(own), _PASSAGES_TOGETHER)
        ]
    return [document for document in documents if 200 * len(document.mentions or []) > len(document.text)]


def _joined(passages: list[Passage], titles: Titles) -> Document:
    text, mentions = "", []
    for passage in passages:
        mentions += [Mention(len(text) + k.start, len(text) + k.end, titles.entity(k.title)) for k in passage.links]
        text += passage.text + "\n"
    # No editor links an article to itself, nor its subject's surname.
    subject = split_qualifier(passages[0].article)[0]
    names = [subject, subject.split()[-1]] if _PERSONAL_NAME.fullmatch(subject) else [subject]
    for found in re.finditer(rf"\b(?:{'|'.join(map(re.escape, names))})\b", text):
        is_linked = any(m.start < found.end() and found.start() < m.end for m in mentions)
        has_given_name = re.search(r"[a-z] [A-Z]\w+ $", text[max(0, found.start() - 30) : found.start()])
        if not (is_linked or has_given_name):
            mentions.append(Mention(*found.span(), titles.entity(passages[0].article)))
    return Document(text, mentions=sorted(mentions, key=lambda mention: mention.start))


def labelled(path: Path) -> list[Document]:
    return [document for document in Corpus(path, labels=True) if document.mentions]


def wned(archive: Path, work: Path, held_out: frozenset[str]) -> list[Document]:
    shutil.unpack_archive(archive, work / "wned", filter="data")
    (path,) = (work / "wned").glob("*/*.xml")
    return [document for document in labelled(path) if as_title(str(document.id)) not in held_out]


def by_title(documents: Iterable[Document], labelled_by: Snapshot | None, titles: Titles) -> list[Document]:
    """From Wikipedia's titles, or the ids of a KB that has those as its labels, to another KB's ids."""

    def entity(label: str | UnsetType | None) -> str | UnsetType | None:
        if not isinstance(label, str):
            return label
        if labelled_by is None:
            return titles.entity(as_title(label))
        number = labelled_by.number_of(label)
        return UNSET if number is None else titles.entity(labelled_by.card(number).label)

    return [replace(d, mentions=[replace(m, entity=entity(m.entity)) for m in d.mentions or []]) for d in documents]


def without_doubtful_nulls(documents: Iterable[Document], kb: Snapshot) -> list[Document]:
    """AIDA leaves "EU" and "Motorola" unlinked. Where a thing is known by the very name, a null is not believed."""
    profiles = Profiles(kb)

    def checked(text: str, mention: Mention) -> Mention:
        hits = kb.hits(text[mention.start : mention.end], 3) if mention.entity is None else []
        bearers = (profiles.get(hit.number) for hit in hits if hit.is_bearer)
        is_known = any(not p.is_person and (p.fame > 3 or " " in text[mention.start : mention.end]) for p in bearers)
        return replace(mention, entity=UNSET) if is_known else mention

    return [replace(d, mentions=[checked(d.text, mention) for mention in d.mentions or []]) for d in documents]


def renamed(
    documents: Iterable[Document], kb: Snapshot, rename: Callable[[str, Profile | None], str]
) -> list[Document]:
    """Those of the documents in which `rename` changes a mention."""
    profiles, changed = Profiles(kb), []
    for document in documents:
        text, mentions, done = "", [], 0
        for mention in (m for m in document.mentions or [] if m.start >= done):
            number = kb.number_of(mention.entity) if isinstance(mention.entity, str) else None
            text += document.text[done : mention.start]
            name = rename(document.text[mention.start : mention.end], None if number is None else profiles.get(number))
            mentions.append(Mention(len(text), len(text) + len(name), mention.entity))
            text, done = text + name, mention.end
        if (text := text + document.text[done:]) != document.text:
            changed.append(Document(text, mentions=mentions))
    return changed


def as_surname(name: str, profile: Profile | None) -> str:
    is_person = _PERSONAL_NAME.fullmatch(name) and (profile is None or profile.is_person)
    return name.split()[-1] if is_person else name


def with_famous_homonyms(documents: Iterable[Document], kb: Snapshot) -> list[Document]:
    """Those in which a person goes by the name of something well known, as "Houston" may."""
    profiles = Profiles(kb)

    def has_one(name: str, entity: str | UnsetType | None) -> bool:
        number = kb.number_of(entity) if isinstance(entity, str) else None
        if number is None or not profiles.get(number).is_person:
            return False
        bearers = (profiles.get(hit.number) for hit in kb.hits(name, 3) if hit.is_bearer)
        return any(not bearer.is_person and bearer.fame > 2 for bearer in bearers)

    return [d for d in documents if any(has_one(d.text[m.start : m.end], m.entity) for m in d.mentions or [])]


def named_after_things(documents: Sequence[Document], kb: Snapshot, rng: random.Random) -> list[Document]:
    """Sentences that give a stranger the one-word name of a thing in the documents. That alone is labelled."""
    profiles, things, people = Profiles(kb), set[str](), list[tuple[str, Mention]]()
    for text, mention in ((d.text, m) for d in documents for m in d.mentions or [] if isinstance(m.entity, str)):
        name, number = text[mention.start : mention.end], kb.number_of(str(mention.entity))
        if number is not None and profiles.get(number).is_person:
            people.append((text, mention))
        elif number is not None and name.isalpha() and name.istitle() and name == profiles.get(number).label:
            things.add(name)
    return [
        Document(text[: m.start] + name + text[m.end :], mentions=[Mention(m.start, m.start + len(name), None)])
        for (text, m), name in zip(people, rng.sample(sorted(things), len(things)), strict=False)
    ]


def with_legal_form(name: str, profile: Profile | None) -> str:
    """As business news writes it, which is seldom as the KB does."""
    if profile is None or profile.terms.isdisjoint(("company", "manufacturer", "corporation", "airline")):
        return name
    words = loose_words(name)
    bare = name if without_legal_form(words) == words else name.rpartition(" ")[0].rstrip(",&")
    return f"{bare} {random.Random(name).choice(LEGAL_FORMS)}"


def sentences(documents: Iterable[Document], count: int, rng: random.Random) -> list[Document]:
    """Some of their sentences as texts of their own, as users type them. One in eight is in lower case."""
    found = []
    for document in documents:
        for start, end in sentence_spans(document.text, document.spans or []):
            inside = [m for m in document.mentions or [] if start <= m.start and m.end <= end]
            text = document.text[start:end]
            if inside and 25 < len(text) < 220:
                text = text.lower() if rng.random() < 1 / 8 and text.isascii() else text
                found.append(
                    Document(text, mentions=[Mention(m.start - start, m.end - start, m.entity) for m in inside])
                )
    return rng.sample(found, min(count, len(found)))


def runs_of_names(documents: Sequence[Document], count: int, rng: random.Random) -> list[Document]:
    """Names side by side with nothing between them, as tags and flattened tables have them."""
    runs: list[Document] = []
    for document in rng.choices(documents, k=count):
        text, mentions = document.text, document.mentions or []
        names = [m for m in mentions if isinstance(m.entity, str) and text[m.start : m.end].istitle()]
        if len(names) > 2:
            first = rng.randrange(len(names) - 2)
            chosen = list({m.entity: m for m in names[first : first + rng.randint(2, 5)]}.values())
            opening = max([m.end + 1 for m in mentions if m.end < chosen[0].start], default=0)
            run = Document(text[max(opening, chosen[0].start - rng.choice([0, 40])) : chosen[0].start], mentions=[])
            for mention in chosen:
                name = text[mention.start : mention.end]
                run.mentions = [
                    *(run.mentions or []),
                    Mention(len(run.text), len(run.text) + len(name), mention.entity),
                ]
                run.text += name + " "
            runs.append(run)
    return runs


def raw_labelled(path: Path) -> list[Document]:
    """A file in the layout of `peers/`: a gold mention may also be linked by its parts."""
    documents = []
    for row in map(json.loads, read_lines(path)):
        links = [link for gold in row["gold"] for link in (gold["link"], *gold["parts"])] + row["allowed"]
        mentions = [Mention(start, end, label if is_item_id(label) else None) for start, end, label in reversed(links)]
        documents.append(Document(row["text"], mentions=mentions))
    return documents
