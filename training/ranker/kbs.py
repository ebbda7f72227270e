"""Other KBs made from one, so that the ranker does not learn its quirks."""

import math
import os
import random
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import replace

from embedstore import Document
from embedstore.documents import Mention
from entitylink.evidence.profiles import Profiles
from kbindex import KnowledgeBase
from kbindex.names import loose_words
from training.ranker.texts import LEGAL_FORMS

_PEOPLE_REMOVED, _OTHERS_REMOVED = 0.6, 0.15
_MOST_SITELINKS = 350
_OWN = "own:"
_QUALIFIER = re.compile(r" ?, ([A-Z]\w+)")


def built(sources: list[Path], folder: Path, popularity: Path | None = None) -> KnowledgeBase:
    """A run that was cut short takes up the KBs that it had."""
    return (
        KnowledgeBase.build(sources, folder, popularity=popularity)
        if not folder.exists()
        else KnowledgeBase.open(folder)
    )


def gold_numbers(kb: KnowledgeBase, documents: Iterable[Document]) -> list[int]:
    labels = {m.entity for document in documents for m in document.mentions or [] if isinstance(m.entity, str)}
    return sorted({number for label in labels if (number := kb.snapshot.number_of(label)) is not None})


def without_golds(kb: KnowledgeBase, documents: Sequence[Document], folder: Path, rng: random.Random) -> KnowledgeBase:
    """Their namesakes stay, and are now wrong answers."""
    profiles = map(Profiles(kb.snapshot).get, gold_numbers(kb, documents))
    gone = [p.id for p in profiles if rng.random() < (_PEOPLE_REMOVED if p.is_person else _OTHERS_REMOVED)]
    if not folder.exists():
        copy = KnowledgeBase.open(shutil.copytree(kb.path, folder, copy_function=os.link))
        copy.update([{"id": identifier, "missing": ""} for identifier in gone])
    return KnowledgeBase.open(folder)


def with_sitelinks(
    kb: KnowledgeBase, dump: Path, links: Counter[str], folder: Path, rng: random.Random
) -> KnowledgeBase:
    """Simulated counts for a dump that has none. They grow with Wikipedia's links and the KB's own, with noise."""
    table, snapshot = folder.with_suffix(".csv"), kb.snapshot
    with table.open("w", encoding="utf-8") as file:
        file.write("id,popularity\n")
        for identifier, number, has_page in snapshot.select("SELECT id, number, sitelinks FROM entities ORDER BY 2"):
            usual = (2 + 4 * has_page) * (1 + links[identifier] + snapshot.inlinks(number) / 5) ** 0.55
            file.write(f"{identifier},{min(_MOST_SITELINKS, int(usual * rng.lognormvariate(0, 0.9)))}\n")
    return built([dump], folder, table)


def with_own_entities(documents: Sequence[Document]) -> list[Document]:
    """Half of the names that Wikidata lacks become the user's own entities."""

    def labelled(name: str, mention: Mention) -> Mention:
        is_own = mention.entity is None and name.isprintable() and name[0].isupper() and crc32(name.encode()) % 2
        return replace(mention, entity=_OWN + name.strip()) if is_own else mention

    return [replace(d, mentions=[labelled(d.text[m.start : m.end], m) for m in d.mentions or []]) for d in documents]


