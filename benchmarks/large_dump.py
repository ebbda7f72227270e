"""Write a .gz dump of many made-up items with as many links as real ones, for timing what follows the reading.

Names are made of SAMPLE's words, and descriptions and classes are SAMPLE's. Ids start after Q300000000.
"""

import json
import random
from itertools import islice
from pathlib import Path

import click
import numpy as np
from isal import igzip

from kbindex.core.files import open_bytes

FIRST = 300_000_001
BATCH = 20_000
PROPERTIES = [17, 131, 106, 27, 21, 19, 361, 50, 136, 495, 735, 734, 69, 108, 171, 407]
LINK = '"P%d":[{"mainsnak":{"datavalue":{"value":{"entity-type":"item","id":"Q%%d"}}}}]'
LITERALS = (
    ',"P214":[{"mainsnak":{"datavalue":{"value":"%d"}}}]'
    ',"P569":[{"mainsnak":{"datavalue":{"value":{"time":"+%d-01-01T00:00:00Z","precision":9}}}}]'
)
ITEM = (
    '{"type":"item","id":"Q%d","labels":{"en":{"value":"%s"}},"descriptions":{"en":{"value":%s}},'
    '"aliases":{"en":[%s]},"claims":{%s},"sitelinks":{%s}},\n'
)


def stock_of(sample):
    """The words of its labels, and each item's description and class."""
    with open_bytes(sample) as lines:
        items = [json.loads(line.rstrip(b", \n")) for line in islice(lines, 100_000) if line.startswith(b"{")]
    english = [
        {part: item[part].get("en", {}).get("value", "") for part in ("labels", "descriptions")} for item in items
    ]
    words = sorted({word for each in english for word in each["labels"].split() if word.isalpha()})
    random.Random(0).shuffle(words)
    kinds = [
        (json.dumps(each["descriptions"]), int(item["claims"]["P31"][0]["mainsnak"]["datavalue"]["value"]["id"][1:]))
        for item, each in zip(items, english, strict=True)
        if "P31" in item["claims"]
    ]
    return np.array(words, object), kinds


def batch(rng, start, size, items, links, words, kinds):
    claims = [",".join(LINK % name for name in [31, *PROPERTIES[:count]]) for count in range(len(PROPERTIES) + 1)]
    # Words and targets follow a power law, so that some names have very many bearers and some items most links.
    names = words[(len(words) * rng.random((size, 5)) ** 3).astype(int)].tolist()
    lengths = rng.choice([1, 2, 3, 4, 5], size, p=[0.15, 0.45, 0.2, 0.1, 0.1]).tolist()
    targets = (FIRST - 1 + items ** rng.random((size, len(PROPERTIES)))).astype(int).tolist()
    counts = rng.binomial(len(PROPERTIES), (links - 1) / len(PROPERTIES), size).tolist()
    for at, (kind, chance) in enumerate(zip(rng.integers(len(kinds), size=size), rng.random(size), strict=True)):
        number, own, (description, of_class) = start + at, names[at], kinds[kind]
        name, stated = " ".join(own[: lengths[at]]), claims[counts[at]] % (of_class, *targets[at][: counts[at]])
        alias = f'{{"value":"{own[4]} {own[0]}"}}' if chance < 0.3 else ""
        page = f'"enwiki":{{"title":"{name} ({number})"}}' if 0.25 < chance < 0.35 else ""
        stated += LITERALS % (number, 1700 + number % 300) if of_class == 5 and chance > 0.5 else ""
        yield ITEM % (number, name, description, alias, stated, page)


@click.command(help=__doc__)
@click.argument("sample", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--items", default=3_000_000)
@click.option("--links", type=click.IntRange(1, len(PROPERTIES)), default=12, help="The mean for an item.")
def main(sample, output, items, links):
    rng, stock = np.random.default_rng(0), stock_of(sample)
    with output.open("wb") as file:
        for done in range(0, items, BATCH):
            lines = "".join(batch(rng, FIRST + done, min(BATCH, items - done), items, links, *stock))
            file.write(igzip.compress(lines.encode(), 1, mtime=0))


if __name__ == "__main__":
    main()
