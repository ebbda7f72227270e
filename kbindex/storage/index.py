"""The memory-mapped index that answers lookups without DuckDB. It is derived from a layer's tables.

A posting ties a name's hash to an entity. Postings are sorted by hash, then by role, then best entity first.
"""

import mmap
import struct
from bisect import bisect_left
from hashlib import md5
from itertools import pairwise
from pathlib import Path

from kbindex.core.checksums import checksum
from kbindex.core.errors import StorageError
from kbindex.names import without_accents
from kbindex.results import BEARER, INTERNAL, LEFT_OUT, MARKER

ROLE_OF_KIND = {"entity": BEARER, "left_out": LEFT_OUT, "disambiguation": MARKER, "name": MARKER, "internal": INTERNAL}
HASH_MASK = 2**64 - 4  # the two lowest bits hold the role

# Other keys share the postings with names. A name's key never starts with white space.
# Under a touched key, the layer of changes repeats the main layer's postings of the entities that it replaces.
ID_PREFIX, PLAIN_PREFIX, TOUCHED_PREFIX = "\t", "\n", "\r"

FIELD_SEPARATOR = "\x1f"
LENGTH_BITS = 24
# `code` is the hash and role, `running` counts distinct entities so far, and `spelling` hashes the name as written.
POSTING_FIELDS = {"code": "Q", "entity": "I", "running": "I", "spelling": "I", "source": "H", "lang": "H"}
POSTING = struct.Struct("<" + "".join(POSTING_FIELDS.values()))
FOOTER = struct.Struct("<6Q")  # postings, first entity number, entity numbers, directory bits, bytes of cards, CRC-32


def key_hash(key: str) -> int:
    return int.from_bytes(md5(key.encode("utf-8", "surrogatepass"), usedforsecurity=False).digest()[8:], "little")


def accented_or_not(key: str) -> list[str]:
    """The keys under which a name is found whether or not it, or its bearer's, has accents."""
    plain = without_accents(key)
    return [key, PLAIN_PREFIX + plain] + [plain] * (plain != key)


class Index:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as file:
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            postings, self.first_number, numbers, bits, cards, self._crc = FOOTER.unpack(self._map[-FOOTER.size :])
            directory_at = postings * POSTING.size
            self._cards_at = directory_at + (2 ** min(bits, 32) + 2) * 4
            places_at = self._cards_at + cards
            if bits > 32 or places_at + numbers * 8 + FOOTER.size != len(self._map):
                raise ValueError("wrong size")
        except FileNotFoundError, ValueError, struct.error:
            raise self._damaged() from None
        view = memoryview(self._map)
        self._shift = 64 - bits
        self._directory = view[directory_at : self._cards_at].cast("I")
        self._places = view[places_at : -FOOTER.size].cast("Q")
        self.postings = view[:directory_at]
        self._codes, self.entities, self.running, self.sources = map(
            self._column, ("code", "entity", "running", "source")
        )

    def _column(self, field: str) -> memoryview:
        """One field of every posting, without a copy."""
        kinds, at = list(POSTING_FIELDS.values()), list(POSTING_FIELDS).index(field)
        size, offset = struct.calcsize(f"<{kinds[at]}"), struct.calcsize("<" + "".join(kinds[:at]))
        column: memoryview = self.postings.cast(kinds[at])[offset // size :: POSTING.size // size]  # type: ignore[call-overload]
        return column

    def find(self, code: int) -> tuple[int, int, int, int, int] | None:
        """Where each role's postings start for a masked hash, and where they end."""
        codes, bucket = self._codes, code >> self._shift
        end = self._directory[bucket + 1]
        start = bisect_left(codes, code, self._directory[bucket], end)
        if start == end or codes[start] > code + INTERNAL:
            return None
        left_out = bisect_left(codes, code + LEFT_OUT, start, end)
        if left_out == end or codes[left_out] > code + INTERNAL:
            return start, left_out, left_out, left_out, left_out
        markers = bisect_left(codes, code + MARKER, left_out, end)
        internal = bisect_left(codes, code + INTERNAL, markers, end)
        return start, left_out, markers, internal, bisect_left(codes, code + INTERNAL + 1, internal, end)

    def counts(self, code: int) -> tuple[int, ...]:
        """The distinct entities of each role."""
        spans = pairwise(self.find(code) or (0,) * 5)
        return tuple(self.running[end - 1] - self.running[start] + 1 if end > start else 0 for start, end in spans)

    def number_of(self, identifier: str) -> int | None:
        """The id's own row, even if that is a redirect or a deletion."""
        found = self.find(key_hash(ID_PREFIX + identifier) & HASH_MASK)
        return found and self.entities[found[0]]

    def fields(self, number: int) -> list[str]:
        """An entity's id, label, description, popularity, source, priority, kind, classes, translations and same_as."""
        place = self._places[number - self.first_number]
        start = self._cards_at + (place >> LENGTH_BITS)
        return self._map[start : start + (place & 0xFFFFFF)].decode().split(FIELD_SEPARATOR)

    def check(self, first_number: int) -> None:
        if checksum(memoryview(self._map)[: -FOOTER.size]) != self._crc or self.first_number != first_number:
            raise self._damaged()

    def _damaged(self) -> StorageError:
        return StorageError(f"{self._path} is missing or damaged. Rebuild it with `kbindex verify --repair`.")
