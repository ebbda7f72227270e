"""What the layers' catalogues say together: of an entity, of its links, and of which entities pass a test."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kbindex.catalogue.codes import link_code
from kbindex.catalogue.layer import DIFFERENT_FROM, NEWCOMER, Layer
from kbindex.catalogue.opening import open_layer
from kbindex.core.arrays import Array, Flags, Ints, expanded, is_among, looked_up
from kbindex.results import Test
from kbindex.storage.generations import Generation

if TYPE_CHECKING:
    from kbindex.storage.database import Connection

_HIERARCHIES_KEPT = 32


class Catalogue:
    def __init__(self, generation: Generation, connection: "Connection | None" = None) -> None:
        self.layers = [open_layer(generation, name, connection) for name in generation.manifest.layers][::-1]
        self.newest, self._subclasses = self.layers[0], dict[tuple[str, ...], Array]()
        counts = sum(layer.fame_counts[:NEWCOMER] for layer in self.layers)
        self.at_least_as_famous: Ints = np.cumsum(np.flip(counts))[::-1]

    def layer(self, number: int) -> Layer:
        return self.newest if number >= self.newest.first else self.layers[1]

    def is_shadowed(self, numbers: Array) -> Flags:
        """Whether an update has replaced each entity."""
        return is_among(numbers, self.newest.shadowed)

    def current(self, parts: list[list[Array]]) -> Ints:
        """The layers' columns as one, without the entities that an update replaced. Theirs is the second column."""
        columns = np.hstack([np.array(part, np.int64) for part in parts])
        return columns[:, ~self.is_shadowed(columns[1])]

    def fames(self, numbers: Ints) -> NDArray[np.uint8]:
        return self._by_layer(lambda layer, rows: layer.fames[rows], np.uint8, numbers)

    def links(self, number: int) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
        """The codes of the entities that this one links to, and how many links each of them gets in all."""
        layer = self.layer(number)
        span = layer.links.span(number - layer.first)
        pairs = zip(layer.links.values[span].tolist(), layer.properties[span].tolist(), strict=True)
        codes = np.array(sorted({code for code, name in pairs if name != DIFFERENT_FROM}), np.uint64)
        return codes, self._inlinks(codes)

    def links_to(self, identifier: str) -> int:
        return int(self._inlinks(np.array([link_code(identifier)], np.uint64))[0])

    def _inlinks(self, codes: NDArray[np.uint64]) -> NDArray[np.uint32]:
        counts = [looked_up(codes, layer.targets, layer.inlinks) for layer in self.layers]
        return sum(counts[1:], counts[0]).view(np.uint32)

    def holders(self, name: str, values: Iterable[str]) -> Ints:
        """In order, the entities with any of a fact's values, and a few that only share a value's code."""
        found = [layer.holders(name, value) for value in values for layer in self.layers]
        numbers = np.sort(np.concatenate([np.empty(0, np.int64), *found]))
        return numbers[~self.is_shadowed(numbers)]

    def has_class(self, name: str) -> bool:
        return any(is_among(_codes([name]), layer.used_classes)[0] for layer in self.layers)

    def subclasses(self, classes: tuple[str, ...]) -> Array:
        """The sorted codes of the classes and of all below them."""
        if (found := self._subclasses.get(classes)) is None:
            found = fresh = _codes(classes)
            while len(fresh):
                below = np.unique(np.concatenate([self._children(layer, fresh) for layer in self.layers]))
                fresh = below[~is_among(below, found)]
                found = np.sort(np.concatenate([found, fresh]))
            kept = list(self._subclasses.items())[-_HIERARCHIES_KEPT:]
            self._subclasses = dict([*kept, (classes, found)])
        return found

    def of_classes(self, classes: Collection[str], below_too: bool = True) -> Test:
        codes = self.subclasses(tuple(classes)) if below_too else _codes(classes)

        def passes(layer: Layer, rows: Ints) -> Flags:
            owners, places = layer.classes.places(rows)
            return np.bincount(owners[is_among(layer.classes.values[places], codes)], minlength=len(rows)) > 0

        return partial(self._by_layer, passes, bool)

    def has_classes(self, numbers: Ints) -> Flags:
        return self._by_layer(
            lambda layer, rows: np.bincount(layer.classes.places(rows)[0], minlength=len(rows)) > 0, bool, numbers
        )

    def stating(self, name: int, targets: Collection[str]) -> Test:
        """A test of whether a property, given by its number, leads to any of some items."""
        codes = _codes(targets)

        def passes(layer: Layer, rows: Ints) -> Flags:
            owners, places = layer.links.places(rows)
            (stated,) = np.nonzero(layer.properties[places] == name)
            agreeing = stated[is_among(layer.links.values[places[stated]], codes)]
            return np.bincount(owners[agreeing], minlength=len(rows)) > 0

        return partial(self._by_layer, passes, bool)

    def holding(self, name: str, values: Collection[str]) -> Test:
        """A test of whether `holders` has each entity."""

        def passes(layer: Layer, rows: Ints) -> Flags:
            found = [is_among(rows + layer.first, layer.holders(name, value)) for value in values]
            return np.asarray(np.any(found, 0))

        return partial(self._by_layer, passes, bool)

    def _children(self, layer: Layer, codes: Array) -> Array:
        starts = layer.parents.searchsorted(codes)
        _, places = expanded(starts, layer.parents.searchsorted(codes, "right") - starts)
        return np.asarray(layer.children[places[~self.is_shadowed(layer.child_numbers[places])]])

    def _by_layer(self, answer: Callable[[Layer, Ints], Array], dtype: Any, given: Any) -> Array:
        numbers = np.asarray(given, np.int64)
        answers = np.zeros(len(numbers), dtype)
        for layer in self.layers:
            inside = (numbers >= layer.first) & (numbers < layer.end)
            answers[inside] = answer(layer, numbers[inside] - layer.first)
        return answers


def _codes(identifiers: Iterable[str]) -> NDArray[np.uint64]:
    return np.array(sorted(set(map(link_code, identifiers))), np.uint64)
