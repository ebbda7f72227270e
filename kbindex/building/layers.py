"""Writing one layer. What a layer of changes needs of the main one is looked up, so its cost is its own size's."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import compress

import numpy as np

from kbindex.catalogue.codes import link_code
from kbindex.catalogue.layer import Layer
from kbindex.catalogue.opening import open_layer
from kbindex.core.arrays import is_among, looked_up
from kbindex.records import Record
from kbindex.storage.database import Connection, attach
from kbindex.storage.generations import Generation
from kbindex.storage.index_writer import write_index
from kbindex.storage.layer import load_layer
from kbindex.storage.manifest import CHANGES, MAIN
from kbindex.storage.spool import Spool, SpoolState
from kbindex.storage.streaming import load_rows


def write_layer(connection: Connection, generation: Generation, records: Iterable[Record]) -> None:
    """Store records, if there are any, as the generation's next layer."""
    layer = CHANGES if generation.manifest.layers else MAIN
    path, state = generation.folder / "spool.jsonl.zst", SpoolState(0, [generation.first_number(layer)])
    identifiers, classes = set[str](), set[str]()

    def noted(record: Record) -> Record:
        identifiers.add(record.id)
        classes.update(record.classes, record.parents)
        return record

    with closing(Spool(path, state)) as spool:
        spool.extend(records if layer == MAIN else map(noted, records))
    if state.size:
        if layer == CHANGES:
            _load_below(connection, generation, list(identifiers), classes)
        load_layer(connection, generation, layer, path, state)
        index_layer(connection, generation, layer)
    path.unlink()


def index_layer(connection: Connection, generation: Generation, layer: str) -> None:
    if layer == CHANGES:
        main = open_layer(generation, MAIN, connection)
        shadowed = connection.execute(f"FROM {attach(connection, generation, layer)}.shadowed").fetchall()
        records = ((number, main.record(number)) for (number,) in shadowed)
        rows = ((name.key, number, record.kind) for number, record in records for name in record.names)
        columns = {"key": "VARCHAR", "entity": "INTEGER", "kind": "VARCHAR"}
        load_rows(connection, generation.folder, "replaced_names", columns, rows)
    write_index(connection, generation, layer)


def _load_below(connection: Connection, generation: Generation, identifiers: list[str], classes: set[str]) -> None:
    main, folder = open_layer(generation, MAIN, connection), generation.folder
    replaced = ([number] for number in map(main.index.number_of, identifiers) if number is not None)
    load_rows(connection, folder, "replaced", {"number": "INTEGER"}, replaced)
    ancestors = _ancestors(main, classes, set(identifiers))
    load_rows(connection, folder, "ancestors", {"id": "VARCHAR", "parents": "VARCHAR[]"}, ancestors)
    codes = np.array(list(map(link_code, identifiers)), np.uint64)
    ranks = zip(identifiers, looked_up(codes, main.ranked, main.ranks).tolist(), strict=True)
    load_rows(
        connection, folder, "ranks", {"id": "VARCHAR", "rank": "DOUBLE"}, compress(ranks, is_among(codes, main.ranked))
    )


def _ancestors(main: Layer, classes: set[str], replaced: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """The classes and all above them, each with its parents."""
    waiting = list(classes)
    while waiting:
        if (name := waiting.pop()) not in replaced and (number := main.index.number_of(name)) is not None:
            parents = main.record(number, with_names=False).parents
            waiting += set(parents) - classes
            classes.update(parents)
            yield name, parents
