"""Snapshot: all that the other packages need of a KB, from one generation that never changes under them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kbindex.catalogue import codes
from kbindex.identifiers import as_title, plain_id
from kbindex.options import BuildOptions
from kbindex.query.matching import Matcher, bearers_among
from kbindex.results import Candidate, Card, Hit, Lookup, Test
from kbindex.storage.generations import Generation
from kbindex.storage.index import ID_PREFIX, key_hash

if TYPE_CHECKING:
    import numpy as np
    from duckdb import DuckDBPyConnection
    from numpy.typing import NDArray

    from kbindex.catalogue.catalogue import Catalogue
    from kbindex.entity import Entity
    from kbindex.likeness.index import Likeness
    from kbindex.query.agreeing import Properties
    from kbindex.query.queries import Queries
    from kbindex.relations.forms import Bearers, Form, Forms
    from kbindex.relations.index import Relations


class Snapshot:
    """Entities go by number here. A number means nothing in another snapshot; an id or a code holds in all."""

    def __init__(self, generation: Generation) -> None:
        manifest = generation.manifest
        self.generation, self.matcher = generation, Matcher(generation)  # for this package alone
        self.path: Path = generation.root
        self.id: str = manifest.id
        self.number: int = manifest.generation
        self.edition: int = manifest.edition
        self.options: BuildOptions = manifest.options
        self.sources: frozenset[str] = frozenset(source.name for source in manifest.sources)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker opens the same generation, which stays on disk while the sender holds it."""
        return _opened, (self.path, self.id, self.number)

    # Names

    def lookup(self, name: str, exact: bool = False) -> Lookup:
        """The status, and the best candidate."""
        return self.matcher.filtered(name, 1, exact=True) if exact else self.matcher.lookup(name, 1)

    def hits(self, name: str, most: int) -> list[Hit]:
        """The bearers of a name, best first, and then its markers: `most` in all."""
        return list(islice(self.matcher.hits(self.matcher.key(name)), most))

    def bearers(self, names: Sequence[str], most: Sequence[int]) -> tuple["Bearers", "NDArray[np.bool_]"]:
        """Each name's most popular bearers, and whether it has a marker."""
        return self._relations.bearers(names, most)

    def namesakes(self, name: str, classes: Collection[str], wanted: "Properties", least: int = 0) -> Iterator[Hit]:
        """A name's bearers, or else its suggestions. Those that agree with the most properties come first."""
        from kbindex.query.agreeing import by_agreement
        from kbindex.query.suggesting import suggestions

        key, test = self.matcher.key(name), self.catalogue.of_classes(classes) if classes else None

        def bearers(test: Test | None) -> Iterator[Hit]:
            return bearers_among(self.matcher.hits(key, test=test))

        find = bearers if next(bearers(test), None) else suggestions(self.matcher, name, (), test)
        return by_agreement(self.matcher, self.catalogue, find, test, wanted, least)

    def forms(self, words: list[str], most: int) -> list["Form"]:
        """The names that have these loose words as their whole, a part or an abbreviation: `most` of each kind."""
        return self._relations.forms_of_name(words, most)

    def many_forms(self, forms: Sequence[str], most: "NDArray[np.int64]") -> "Forms":
        """`forms` for many runs of words, each joined without spaces. `most` has a row for each, by `Match`."""
        return self._relations.forms(forms, most)

    @cached_property
    def likeness(self) -> "Likeness":
        """The index of names by their spelling."""
        from kbindex.likeness.index import Likeness

        return Likeness(self.generation, self.catalogue, self.catalogue.layers)

    @cached_property
    def likeness_for_linking(self) -> "Likeness | None":
        from kbindex.likeness.index import Likeness, layers_for_linking

        layers = layers_for_linking(self.generation, self.catalogue)
        if layers == self.catalogue.layers:
            return self.likeness
        return Likeness(self.generation, self.catalogue, layers) if layers else None

    def probe(self, form: str, own: bool = False) -> tuple[bool, bool]:
        """Whether joined loose words may be some name's whole, and whether they may be its first words.

        With `own`, most names that are not the user's are passed over.
        """
        return self._relations.probe(form, own)

    # Entities

    def number_of(self, identifier: str) -> int | None:
        """Through any merges. None if the KB lacks it."""
        return self.matcher.number_of(identifier)

    def card(self, number: int) -> Card:
        return self.matcher.card(number)

    def candidate(self, number: int, matched_by: str) -> Candidate:
        return self.matcher.candidate(number, matched_by)

    def description(self, number: int) -> str:
        """The entity's description, or else its types, or else its label."""
        return self.matcher.description(number)

    def cache_key(self, number: int) -> bytes:
        """The same in every generation that shares the entity's layer, and in no other."""
        return self.catalogue.layer(number).stamp.encode() + number.to_bytes(4)

    def fames(self, numbers: "NDArray[np.int64]") -> "NDArray[np.uint8]":
        """From popularity and links, in steps of FAME_STEP, or NEWCOMER."""
        return self.catalogue.fames(numbers)

    @property
    def at_least_as_famous(self) -> "NDArray[np.int64]":
        """For each fame, how many entities reach it."""
        return self.catalogue.at_least_as_famous

    @property
    def person_words(self) -> frozenset[str]:
        return self._relations.person_words

    # Links

    def links(self, number: int) -> tuple["NDArray[np.uint64]", "NDArray[np.uint32]"]:
        """The codes of the entities that this one links to, and how many links each of them gets in all."""
        return self.catalogue.links(number)

    def inlinks(self, number: int) -> int:
        """The links to the entity's id, or else to the item that it is the same as."""
        card = self.card(number)
        return self.catalogue.links_to(card.id) or (self.catalogue.links_to(card.same_as) if card.same_as else 0)

    def target(self, code: int) -> int | None:
        """The entity that a `link_code` or a workspace's `id_code` stands for, through any merges."""
        return self.number_of(f"Q{code}") if code < codes.ITEM_CODES else self.matcher.target(code)

    @staticmethod
    def link_code(identifier: str) -> int:
        return codes.link_code(identifier)

    @staticmethod
    def key_code(key: str) -> int:
        return key_hash(key)

    # Facts

    def entity(self, number: int, with_names: bool = True) -> "Entity":
        from kbindex.entity import Entity

        return Entity.from_record(self.catalogue.layer(number).record(number, with_names))

    def entities(self, identifiers: Iterable[str], with_names: bool = True) -> dict[str, "Entity"]:
        numbers = {name: self.number_of(name) for name in identifiers}
        return {name: self.entity(number, with_names) for name, number in numbers.items() if number is not None}

    def agreements(self, numbers: "NDArray[np.int64]", wanted: "Properties") -> "NDArray[np.int64]":
        """With how many properties each entity agrees. Rarely one is counted that it does not."""
        from kbindex.query.agreeing import tests_of

        return sum((test(numbers) for test in tests_of(self.matcher, self.catalogue, wanted)), 0 * numbers)

    def are_of(self, numbers: "NDArray[np.int64]", classes: Collection[str]) -> "NDArray[np.bool_]":
        """Whether each entity is of any of some classes, or of one below them."""
        passes: NDArray[np.bool_] = self.catalogue.of_classes(classes)(numbers)
        return passes

    def has_classes(self, numbers: "NDArray[np.int64]") -> "NDArray[np.bool_]":
        return self.catalogue.has_classes(numbers)

    def holders(self, name: str, values: Collection[str]) -> list[int]:
        """The entities with any of a property's values, in any case and spacing, and rarely one without."""
        holders: list[int] = self.catalogue.holders(name, values).tolist()
        return holders

    def resolve(self, labels: Iterable[str]) -> dict[str, str]:
        """Those of some ids, URIs and Wikipedia titles that stand for an entity, each with that entity's id."""
        found = {}
        for label in set(labels):
            if (number := self.number_of(plain_id(label))) is not None:
                found[label] = self.card(number).id
                continue
            titled = (self.entity(each, with_names=False) for each in self.holders(codes.TITLE, [as_title(label)]))
            if identifier := min((each.id for each in titled if each.wikipedia == as_title(label)), default=None):
                found[label] = identifier
        return found

    def own_types(self) -> list[str]:
        """The types that the user's tables use."""
        return sorted({name for layer in self.catalogue.layers for name in layer.summary.own_types})

    @cached_property
    def properties(self) -> frozenset[str]:
        """Those that some entity has a statement or a fact for."""
        return frozenset(name for layer in self.catalogue.layers for name in layer.summary.properties)

    def has_class(self, name: str) -> bool:
        return self.matcher.row_of(name) is not None or self.catalogue.has_class(name)

    # What scans the tables

    def select(self, query: str) -> list[tuple[Any, ...]]:
        """The rows of a query of the views `entities`, `names` and `statements`."""
        with self.queries.cursor() as cursor:
            return cursor.execute(query).fetchall()

    @contextmanager
    def workspace(self, folder: Path) -> Iterator["DuckDBPyConnection"]:
        """A connection for long work that spills into `folder`. It has the views, `id_code` and `key_code`."""
        from kbindex.storage.database import code_sql, connect, create_views, key_hash_sql

        with connect(folder) as connection:
            create_views(connection, self.generation)
            connection.execute(f"CREATE MACRO id_code(id) AS {code_sql('id', ID_PREFIX)}")
            connection.execute(f"CREATE MACRO key_code(key) AS {key_hash_sql('key')}")
            yield connection

    @cached_property
    def queries(self) -> "Queries":
        """For this package alone."""
        from kbindex.query.queries import Queries

        return Queries(self.generation)

    @cached_property
    def catalogue(self) -> "Catalogue":
        """For this package alone."""
        from kbindex.catalogue.catalogue import Catalogue

        return Catalogue(self.generation)

    @cached_property
    def _relations(self) -> "Relations":
        from kbindex.relations.index import Relations

        return Relations(self.generation, self.catalogue, self.matcher.key)


@lru_cache(maxsize=1)
def _opened(root: Path, _kb_id: str, number: int) -> Snapshot:
    return Snapshot(Generation.numbered(root, number))
