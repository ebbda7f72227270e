"""The records that a store keeps in LMDB, and their keys."""

from collections.abc import Iterable, Iterator
from compression import zstd
from hashlib import blake2b

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from embedstore.documents import Document, Span
from embedstore.finding.finders import FinderSpec
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded
from kbindex.core.checksums import checksum
from kbindex.names import format_1_key, name_key

FORMAT = 2


class StoreManifest(Struct):
    id: str
    encoder: EncoderSpec
    format: int = FORMAT
    finder: FinderSpec | None = None
    only_unambiguous: bool = False
    revision: int = 0
    documents: int = 0
    mentions: int = 0
    blocks_made: int = 0
    documents_made: int = 0
    summed_from: int = 0  # earlier blocks are of format 1, and their vectors may have no checksum
    listed_from: int | None = None  # earlier blocks cannot be found by their documents' ids and sources

    @property
    def removed(self) -> int:
        """The documents that were ever removed or replaced."""
        return self.documents_made - self.documents


class Identity(Struct, array_like=True, frozen=True):
    """`key` says which document this is, and `digest` which version of it."""

    key: bytes
    digest: bytes


class StoredDocument(Struct, array_like=True):
    """Serial numbers rise in the order of storing, and are never used again."""

    serial: int
    identity: Identity
    source: str
    id: str | int | None
    text: str
    mentions: int
    is_open: bool = False  # format 1 has no such field


class MentionColumns(Struct, array_like=True):
    serials: list[int]
    starts: list[int]
    ends: list[int]
    surfaces: list[str]
    types: list[str] = []  # "" for a mention that has none; format 1 has no such column


class Block(Struct):
    number: int
    mentions: MentionColumns
    vectors: NDArray[np.float16]
    documents: list[StoredDocument]

    def encoded(self) -> Iterator[tuple[StoredDocument, Encoded]]:
        at = 0
        for stored in self.documents:
            rows = slice(at, at := at + stored.mentions)
            spans: list[Span] = list(zip(self.mentions.starts[rows], self.mentions.ends[rows], strict=True))
            document, types = Document(stored.text, stored.id, source=stored.source), self.mentions.types[rows]
            yield stored, Encoded(document, spans, self.vectors[rows], types if any(types) else [], stored.is_open)


def digest(*parts: object, size: int = 16) -> bytes:
    return blake2b(msgspec.json.encode(parts), digest_size=size).digest()


def surface_key(surface: str) -> bytes:
    return digest(name_key(surface), size=8)


def surface_keys(surface: str) -> set[bytes]:
    """With the key under which a block of format 1 may have it."""
    return {surface_key(surface), digest(format_1_key(surface), size=8)}


def listed_key(kind: str, value: object) -> bytes:
    """Longer than a surface's key, with which it shares a table."""
    return digest(kind, str(value), size=9)


def listed_keys(documents: Iterable[StoredDocument]) -> set[bytes]:
    pairs = {pair for stored in documents for pair in (("source", stored.source), ("id", stored.id))}
    return {listed_key(kind, value) for kind, value in pairs if value is not None}


def log_key(removed: int) -> bytes:
    return b"gone" + removed.to_bytes(8)


def sum_key(number: int) -> bytes:
    return b"sum" + number.to_bytes(4)


def sum_of(content: bytes) -> bytes:
    return checksum(content).to_bytes(4)


def pack(value: object) -> bytes:
    return zstd.compress(msgspec.json.encode(value), options={zstd.CompressionParameter.checksum_flag: 1})


def unpack[Packed](packed: bytes, kind: type[Packed]) -> Packed:
    return msgspec.json.decode(zstd.decompress(packed), type=kind)
