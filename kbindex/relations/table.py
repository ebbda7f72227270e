"""One layer's forms. Each takes 8 bytes: from the top, more of its hash, its `Match`, its name's shape and its entity.

A hash's first bits choose a bucket. In it the forms are sorted by the further bits, by match, and then best first.
"""

from bisect import bisect_left
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from kbindex.core.arrays import Array, ArrayFolder, Ints, expanded, is_first, place_in_run
from kbindex.relations.forms import Match
from kbindex.relations.hashing import Hashes

HEADER_FILE = "header.json"
MATCH_BITS, SHAPE_BITS, MOST_WORDS = 3, 5, 15  # a shape is a set bit unless the name is a label, and its words


class Header(Struct):
    bucket_bits: int
    entity_bits: int
    person_words: list[str]
    demonyms: list[tuple[str, str]]  # a form and a country's id

    @property
    def match_shift(self) -> int:
        return self.entity_bits + SHAPE_BITS

    @property
    def hash_mask(self) -> int:
        """The bits of a hash that its bucket and its entry hold between them."""
        return (1 << 64) - (1 << max(MATCH_BITS, self.match_shift + MATCH_BITS - self.bucket_bits))


class FormTable:
    def __init__(self, folder: Path, first: int) -> None:
        self.header = header = msgspec.json.decode((folder / HEADER_FILE).read_bytes(), type=Header)
        arrays = ArrayFolder(folder).all()
        self._entries, self._buckets, self._first = arrays["entries"], arrays["buckets"], first
        self._mask, self._bits, self._match_shift = header.hash_mask, header.bucket_bits, header.match_shift

    def find(self, hashes: Hashes, most: Ints) -> list[Array]:
        """The columns of `Forms`."""
        buckets = hashes >> 64 - self._bits
        starts = self._buckets[buckets].astype(np.int64)
        asked, places = expanded(starts, self._buckets[buckets + 1] - starts)
        entries = self._entries[places] ^ ((hashes & self._mask) << self._bits)[asked]
        is_same = entries >> self._match_shift + MATCH_BITS == 0
        asked, entries = asked[is_same], entries[is_same].astype(np.int64)
        matches = entries >> self._match_shift
        kept = place_in_run(is_first(asked << MATCH_BITS | matches)) < most[asked, matches]
        shapes, rows = np.divmod(entries[kept] % (1 << self._match_shift), 1 << self.header.entity_bits)
        return [asked[kept], self._first + rows, matches[kept], shapes & MOST_WORDS, shapes <= MOST_WORDS]

    def has(self, code: int, match: Match) -> bool:
        bucket, entries, shift = code >> 64 - self._bits, self._entries.data, self._match_shift
        least = ((code & self._mask) << self._bits) % 2**64 | match << shift
        end = self._buckets.item(bucket + 1)
        at = bisect_left(entries, least, self._buckets.item(bucket), end)
        return at < end and entries[at] >> shift == least >> shift
