"""A table of texts, with each row's links added."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from embedstore.corpora.base import Opened, ReadOptions
from embedstore.corpora.formats import require_used
from embedstore.corpora.records import row_document, table_of
from embedstore.documents import Document
from entitylink.results import Linked
from kbindex.core.errors import InputError
from kbindex.core.files import open_bytes
from kbindex.core.tables.writing import write_csv

_ADDED_COLUMNS = {"kb_mentions": "text", "kb_ids": "entity", "kb_descriptions": "description", "kb_guesses": "guess"}


def write_linked_table(
    link_corpus: Callable[[Iterable[Document]], Iterable[Linked]], path: Path, options: ReadOptions, output: IO[bytes]
) -> None:
    """A table as it was saved, with each row's mentions, ids, descriptions and guesses in four more columns."""
    if options.format not in (None, "csv"):
        raise InputError(f"--csv adds columns to a table, so it has no use with --format {options.format}.")
    require_used(options, ["csv"], path)
    with open_bytes(path) as stream:
        table, waiting = table_of(Opened(path, stream, options)), deque[list[str]]()

        def documents() -> Iterator[Document]:
            for row in table:
                document = row_document(row, options)
                if isinstance(document, str) or document.problem():  # the output must match the rows one for one
                    raise InputError(
                        f"{row.place}: {document if isinstance(document, str) else document.problem()}. Correct it."
                    )
                waiting.append(row.cells)
                yield document

        def rows() -> Iterator[list[str]]:
            yield [*table.header, *_ADDED_COLUMNS]
            for linked in link_corpus(documents()):
                columns = ([getattr(m, name) or "" for m in linked.mentions] for name in _ADDED_COLUMNS.values())
                yield [*waiting.popleft(), *(" | ".join(values) for values in columns)]

        write_csv(rows(), output, table.grid.style, passed_through=len(table.header))
