"""Lookups as an Arrow table."""

from collections.abc import Iterator
from itertools import islice

import msgspec
import pyarrow as pa
from pyarrow import json

from kbindex.results import Candidate, Lookup

_AT_ONCE = 1024
_NUMBERS = {"count": pa.int64(), "markers": pa.int64(), "popularity": pa.float64()}


def _fields(names: tuple[str, ...], **nested: pa.DataType) -> list[tuple[str, pa.DataType]]:
    return [(name, (_NUMBERS | nested).get(name, pa.string())) for name in names]


_CANDIDATE = pa.struct(_fields(Candidate.__struct_fields__))
_SCHEMA = pa.schema(_fields(Lookup.__struct_fields__, candidates=pa.list_(_CANDIDATE)))


def lookups_table(lookups: Iterator[Lookup]) -> pa.Table:
    """By way of JSON, which is faster than `pa.array` and does not import pandas."""
    encode, parsing, batches = msgspec.json.Encoder().encode_lines, json.ParseOptions(explicit_schema=_SCHEMA), []
    while lines := encode(islice(lookups, _AT_ONCE)):
        reading = json.ReadOptions(use_threads=False, block_size=len(lines))
        batches += json.read_json(pa.BufferReader(lines), reading, parsing).to_batches()
    return pa.Table.from_batches(batches, _SCHEMA)
