"""The names that start with a prefix: their most popular bearers, and how many they have."""

from bisect import bisect_left
from collections.abc import Callable, Collection

import numpy as np

from kbindex.catalogue.catalogue import Catalogue
from kbindex.catalogue.layer import NAMES_IN_BLOCK, ROLE_SHIFT, Layer
from kbindex.core.arrays import Array, Flags, Ints, expanded
from kbindex.results import MARKER, Test

_MOST_BLOCKS_AT_ONCE = 2048


class Prefixed:
    def __init__(
        self, catalogue: Catalogue, key_of: Callable[[str], str], prefix: str, languages: Collection[str]
    ) -> None:
        self._catalogue, key = catalogue, key_of(prefix)
        self._languages = [0, *map(catalogue.newest.languages.index, languages)] if languages else []

        def place(layer: Layer, bound: str) -> int:
            return bisect_left(layer.names, bound, 0, len(layer.name_entities) if key else 0, key=key_of)

        self._ranges = [(layer, place(layer, key), place(layer, key + chr(0x10FFFF))) for layer in catalogue.layers]

    def best(self, limit: int, test: Test | None) -> list[int]:
        """The bearers that pass, best first. A `limit` of 0 gives all."""
        found = [self._best(*each, limit, test) for each in self._ranges]
        numbers, standings = (np.concatenate(columns) for columns in zip(*found, strict=True))
        best: list[int] = numbers[np.argsort(~standings, stable=True)][: limit or None].tolist()
        return best

    def counts(self) -> tuple[int, int]:
        """The bearers and the markers."""
        bearers = markers = 0
        for layer, start, end in self._ranges:
            if self._languages:
                places = start + np.flatnonzero(self._is_in_language(layer, slice(start, end)))
                numbers, firsts = np.unique(layer.name_entities[places], return_index=True)
                roles = layer.name_tags[places[firsts[~self._catalogue.is_shadowed(numbers)]]] >> ROLE_SHIFT
            else:
                counts = layer.earlier_names[start:end] <= start  # the first of its entity's names in the range
                if layer is not self._catalogue.newest:
                    gone = self._catalogue.newest.shadowed_names
                    counts[gone[gone.searchsorted(start) : gone.searchsorted(end)] - start] = False
                roles = layer.name_tags[start:end] >> ROLE_SHIFT | ~counts * np.uint8(8)
            bearers += int(np.count_nonzero(roles < MARKER))
            markers += int(np.count_nonzero(roles == MARKER))
        return bearers, markers

    def _best(self, layer: Layer, start: int, end: int, limit: int, test: Test | None) -> tuple[Array, Array]:
        """Blocks of names are read by their best bearer, until none that is left could change the answer."""
        first = start // NAMES_IN_BLOCK
        blocks = first + np.argsort(~layer.best_standings[first : -(-end // NAMES_IN_BLOCK)], stable=True)
        kept, step = [np.empty(0, np.int64)], limit + 2
        while len(blocks):
            starts, blocks = blocks[:step] * NAMES_IN_BLOCK, blocks[step:]
            starts, ends = starts.clip(start, end), (starts + NAMES_IN_BLOCK).clip(start, end)
            places, step = expanded(starts, ends - starts)[1], min(2 * step, _MOST_BLOCKS_AT_ONCE)
            numbers = layer.name_entities[places]
            passes = (layer.name_tags[places] >> ROLE_SHIFT == 0) & ~self._catalogue.is_shadowed(numbers)
            passes &= (self._is_in_language(layer, places) if self._languages else True) & (
                test(numbers) if test else True
            )
            kept.append(places[passes])
            if limit and len(blocks):
                kept = [_in_order(layer, np.concatenate(kept))[:limit]]
                rival = layer.best_standings[blocks[0]], -blocks[0] * NAMES_IN_BLOCK
                if len(kept[0]) == limit and (_standings(layer, kept[0][-1]), -kept[0][-1]) > rival:
                    break
        places = _in_order(layer, np.concatenate(kept))
        return layer.name_entities[places], _standings(layer, places)

    def _is_in_language(self, layer: Layer, places: Ints | slice) -> Flags:
        return np.isin(layer.name_languages[places], self._languages)


def _standings(layer: Layer, places: Ints) -> Array:
    return np.asarray(layer.standings[layer.name_entities[places] - layer.first])


def _in_order(layer: Layer, places: Ints) -> Ints:
    """One name for each entity: the best first, and equals by the alphabet."""
    places = places[np.lexsort((places, ~_standings(layer, places)))]
    return places[np.sort(np.unique(layer.name_entities[places], return_index=True)[1])]
