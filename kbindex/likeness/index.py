"""The bearers of the KB's names that are most like some given ones."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kbindex.catalogue.catalogue import Catalogue
from kbindex.catalogue.layer import Layer
from kbindex.core.arrays import Array, ArrayFolder, Ints, Lists, expanded
from kbindex.likeness.grams import GRAMS, LONGEST_NAME, letters_of
from kbindex.records import WIKIDATA
from kbindex.storage.derived import SPELLINGS, derived_folder
from kbindex.storage.generations import Generation

if TYPE_CHECKING:
    from kbindex.storage.database import Connection


class Alike(NamedTuple):
    """Columns with a row for each bearer of each spelling. `pairs` are places in the table of measures."""

    asked: Ints
    entities: Ints
    is_alias: Ints
    pairs: Ints


def layers_for_linking(generation: Generation, catalogue: Catalogue) -> list[Layer]:
    """Those with the user's entities or with names in other languages. English Wikidata's aliases have the variants."""
    manifest = generation.manifest
    if not manifest.has_dump or manifest.options.languages != ("en",):
        return catalogue.layers
    return [catalogue.newest] if any(source.name != WIKIDATA for source in manifest.sources) else []


def spellings_folder(generation: Generation, layer: Layer, connection: "Connection | None" = None) -> Path:
    def write(connection: "Connection", folder: Path) -> None:
        from kbindex.likeness.writer import write_spellings

        write_spellings(generation, layer, connection, folder)

    return derived_folder(generation, layer.name, SPELLINGS, write, connection)


class _Layer:
    def __init__(self, folder: Path) -> None:
        arrays = ArrayFolder(folder).all()
        self.spellings = Lists(arrays["letters_ends"], arrays["letters"])
        self.bearers, self.is_alias = Lists(arrays["bearers_ends"], arrays["bearers"]), arrays["is_alias"]
        self.counts, self.postings = np.zeros(GRAMS, np.int64), arrays["postings"]
        self.counts[arrays["grams"]] = arrays["gram_counts"]
        self.starts = np.concatenate([[0], np.cumsum(self.counts)])


class Likeness:
    def __init__(self, generation: Generation, catalogue: Catalogue, layers: Sequence[Layer]) -> None:
        self._catalogue = catalogue
        self._layers = [_Layer(spellings_folder(generation, layer)) for layer in layers]
        self.size = sum(len(layer.spellings.ends) for layer in self._layers)
        counts = sum(layer.counts for layer in self._layers)
        self._rarity = ((1 + np.log((1 + self.size) / (1 + np.maximum(counts, 1)))) ** 2).astype(np.float32)

    @cached_property
    def most_bearers(self) -> int:
        return max(int(np.diff(layer.bearers.ends, prepend=0).max(initial=0)) for layer in self._layers)

    def alike(self, names: Sequence[Sequence[str]], most: int, most_bearers: Ints) -> tuple[Alike, Array]:
        """For names as loose words, the best-known bearers of their `most` likest spellings, and their MEASURES."""
        from kbindex.likeness.searching import measure, search

        ours, parts, tables = _letters(names), [], list[Array]()
        for layer in self._layers:
            found = search(*ours, *layer.spellings, layer.starts, layer.postings, self._rarity, most)
            asked, rows = np.nonzero(found >= 0)[0], found[found >= 0]
            starts = layer.bearers.ends[rows - 1] * (rows > 0)
            pairs, places = expanded(starts, np.minimum(layer.bearers.ends[rows] - starts, most_bearers[asked]))
            parts.append(
                [asked[pairs], layer.bearers.values[places], layer.is_alias[places], pairs + sum(map(len, tables))]
            )
            tables.append(measure(*ours, *layer.spellings, asked, rows, self._rarity))
        return Alike(*self._catalogue.current(parts)), np.concatenate(tables)


def _letters(names: Sequence[Sequence[str]]) -> Lists:
    lines = (" ".join(words) for words in names)
    return letters_of("".join(f"{line * (len(line) < LONGEST_NAME)}\n" for line in lines))
