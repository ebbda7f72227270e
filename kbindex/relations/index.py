"""Names' bearers and loose forms in bulk, from mapped files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kbindex.catalogue.catalogue import Catalogue
from kbindex.catalogue.layer import Layer
from kbindex.core.arrays import Flags, Ints, expanded
from kbindex.relations.forms import Bearers, Form, Forms, Match
from kbindex.relations.hashing import form_hash
from kbindex.relations.table import FormTable, Header
from kbindex.storage.derived import FORMS, derived_folder
from kbindex.storage.generations import Generation
from kbindex.storage.index import HASH_MASK, POSTING_FIELDS, accented_or_not, key_hash

if TYPE_CHECKING:
    from kbindex.storage.database import Connection

_POSTING = np.dtype([(name, f"<{kind}") for name, kind in POSTING_FIELDS.items()])


def open_forms(generation: Generation, catalogue: Catalogue, connection: "Connection | None" = None) -> list[FormTable]:
    """Each layer's, once those that are missing are made."""

    def write(layer: Layer, main: Header | None, connection: "Connection", folder: Path) -> None:
        from kbindex.relations.writer import write_forms

        write_forms(connection, generation, layer, main, folder)

    tables: list[FormTable] = []
    for layer in reversed(catalogue.layers):
        writing = partial(write, layer, tables[0].header if tables else None)
        tables.append(FormTable(derived_folder(generation, layer.name, FORMS, writing, connection), layer.first))
    return tables[::-1]


class Relations:
    def __init__(self, generation: Generation, catalogue: Catalogue, key_of: Callable[[str], str]) -> None:
        self._catalogue, self._key, self._tables = catalogue, key_of, open_forms(generation, catalogue)
        self._postings = [(layer.index, np.frombuffer(layer.index.postings, _POSTING)) for layer in catalogue.layers]
        self.person_words = frozenset(self._tables[0].header.person_words)

    def bearers(self, names: Sequence[str], most: Sequence[int]) -> tuple[Bearers, Flags]:
        """Each name's most popular bearers, with or without its accents, and whether it has a marker."""
        keys = [(at, key) for at, name in enumerate(names) for key in accented_or_not(self._key(name))]
        owners, codes = np.array([at for at, _ in keys], np.int64), [key_hash(key) & HASH_MASK for _, key in keys]
        spellings = np.array([key_hash(name) & 0xFFFFFFFF for name in names], np.uint32)
        parts, is_marked = [], np.zeros(len(names), bool)
        for index, postings in self._postings:
            found = np.array([index.find(code) or (0,) * 5 for code in codes], np.int64).reshape(-1, 5)
            start, end, markers_start, markers_end, _ = found.T
            runs, places = expanded(start, np.minimum(end - start, np.array(most, np.int64)[owners]))
            rows, asked = postings[places], owners[runs]
            parts.append([asked, rows["entity"], rows["source"], rows["spelling"] == spellings[asked]])
            marked, places = expanded(markers_start, markers_end - markers_start)
            is_marked[owners[marked[~self._catalogue.is_shadowed(postings[places]["entity"])]]] = True
        return Bearers(*self._catalogue.current(parts)), is_marked

    def forms(self, forms: Sequence[str], most: Ints) -> Forms:
        """Where each form occurs. `most` has a row for each: how many of the best known to take of each `Match`."""
        hashes = np.array(list(map(form_hash, forms)), np.uint64)
        return Forms(*self._catalogue.current([table.find(hashes, most) for table in self._tables]))

    def forms_of_name(self, words: list[str], most: int) -> list[Form]:
        found = self.forms(["".join(words)], np.full((1, len(Match)), most))
        return list(map(Form, *(column.tolist() for column in found[1:]), strict=True))

    def probe(self, form: str, newest_only: bool) -> tuple[bool, bool]:
        """Whether a form is some name's whole, and whether it is some name's first words."""
        code, is_whole, opens = form_hash(form), False, False
        for table in self._tables[: 1 if newest_only else None]:
            is_whole, opens = is_whole or table.has(code, Match.WHOLE), opens or table.has(code, Match.FIRST_WORDS)
        return is_whole, opens
