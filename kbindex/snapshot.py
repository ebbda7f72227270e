"""Snapshot: all that the other packages need of a KB, from one generation that never changes under them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kbindex.options import BuildOptions
from kbindex.query.matching import Matcher
from kbindex.results import Candidate, Card, Hit, Lookup
from kbindex.storage.generations import Generation
from kbindex.storage.index import HASH_MASK, ID_PREFIX, key_hash

if TYPE_CHECKING:
    import numpy as np
    from duckdb import DuckDBPyConnection
    from numpy.typing import NDArray

    from kbindex.entity import Entity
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
        """The bearers of a name, best first, and then its markers. `most` bounds the work."""
        return self.matcher.hits(self.matcher.key(name), most=most)

    def bearers(self, names: Sequence[str], most: Sequence[int]) -> tuple["Bearers", "NDArray[np.bool_]"]:
        """Each name's most popular bearers, and whether it has a marker."""
        return self._relations.bearers(names, most)

    def forms(self, words: list[str], most: int) -> list["Form"]:
        """The names that have these loose words as their whole, a part or an abbreviation: `most` of each kind."""
        return self._relations.forms_of_name(words, most)

    def many_forms(self, forms: Sequence[str], most: "NDArray[np.int64]") -> "Forms":
        """`forms` for many runs of words, each joined without spaces. `most` has a row for each, by `Match`."""
        return self._relations.forms(forms, most)

    def probe(self, form: str) -> tuple[bool, bool]:
        """Whether joined loose words may be some name's whole, and whether they may be its first words."""
        return self._relations.probe(form)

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
        return self._relations.stamp(number).encode() + number.to_bytes(4)

    def fames(self, numbers: "NDArray[np.int64]") -> "NDArray[np.uint8]":
        """From popularity and links, in steps of FAME_STEP, or NEWCOMER."""
        return self._relations.fames(numbers)

    @property
    def at_least_as_famous(self) -> "NDArray[np.int64]":
        """For each fame, how many entities reach it."""
        return self._relations.at_least_as_famous

    @property
    def person_words(self) -> frozenset[str]:
        return self._relations.person_words

    # Links

    def links(self, number: int) -> tuple["NDArray[np.uint64]", "NDArray[np.uint32]"]:
        """The codes of the entities that this one links to, and how many links each of them gets in all."""
        return self._relations.links(number)

    def inlinks(self, number: int) -> int:
        return self._relations.inlinks(number)

    def target(self, code: int) -> int | None:
        """The entity that a code stands for, through any merges."""
        return self.matcher.target(code)

    @staticmethod
    def id_code(identifier: str) -> int:
        return key_hash(ID_PREFIX + identifier) & HASH_MASK

    @staticmethod
    def key_code(key: str) -> int:
        return key_hash(key)

    # What takes the tables, and so milliseconds or a scan

    def entities(self, identifiers: Iterable[str], with_names: bool = True) -> dict[str, "Entity"]:
        return self.queries.entities(identifiers, with_names)

    def resolve(self, labels: Iterable[str]) -> dict[str, str]:
        """Those of some ids, URIs and Wikipedia titles that stand for an entity, each with that entity's id."""
        return self.queries.resolve(labels)

    def holders(self, facts: Collection[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
        """The ids of the entities that have each property and lower-case value."""
        return self.queries.holders(facts)

    def own_types(self) -> list[str]:
        return self.queries.own_types()

    def has_class(self, name: str) -> bool:
        return self.number_of(name) is not None or self.queries.has_class(name)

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

        return Queries(self.generation, self.matcher)

    @cached_property
    def _relations(self) -> "Relations":
        from kbindex.relations.index import Relations

        return Relations(self.generation, self.matcher)


@lru_cache(maxsize=1)
def _opened(root: Path, _kb_id: str, number: int) -> Snapshot:
    return Snapshot(Generation.numbered(root, number))
