"""The catalogue's names, in the order of their keys, which is the order of their table."""

import numpy as np

from kbindex.catalogue.layer import KINDS, NAMES_IN_BLOCK, ROLE_SHIFT
from kbindex.core.arrays import Array, ArrayFolder, column, is_first, text_blocks
from kbindex.results import INTERNAL
from kbindex.storage.database import Connection, attach, name_numbers_sql
from kbindex.storage.generations import Generation
from kbindex.storage.index import ROLE_OF_KIND
from kbindex.storage.streaming import name_batches

_ROLES = np.array([ROLE_OF_KIND.get(kind, INTERNAL) for kind in KINDS], np.uint8)


def write_names(connection: Connection, generation: Generation, layer: str, arrays: ArrayFolder, kinds: Array) -> None:
    first, standings = generation.first_number(layer), arrays.mapped("standings")
    last_names, written = arrays.zeros("last_names", len(kinds), np.uint32), 0
    arrays.append_texts("names", [])
    arrays.append(name_tags=np.empty(0, "u1"), name_languages=np.empty(0, "u2"), best_standings=np.empty(0, "u8"))
    arrays.append(name_entities=np.empty(0, "u4"), earlier_names=np.empty(0, "u4"))
    table, columns = f"{attach(connection, generation, layer)}.names", f"name, entity, {name_numbers_sql(generation)}"
    for batch in name_batches(connection, "Indexing prefixes", table, columns):
        rows = column(batch, "entity") - first
        by_entity = np.sort(rows.astype(np.int64) << 32 | np.arange(len(rows)))
        owners, places = by_entity >> 32, by_entity & 0xFFFFFFFF
        opens, chained, earlier = is_first(owners), written + places + 1, np.empty(len(rows), np.uint32)
        earlier[places] = np.where(opens, last_names[owners], np.roll(chained, 1))
        closes = np.roll(opens, -1)
        last_names[owners[closes]] = chained[closes]
        arrays.append_texts("names", text_blocks(batch["name"]))
        arrays.append(
            name_entities=column(batch, "entity").astype(np.uint32),
            name_tags=_ROLES[kinds[rows]] << ROLE_SHIFT | column(batch, "source"),
            name_languages=column(batch, "lang"),
            earlier_names=earlier,
            best_standings=np.maximum.reduceat(standings[rows], np.arange(0, len(rows), NAMES_IN_BLOCK)),
        )
        written += len(rows)