def own_kb(
    kb: KnowledgeBase, documents: Sequence[Document], meant: set[int], folder: Path, rng: random.Random
) -> KnowledgeBase:
    """A user's short list: most of the documents' entities and a few rivals, with only some of the columns.

    Some rivals come from `meant`, the entities that other documents mean.
    """
    snapshot, profiles = kb.snapshot, Profiles(kb.snapshot)
    numbers = {number for number in gold_numbers(kb, documents) if rng.random() < 0.9}
    for document in documents:
        for start, end in document.spans or []:
            words = loose_words(document.text[start:end]) or [""]
            rivals = snapshot.forms(rng.choice([words, words[:1], words[-1:]]), 2)
            numbers.update(form.entity for form in rivals if rng.random() < 0.08)
            # Or else a team's being in the KB would give away that its country's name means it.
            numbers.update(f.entity for f in snapshot.forms(words, 32) if f.entity in meant and rng.random() < 0.15)
    has_description, has_popularity, has_types = (rng.random() < share for share in (0.8, 0.6, 0.6))
    scale, rows = 10 ** rng.uniform(0, 2), []
    for identifier, entity in sorted(snapshot.entities(snapshot.card(number).id for number in numbers).items()):
        profile = profiles.get(snapshot.number_of(identifier))
        aliases = sorted({name.name for name in entity.names} - {profile.label})
        row: dict[str, Any] = {"id": identifier, "label": profile.label, "aliases": aliases}
        if profile.is_person and rng.random() < min(0.7, profile.fame / 6):
            aliases.append(profile.label.split()[-1])
        if has_description:
            words = (entity.description or "").split()
            row["description"] = " ".join(
                rng.choice([words, words, words[:3], words[-1:] if profile.is_person else words[:1]])
            )
        if has_popularity:
            row["popularity"] = round(scale * math.exp(0.6 * profile.fame + rng.gauss(0, 0.6)))
        if has_types and profile.is_person:
            row["types"] = ["person"]
        rows.append(row)
    labels = {m.entity for document in documents for m in document.mentions or [] if isinstance(m.entity, str)}
    for identifier in sorted(label for label in labels if label.startswith(_OWN)):
        other = rng.choice(rows or [{}])  # a description that says nothing useful
        kept: dict[str, Any] = {column: other[column] for column in ("description", "popularity") if column in other}
        name = identifier.removeprefix(_OWN)
        names: list[dict[str, Any]] = [
            {"label": name},
            {"label": f"{name} {rng.choice(LEGAL_FORMS)}"},
            {"label": other.get("label", name)[::-1].lower(), "aliases": [name]},  # as unlike as a code and its product
        ]
        rows.append({"id": identifier, **rng.choices(names, [5, 3, 2])[0], **kept})
    rows += _distractors(documents, rows, scale * has_popularity, rng)
    table = folder.with_suffix(".jsonl")
    table.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return built([table], folder)


def _distractors(
    documents: Sequence[Document], rows: list[dict[str, Any]], scale: float, rng: random.Random
) -> list[dict[str, Any]]:
    """What Wikidata has and its sample lacks. `scale` is the popularity of an obscure entity, or 0 if none is given."""
    known, added = {row["id"]: row for row in rows}, dict[str, list[dict[str, Any]]]()

    def stranger(popularity: float) -> dict[str, Any]:
        return {"popularity": round(popularity), "description": rng.choice(rows).get("description", "")}

    for document in documents:
        text, listed = document.text, [m for m in document.mentions or [] if m.entity in known]
        for mention in listed:
            row, name = known[mention.entity], text[mention.start : mention.end].partition(", ")[0]
            kind, famous = row.get("description", "").partition(" ")[0], row.get("popularity", 0) * rng.uniform(3, 60)
            if _is_qualified(text, mention.start + len(name), row):  # a better-known Paris than that in Texas
                added[name] = [{"popularity": round(famous), "description": kind}]
            elif scale and name not in added:
                obscure = rng.choice([1, 1, 2, 5, 40]) * (rng.random() < 0.07)
                added[name] = [stranger(scale * rng.random() ** 2) for _ in range(obscure)]
                added[name] += [stranger(famous)] * (rng.random() < 0.015)
        for one, other in pairwise(listed):
            if other.start == one.end + 1 and rng.random() < 0.4:
                added[f"{text[one.start : one.end]}–{text[other.start : other.end]} relations"] = [stranger(scale)]
    named = [row | {"label": label} for label, own in added.items() for row in own if label.isprintable()]
    return [row | {"id": f"distractor:{at}"} for at, row in enumerate(named)]


def _is_qualified(text: str, end: int, row: dict[str, Any]) -> bool:
    found = _QUALIFIER.match(text, end)
    return bool(found and found[1] in f"{row['label']} {row.get('description', '')}")
