"""Deriving a layer's index from its tables, in bounded memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from kbindex.core.arrays import ArrayFolder, column, text_buffers
from kbindex.core.checksums import checksum
from kbindex.core.publish import scratch_folder
from kbindex.records import WIKIDATA
from kbindex.storage import index
from kbindex.storage.database import Connection, attach, code_sql, key_hash_sql, name_numbers_sql, quoted
from kbindex.storage.generations import Generation
from kbindex.storage.manifest import MAIN
from kbindex.storage.streaming import batches_of, showing_progress

_POSTINGS_PER_BUCKET = 4
_POSTING = np.dtype([(name, f"<{kind}") for name, kind in index.POSTING_FIELDS.items()])


class _Checksummed:
    def __init__(self, opened: IO[bytes]) -> None:
        self.opened, self.crc = opened, 0

    def write(self, data: bytes | memoryview) -> int:
        self.crc = checksum(data, start=self.crc)
        return self.opened.write(data)


def write_index(connection: Connection, generation: Generation, layer: str) -> None:
    """Above the main layer this reads the table `replaced_names`, of the names' keys, entities and kinds."""
    first, end = generation.first_number(layer), generation.manifest.layers[layer]
    tables = attach(connection, generation, layer)
    ((names,),) = connection.execute(f"SELECT count(*) FROM {tables}.names").fetchall()
    bits = max(1, ((names + end - first) // _POSTINGS_PER_BUCKET).bit_length() - 1)
    with generation.index(layer).open("wb") as opened:
        file = _Checksummed(opened)
        with showing_progress(connection, "Indexing names"):
            postings = _write_postings(file, batches_of(connection, _postings_sql(connection, generation, layer)), bits)
        with showing_progress(connection, "Indexing entities"):
            cards = _write_cards(file, batches_of(connection, _cards_sql(tables)), first, end)
        file.write(index.FOOTER.pack(postings, first, end - first, bits, cards, file.crc))


def _postings_sql(connection: Connection, generation: Generation, layer: str) -> str:
    tables = attach(connection, generation, layer)
    roles = " ".join(f"WHEN '{kind}' THEN {role}" for kind, role in index.ROLE_OF_KIND.items())
    touched = ""
    if layer != MAIN:
        touched = f"""
            UNION ALL BY NAME
            SELECT {code_sql("key", index.TOUCHED_PREFIX)} | (CASE kind {roles} END)::UTINYINT AS code, entity
            FROM replaced_names
        """
    return f"""
        WITH ranked AS NOT MATERIALIZED (
            SELECT number AS entity, (CASE kind {roles} END)::UTINYINT AS role, priority::SMALLINT AS priority,
                   popularity::FLOAT AS popularity,
                   least(coalesce(len(claim_items), 0) + coalesce(len(links), 0), 65535)::USMALLINT AS degree
            FROM {tables}.entities
        ), keyed AS (
            SELECT {code_sql("key")} AS code, entity,
                   ({key_hash_sql("name")} & 4294967295)::UINTEGER AS spelling,
                   {name_numbers_sql(generation)}
            FROM {tables}.names
            UNION ALL SELECT {code_sql("plain", index.PLAIN_PREFIX)}, entity,
                0::UINTEGER, 0::UTINYINT, 0::USMALLINT
            FROM {tables}.names WHERE plain IS NOT NULL
        )
        SELECT code, coalesce(entity, 0) AS entity, coalesce(spelling, 0) AS spelling, coalesce(source, 0) AS source,
               coalesce(lang, 0) AS lang
        FROM (
            SELECT * EXCLUDE (role) REPLACE (code | role AS code) FROM keyed JOIN ranked USING (entity)
            UNION ALL BY NAME
            SELECT {code_sql("id", index.ID_PREFIX)} AS code, number AS entity FROM {tables}.entities
            {touched}
        ) ORDER BY code, priority DESC, popularity DESC, degree DESC, entity, source
    """


def _write_postings(file: _Checksummed, batches: Iterator[Any], bits: int) -> int:
    directory = np.zeros(2**bits + 2, dtype="<u4")
    written, running, last = 0, 0, (-1, -1)
    for batch in batches:
        postings = np.empty(len(batch), dtype=_POSTING)
        for name in batch.column_names:
            postings[name] = column(batch, name)
        codes, entities = postings["code"], postings["entity"]
        fresh = np.empty(len(batch), dtype=bool)
        fresh[0] = (int(codes[0]), int(entities[0])) != last
        fresh[1:] = (codes[1:] != codes[:-1]) | (entities[1:] != entities[:-1])
        postings["running"] = running + np.cumsum(fresh)
        buckets = (codes >> np.uint64(64 - bits)).astype(np.int64)
        sizes = np.bincount(buckets - buckets[0]).astype("<u4")
        directory[buckets[0] + 1 : buckets[-1] + 2] += sizes
        file.write(postings.view(np.uint8).data)
        written, running, last = written + len(batch), int(postings["running"][-1]), (int(codes[-1]), int(entities[-1]))
    file.write(np.cumsum(directory, out=directory).data)
    return written


def _cards_sql(tables: str) -> str:
    fields = [
        "id",
        "CASE WHEN kind = 'redirect' THEN same_as ELSE label END",
        "description",
        "CASE WHEN popularity = 0 THEN '' WHEN popularity < 1e15 AND popularity = floor(popularity)"
        " THEN popularity::BIGINT::VARCHAR ELSE popularity::VARCHAR END",
        f"nullif(source, '{WIKIDATA}')",
        "nullif(priority, 0)::VARCHAR",
        "nullif(kind, 'entity')",
        "array_to_string(classes, '|')",
        "translations",
        "same_as",
    ]
    separator = quoted(index.FIELD_SEPARATOR)
    card = f", {separator}, ".join(f"replace({field}, {separator}, ' ')" for field in fields)
    return f"SELECT number, concat({card}) FROM {tables}.entities"


def _write_cards(file: _Checksummed, batches: Iterator[Any], first: int, end: int) -> int:
    with scratch_folder(Path(file.opened.name).parent) as scratch:
        places = ArrayFolder(scratch).zeros("places", end - first, np.uint64)
        written = 0
        for batch in batches:
            bounds, text = text_buffers(batch[1])
            starts = bounds.astype(np.uint64)
            place = (starts[:-1] + np.uint64(written)) << np.uint64(index.LENGTH_BITS) | np.diff(starts)
            places[column(batch, 0) - first] = place
            written += file.write(text.data)
        written += file.write(bytes(-written % 8))
        file.write(places.data)
    return written
