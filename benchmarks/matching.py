"""`match` beside RapidFuzz and character tf-idf: accuracy on DATA's occupations and SUPPLIERS' vendors, and then speed.

The speed is of messy names against a million that are made of the words of DATA's places.
"""

import csv
import gzip
import json
import random
import tempfile
from pathlib import Path

import click
import numpy as np
from rapidfuzz import fuzz, process, utils
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.measuring import KBINDEX, run, timed
from kbindex import KnowledgeBase, Matcher
from kbindex.core.output import print_table


def lines(path):
    with gzip.open(path) as file:
        return list(map(json.loads, file))


def by_fuzz(names, spellings, scorer):
    options = {"scorer": scorer, "processor": utils.default_process, "workers": -1, "dtype": np.uint8}
    return np.concatenate(
        [process.cdist(names[at : at + 250], spellings, **options).argmax(1) for at in range(0, len(names), 250)]
    )


def by_tfidf(names, spellings):
    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), strip_accents="unicode")
    known = vectoriser.fit_transform(spellings)
    return np.asarray((vectoriser.transform(names) @ known.T).argmax(1)).ravel()


def accuracy(title, source, rows, folder):
    kb = KnowledgeBase.build(source, folder / title)
    known = kb.sql("SELECT name, id FROM names JOIN entities ON number = entity ORDER BY ALL").to_pydict()
    (names, golds), ids = map(list, zip(*rows, strict=True)), np.array(known["id"])
    matches = Matcher.open(kb).match(names)
    firsts = [[each.candidates[0].id if each.candidates else "" for each in matches]]
    firsts += [ids[by_fuzz(names, known["name"], scorer)] for scorer in (fuzz.WRatio, fuzz.token_sort_ratio)]
    firsts.append(ids[by_tfidf(names, known["name"])])
    is_known = np.array(golds) != ""
    scores = [100 * (np.array(own) == golds)[is_known].mean() for own in firsts]
    linked = [
        (each.entity == gold, each.confidence > 0.9) for each, gold in zip(matches, golds, strict=True) if each.entity
    ]
    return (
        title,
        int(is_known.sum()),
        *scores,
        sum(right for right, _ in linked),
        len(linked),
        linked.count((False, True)),
    )


def messy(name, rng):
    at = rng.randrange(len(name) - 1)
    slipped = rng.choice(
        [name[:at] + name[at + 1 :], name[:at] + name[at + 1] + name[at] + name[at + 2 :], name[:at] + "e" + name[at:]]
    )
    *head, last = slipped.split()
    return rng.choice([slipped, slipped.upper(), f"{last}, {' '.join(head)}", f"{slipped} Ltd"])


def speed(data, folder, size, count):
    rng = random.Random(0)
    words = sorted(
        {
            word
            for row in lines(data / "own/places/entities.jsonl.gz")
            for word in row["label"].split()
            if word.isalpha()
        }
    )
    rng.shuffle(words)
    labels = sorted(
        {
            " ".join(words[int(len(words) * rng.random() ** 2)] for _ in range(rng.choice([2, 2, 3])))
            for _ in range(size)
        }
    )
    golds = np.array(rng.choices(range(len(labels)), k=count))
    names = [messy(labels[gold], rng) for gold in golds]
    for name, rows in (
        ("kb", [("id", "label"), *((f"e{at}", label) for at, label in enumerate(labels))]),
        ("names", [["name"], *zip(names)]),
    ):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    building = run(KBINDEX, "build", folder / "kb.csv", "--kb", folder / "large")
    first, again = (
        run(KBINDEX, "match", folder / "names.csv", "--kb", folder / "large", "--json", watch=True) for _ in range(2)
    )
    found = np.array(
        [
            int((each["candidates"] or [{"id": "e-1"}])[0]["id"][1:])
            for each in map(json.loads, again.output.splitlines())
        ]
    )
    print(f"{count:,} names against {len(labels):,}. Build {building.seconds:.0f} s, first run {first.seconds:.0f} s.")
    rows = [("kbindex", again.seconds, 1, max(first.memory, again.memory) / 1e9, 100 * (found == golds)[:1000].mean())]
    for scorer in (fuzz.ratio, fuzz.token_sort_ratio):
        seconds, theirs = timed(by_fuzz, names[:1000], labels, scorer)
        rows.append(
            (
                scorer.__name__,
                seconds * count / 1000,
                seconds * count / 1000 / again.seconds,
                None,
                100 * (theirs == golds[:1000]).mean(),
            )
        )
    print_table(rows, ["", "seconds", "times", "peak GB", "first is right, of 1,000"])


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("suppliers", type=click.Path(exists=True, path_type=Path))
@click.option("--size", default=1_000_000, help="0 leaves the speed out.")
@click.option("--names", "count", default=100_000)
def main(data, suppliers, size, count):
    with tempfile.TemporaryDirectory() as scratch, (suppliers / "vendors.csv").open() as vendors:
        rows = [
            accuracy(
                "vendors",
                suppliers / "entities.csv",
                [(row["name"], row["gold"]) for row in csv.DictReader(vendors)],
                Path(scratch),
            )
        ]
        for lang in ("en", "de"):
            asked = [(row["name"], row["entity"]) for row in lines(data / f"own/occupations/dev-{lang}.jsonl.gz")]
            rows.append(
                accuracy(
                    f"occupations-{lang}", data / f"own/occupations/entities-{lang}.jsonl.gz", asked, Path(scratch)
                )
            )
        print_table(
            rows,
            [
                "first is right",
                "rows",
                "kbindex",
                "WRatio",
                "token_sort",
                "tf-idf",
                "right",
                "of matched",
                "wrong over 0.9",
            ],
        )
        if size:
            speed(data, Path(scratch), size, count)


if __name__ == "__main__":
    main()
