"""A connection to a generation's tables, for SQL."""

from collections.abc import Iterator
from contextlib import contextmanager

from kbindex.core.publish import draft_of
from kbindex.storage.database import Connection, create_views, explained_failures, new_connection, spill_folder
from kbindex.storage.generations import Generation


class Queries:
    def __init__(self, generation: Generation) -> None:
        self._root = generation.root
        self._connection = new_connection(draft_of(spill_folder(generation) / "spill"))  # made if need be
        with explained_failures(self._root):
            create_views(self._connection, generation)

    @contextmanager
    def cursor(self) -> Iterator[Connection]:
        with explained_failures(self._root), self._connection.cursor() as cursor:
            yield cursor
