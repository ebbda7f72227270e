"""The questions that the tables answer, where the index cannot."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kbindex.entity import Entity
from kbindex.matching import ID, KIND, Hit, Matcher
from kbindex.names import name_key
from kbindex.records import ANY_LANGUAGE, WIKIDATA
from kbindex.storage.database import (
    Connection,
    create_views,
    explained_failures,
    new_connection,
    quoted,
    quoted_list,
    subclasses_sql,
)
from kbindex.storage.index import BEARER
from kbindex.storage.layer import fetch_records
from kbindex.storage.manifest import Generation

_PREFIX_NAMES = 5_000


class Queries:
    def __init__(self, generation: Generation, matcher: Matcher) -> None:
        self.generation, self._matcher = generation, matcher
        self._subclasses: dict[tuple[str, ...], frozenset[str]] = {}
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
        return {name: found[self._matcher.card(number)[ID]] for name, number in numbers.items()}

    def subclasses(self, classes: tuple[str, ...]) -> frozenset[str]:
        if (found := self._subclasses.get(classes)) is None:
            with self.cursor() as cursor:
                found = frozenset(name for (name,) in cursor.execute(subclasses_sql(classes, "entities")).fetchall())
            if len(self._subclasses) > 100:
                self._subclasses.clear()
            self._subclasses[classes] = found
        return found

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
        key = name_key(prefix).encode("utf-8", "replace").decode()
        if not key:
            return []
        language = f"AND lang IN {quoted_list([ANY_LANGUAGE, *languages])}" if languages else ""
        with self.cursor() as cursor:
            # The names are sorted, so a range reads few of them. The shortest stand for a very common prefix.
            rows = cursor.execute(f"""
                SELECT entity FROM names WHERE key >= {quoted(key)} AND key < {quoted(key + chr(0x10FFFF))} {language}
                ORDER BY length(key), entity LIMIT {_PREFIX_NAMES}
            """).fetchall()
        hits = [
            Hit(number, BEARER, "prefix") for (number,) in dict.fromkeys(rows) if not self._matcher.card(number)[KIND]
        ]
        return sorted(hits, key=self._matcher.rank)
