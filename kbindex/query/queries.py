"""The questions that the tables answer, where the index cannot."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kbindex.entity import Entity
from kbindex.identifiers import as_title, plain_id
from kbindex.query.matching import Matcher
from kbindex.records import ANY_LANGUAGE, WIKIDATA
from kbindex.results import BEARER, Hit
from kbindex.storage.database import (
    Connection,
    create_views,
    explained_failures,
    new_connection,
    quoted,
    quoted_list,
    subclasses_sql,
    unknown_classes,
)
from kbindex.storage.generations import Generation
from kbindex.storage.layer import fetch_records

_PREFIX_NAMES = 5_000


class Queries:
    def __init__(self, generation: Generation, matcher: Matcher) -> None:
        self.generation, self._matcher = generation, matcher
        self._subclasses: dict[tuple[str, ...], frozenset[str]] = {}
        self._classes: set[str] = set()
        self._own_types: list[str] | None = None
        self._connection = new_connection(Path(tempfile.gettempdir(), f"kbindex-{os.urandom(8).hex()}"))
        with explained_failures(generation.root):
            create_views(self._connection, generation)

    @contextmanager
    def cursor(self) -> Iterator[Connection]:
        with explained_failures(self.generation.root), self._connection.cursor() as cursor:
            yield cursor

    def entities(self, identifiers: Iterable[str], with_names: bool = True) -> dict[str, Entity]:
        """The entities that the ids stand for. Names cost a scan of their table."""
        numbers = {name: number for name in identifiers if (number := self._matcher.number_of(name)) is not None}
        if not numbers:
            return {}
        chosen = f"IN ({', '.join(map(str, numbers.values()))})"
        with self.cursor() as cursor:
            names = f"(FROM names WHERE {f'entity {chosen}' if with_names else 'false'})"
            records = fetch_records(cursor, f"entities WHERE number {chosen}", names)
            found = {record.id: Entity.from_record(record) for record in records}
        return {name: found[self._matcher.card(number).id] for name, number in numbers.items()}

    def resolve(self, labels: Iterable[str]) -> dict[str, str]:
        numbers = {label: self._matcher.number_of(plain_id(label)) for label in set(labels)}
        found = {label: self._matcher.card(number).id for label, number in numbers.items() if number is not None}
        titles = {label: as_title(label) for label in numbers.keys() - found.keys()}
        with self.cursor() as cursor:
            wanted = f"SELECT unnest({quoted_list(titles.values())})"
            query = f"SELECT wikipedia, id FROM entities WHERE wikipedia IN ({wanted}) ORDER BY id DESC"
            by_title = dict(cursor.execute(query).fetchall())
        return found | {label: by_title[title] for label, title in titles.items() if title in by_title}

    def subclasses(self, classes: tuple[str, ...]) -> frozenset[str]:
        if (found := self._subclasses.get(classes)) is None:
            with self.cursor() as cursor:
                found = frozenset(name for (name,) in cursor.execute(subclasses_sql(classes, "entities")).fetchall())
            if len(self._subclasses) > 100:
                self._subclasses.clear()
            self._subclasses[classes] = found
        return found

    def has_class(self, name: str) -> bool:
        if name not in self._classes:
            with self.cursor() as cursor:
                if unknown_classes(cursor, [name]):
                    return False
            self._classes.add(name)
        return True

    def holders(self, facts: Collection[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
        """The ids of the entities that have each property and lower-case value. It scans the table once."""
        found: dict[tuple[str, str], list[str]] = {}
        if facts:
            with self.cursor() as cursor:
                rows = cursor.execute(f"""
                    SELECT fact ->> 'property', lower(fact ->> 'value') AS value, id
                    FROM (SELECT id, unnest(facts::JSON[]) AS fact FROM entities WHERE facts IS NOT NULL)
                    WHERE value IN (SELECT unnest({quoted_list(value for _, value in facts)})) ORDER BY id
                """).fetchall()
            for name, value, identifier in rows:
                found.setdefault((name, value), []).append(identifier)
        return found

    def own_types(self) -> list[str]:
        """The types that the user's tables use."""
        if self._own_types is None:
            with self.cursor() as cursor:
                query = (
                    f"SELECT DISTINCT unnest(classes) FROM entities WHERE source != '{WIKIDATA}' ORDER BY 1 LIMIT 10000"
                )
                self._own_types = [name for (name,) in cursor.execute(query).fetchall()]
        return self._own_types

    def prefix_hits(self, prefix: str, languages: Collection[str]) -> list[Hit]:
        with self.cursor() as cursor:
            # The names are sorted, so a range reads few of them. The shortest stand for a very common prefix.
            rows = cursor.execute(f"""
                SELECT entity FROM names WHERE {self._starts_with(prefix, languages)}
                ORDER BY length(key), entity LIMIT {_PREFIX_NAMES}
            """).fetchall()
        hits = [Hit(number, BEARER, "prefix") for (number,) in dict.fromkeys(rows) if self._matcher.is_bearer(number)]
        return sorted(hits, key=self._matcher.rank)

    def prefix_counts(self, prefix: str, languages: Collection[str]) -> tuple[int, int]:
        """The bearers and the markers of all names that start so."""
        with self.cursor() as cursor:
            ((bearers, markers),) = cursor.execute(f"""
                SELECT count(*) FILTER (kind IN ('entity', 'left_out')),
                       count(*) FILTER (kind IN ('disambiguation', 'name'))
                FROM entities WHERE number IN (SELECT entity FROM names WHERE {self._starts_with(prefix, languages)})
            """).fetchall()
        return bearers, markers

    def _starts_with(self, prefix: str, languages: Collection[str]) -> str:
        key = self._matcher.key(prefix).encode("utf-8", "replace").decode()
        language = f"AND lang IN {quoted_list([ANY_LANGUAGE, *languages])}" if languages else ""
        return f"key >= {quoted(key)} AND key < {quoted(key + chr(0x10FFFF))} {language}" if key else "false"
