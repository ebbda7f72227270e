"""Make the weights of `match` from DATA's Wikidata sample and vocabularies. No labelled text or list is read.

A KB is asked for aliases that were taken out of it, for its names as people mangle them, and for names that it lacks.
"""

import random
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import click
import msgspec
import numpy as np
import torch

from entitylink.evidence import likeness
from entitylink.evidence.matches import NONE
from kbindex import KnowledgeBase
from kbindex.core.commandline import PATH
from kbindex.core.publish import scratch_folder
from kbindex.core.text import read_lines
from kbindex.names import loose_words
from training.ranker.cases import Choices, joined
from training.ranker.stages import averaged, fitted
from training.ranker.texts import LEGAL_FORMS

type Row = dict[str, Any]

_VOCABULARIES = {
    **{name: [f"{name}/entities.jsonl.gz"] for name in ("diseases", "phenotypes", "places")},
    "occupations": ["occupations/entities-en.jsonl.gz", "occupations/entities-de.jsonl.gz"],
}
_SIZES = (*[200] * 8, *[2000] * 3, 10_000, 100_000)
_MOST_ASKED, _ABSENT, _ALIASES_HELD_BACK = 7000, 0.15, 0.6


def _slip(name: str, rng: random.Random) -> str:
    at, letter = rng.randrange(len(name)), rng.choice(ascii_lowercase)
    head, tail = name[:at], name[at:]
    slips = [tail[1:], tail[1:2] + tail[0] + tail[2:], tail[0] + tail, letter + tail[1:], letter + tail]
    return name if any(map(str.isdigit, tail[:2])) else head + rng.choice(slips)


def mangled(name: str, rng: random.Random) -> str:
    *head, last = words = name.split()
    if last in LEGAL_FORMS and head:
        return f"{mangled(' '.join(head), rng)} {rng.choice(['', last, rng.choice(LEGAL_FORMS)])}"
    at = rng.randrange(len(words))
    changed = [
        name,
        name,
        _slip(name, rng) if len(name) > 4 else name,
        _slip(name, rng) if len(name) > 4 else name,
        _slip(_slip(name, rng), rng) if len(name) > 10 else name,
        f"{last}, {' '.join(head)}" if head else name,
        f"{_slip(last, rng)}, {' '.join(head)}" if head and len(last) > 3 else name,
        " ".join([f"{words[0][0]}.", *words[1:]]) if head and name.istitle() else name + "s",
        " ".join(words[:at] + words[at + 1 :]) if len(words) > 3 else name,
        " ".join([*words[:at], words[at][:4] + ".", *words[at + 1 :]]) if len(words) > 2 else name,
        " ".join(
            word[: -rng.randint(1, 2)] + rng.choice(["", "a", "em", "es"]) if word[5:].isalpha() else word
            for word in words
        ),
    ]
    return rng.choice(changed)


def _stems(name: str) -> set[str]:
    return {word[:5] for word in loose_words(name)}


def _cases(rows: list[Row], size: int, folder: Path, rng: random.Random) -> Choices:
    """Some KBs are of entities that are near in order of name, and so alike."""
    start = rng.randrange(max(1, len(rows) - 3 * size))
    pool = rows[start : start + 3 * size] if rng.random() < 0.4 else rows
    is_of_firms, has_popularity = size < 5000 and rng.random() < 0.3, rng.random() < 0.5
    kept: list[Row] = []
    asked: list[tuple[str, str]] = []
    for row in rng.sample(pool, min(size, len(pool))):
        label = f"{row['label']} {rng.choice(LEGAL_FORMS)}" if is_of_firms else row["label"]
        aliases = [alias for alias in row.get("aliases") or [] if alias.strip()]
        held_back = [aliases.pop(rng.randrange(len(aliases)))] if aliases and rng.random() < _ALIASES_HELD_BACK else []
        if held_back and rng.random() < 0.5:  # or its twins in another order or number would make it too easy
            aliases = [alias for alias in aliases if not _stems(held_back[0]) <= _stems(alias)]
        if len(words := row["label"].split()) > 1 and size < 5000 and rng.random() < 0.3:
            # A short alias does not make every name that holds it the entity's.
            aliases += words[:1] * (rng.random() < 0.5)
            other = rng.choice(pool)["label"].split()[-1]
            asked += [(label.replace(" ".join(words[1:]), other), "")] * (not _stems(other) & _stems(label))
        times = 1 + int(np.log10(1 + row.get("popularity", 0)) * rng.random() * has_popularity)
        asked += [(name, row["id"]) for name in held_back]
        asked += [(mangled(rng.choice([label, label, *aliases[:2]]), rng), row["id"]) for _ in range(times)]
        if rng.random() > _ABSENT:
            popularity = row.get("popularity", 0) * has_popularity
            kept.append({"id": row["id"], "label": label, "aliases": aliases, "popularity": popularity})
    (folder / "kb.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(kept))
    kb = KnowledgeBase.build(folder / "kb.jsonl", folder / "kb", replace=True).snapshot
    names, golds = zip(*rng.sample(asked, min(len(asked), _MOST_ASKED)), strict=True)
    owners, starts, entities, features = likeness.weigh(kb, names, np.full(len(names), likeness.MOST_BEARERS))
    wanted = np.array([NONE if number is None else number for number in map(kb.number_of, golds)])
    sizes, hits = np.bincount(owners), np.flatnonzero(entities == wanted[owners])
    places = sizes - 1  # none, if no candidate is right
    places[owners[hits]] = hits - starts[owners[hits]]
    return Choices(
        features, sizes, places, np.full(len(sizes), len(sizes) ** -0.25, np.float32), np.zeros(len(sizes), bool)
    )


def _sources(data: Path, work: Path, without: tuple[str, ...]) -> Iterator[list[Row]]:
    sample = KnowledgeBase.build(data / "wikidata/sample.json.gz", work / "sample")
    yield sample.sql("""
        SELECT id, label, list(name ORDER BY name) FILTER (name != label) AS aliases, 2 * count(*) AS popularity
        FROM entities JOIN names ON number = entity WHERE kind = 'entity' AND label IS NOT NULL GROUP BY ALL
    """).to_pylist()
    for path in (path for name, paths in _VOCABULARIES.items() if name not in without for path in paths):
        yield list(map(msgspec.json.decode, read_lines(data / "own" / path)))


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data", type=PATH)
@click.option("--work", type=PATH, required=True, help="The folder for KBs.")
@click.option(
    "--without", type=click.Choice(list(_VOCABULARIES)), multiple=True, help="A vocabulary to leave out; repeatable."
)
@click.option("--output", type=PATH, default=likeness.WEIGHTS_FILE)
@click.option("--seed", type=click.IntRange(0), default=0)
def main(data: Path, work: Path, without: tuple[str, ...], output: Path, seed: int) -> None:
    rng, parts = random.Random(seed), []
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    work.mkdir(parents=True, exist_ok=True)
    for rows in _sources(data, work, without):
        rows.sort(key=lambda row: (row["label"], row["id"]))
        for size in _SIZES:
            with scratch_folder(work) as folder:
                parts.append(_cases(rows, size, folder, rng))
    averaged([fitted(joined(parts), (32, 16), 6) for _ in range(2)]).write(output)


if __name__ == "__main__":
    main()
