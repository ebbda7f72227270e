"""Ordering any number of namesakes by how many given properties they agree with."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial

import numpy as np

from kbindex.catalogue.catalogue import Catalogue
from kbindex.catalogue.codes import value_key
from kbindex.core.arrays import Array, Flags
from kbindex.query.matching import Matcher, bearers_among
from kbindex.query.suggesting import Finder
from kbindex.results import Hit, Test
from kbindex.storage.index import accented_or_not

type Properties = Mapping[str, Collection[str]]  # each one's acceptable values, by `value_key`


def by_agreement(
    matcher: Matcher, catalogue: Catalogue, find: Finder, required: Test | None, wanted: Properties, least: int = 0
) -> Iterator[Hit]:
    """Those that agree with the most come first, and those that agree with fewer than `least` never."""
    tests = tests_of(matcher, catalogue, wanted)

    @cache
    def agreements(packed: bytes) -> Array:
        numbers = np.frombuffer(packed, np.int64)
        return np.where(required(numbers) if required else True, sum(test(numbers) for test in tests), -1)

    def agree_with(count: int, numbers: Array) -> Flags:
        return np.broadcast_to(agreements(np.asarray(numbers, np.int64).tobytes()) == count, len(numbers))

    for count in range(len(tests), least - 1, -1):
        yield from find(partial(agree_with, count))


def tests_of(matcher: Matcher, catalogue: Catalogue, wanted: Properties) -> list[Test]:
    return [_test(matcher, catalogue, name, values) for name, values in wanted.items()]


def _test(matcher: Matcher, catalogue: Catalogue, name: str, values: Collection[str]) -> Test:
    if name == "description":
        return lambda numbers: np.array(
            [value_key(matcher.card(n).description) in values for n in numbers.tolist()], bool
        )
    holds = catalogue.holding(name, values)
    if not re.fullmatch(r"P\d{1,9}", name):
        return holds
    # An item is given by its id or by its name.
    items = [value.upper() for value in values]
    keys = [key for value in values for key in (*accented_or_not(value), f"{value}.")]
    items += [matcher.card(hit.number).id for key in keys for hit in bearers_among(matcher.hits(key))]
    if name == "P31":
        items += [own for layer in catalogue.layers for own in layer.summary.own_types if value_key(own) in values]
    states = catalogue.of_classes(items, below_too=False) if name == "P31" else catalogue.stating(int(name[1:]), items)
    return lambda numbers: holds(numbers) | states(numbers)
