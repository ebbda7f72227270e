"""How a store lays its contents out in LMDB.

Documents are kept in blocks, each with one array of vectors: a value for each mention would waste much of each
page, and be slow to read back.
"""

from collections.abc import Iterable, Iterator, Sequence
from compression import zstd
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from embedstore.documents import Document, Span
from embedstore.finding.finders import FinderSpec
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded
from embedstore.storage.environment import Environment, damaged
from kbindex.core.checksums import checksum
from kbindex.core.errors import require_format
from kbindex.names import format_1_key, name_key

FORMAT = 2
_TABLES = {"meta": False, "documents": False, "mentions": False, "vectors": False, "keys": False, "surfaces": True}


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


def _surface_keys(surface: str) -> set[bytes]:
    """With the key under which a block of format 1 may have it."""
    return {surface_key(surface), digest(format_1_key(surface), size=8)}


def _sum_key(number: int) -> bytes:
    return b"sum" + number.to_bytes(4)


def _sum(content: bytes) -> bytes:
    return checksum(content).to_bytes(4)


def _pack(value: object) -> bytes:
    return zstd.compress(msgspec.json.encode(value), options={zstd.CompressionParameter.checksum_flag: 1})


def _unpack[Packed](packed: bytes, kind: type[Packed]) -> Packed:
    return msgspec.json.decode(zstd.decompress(packed), type=kind)


class Blocks:
    def __init__(self, folder: Path) -> None:
        self.folder, self.environment = folder, Environment.of(folder, _TABLES)
        self._tables = self.environment.tables

    def is_empty(self) -> bool:
        """Whether nothing was ever committed."""
        return not self.environment.read(lambda t: any(t.stat(table)["entries"] for table in self._tables.values()))

    def manifest(self) -> StoreManifest:
        content, expected = self.environment.read(
            lambda transaction: [
                transaction.get(key, db=self._tables["meta"]) for key in (b"manifest", b"manifest-sum")
            ]
        )
        try:
            if expected is not None and _sum(content or b"") != expected:
                raise ValueError
            require_format(msgspec.json.decode(content or b"")["format"], FORMAT, f"The store at {self.folder}")
            manifest = msgspec.json.decode(content, type=StoreManifest)
            if expected is None and manifest.format > 1:
                raise ValueError
        except msgspec.MsgspecError, ValueError, KeyError, TypeError:
            raise damaged(self.folder, "its manifest cannot be read") from None
        if manifest.format == 1:
            manifest.summed_from = manifest.blocks_made
        return manifest

    def numbers(self) -> list[int]:
        def keys(transaction: Any) -> list[int]:
            return [int.from_bytes(key) for key in transaction.cursor(self._tables["mentions"]).iternext(values=False)]

        return self.environment.read(keys)

    def numbers_with(self, surface: str) -> list[int]:
        def values(transaction: Any) -> list[int]:
            cursor = transaction.cursor(self._tables["surfaces"])
            keys = (key for key in _surface_keys(surface) if cursor.set_key(key))
            return sorted({int.from_bytes(number) for _ in keys for number in cursor.iternext_dup()})

        return self.environment.read(values)

    def is_indexed(self, block: Block) -> bool:
        """Whether each of a block's documents and names leads to it."""
        key = block.number.to_bytes(4)

        def check(transaction: Any) -> bool:
            names = transaction.cursor(self._tables["surfaces"])
            return all(
                transaction.get(stored.identity.key, db=self._tables["keys"]) == key + stored.identity.digest
                for stored in block.documents
            ) and all(
                names.set_key_dup(surface_key(surface), key)
                or any(names.set_key_dup(hashed, key) for hashed in _surface_keys(surface))
                for surface in set(block.mentions.surfaces)
            )

        return self.environment.read(check)

    def locate(self, key: bytes) -> tuple[int, bytes] | None:
        """A document's block and digest."""
        value = self.environment.read(lambda transaction: transaction.get(key, db=self._tables["keys"]))
        return (int.from_bytes(value[:4]), value[4:]) if value else None

    def each(self, numbers: Iterable[int] | None = None, *, vectors: bool, documents: bool) -> Iterator[Block]:
        """Blocks with the parts asked for. One that a writer has removed meanwhile is passed over."""
        for number in self.numbers() if numbers is None else numbers:
            if block := self.environment.read(lambda t, n=number: self._get(t, n, vectors, documents)):  # type: ignore[misc]
                yield block

    def commit(
        self, manifest: StoreManifest, added: Sequence[tuple[Identity, Encoded]], removed: Iterable[bytes] = ()
    ) -> int:
        """Remove documents by key, and add or replace others, all at once. Returns how many were there before."""
        leaving = {*removed, *(identity.key for identity, _ in added)}

        def change(transaction: Any) -> tuple[int, StoreManifest]:
            new = msgspec.structs.replace(manifest, revision=manifest.revision + 1, format=FORMAT)
            places = list(filter(None, (transaction.get(key, db=self._tables["keys"]) for key in leaving)))
            for number in {int.from_bytes(place[:4]) for place in places}:
                block = self._get(transaction, number, True, True)
                if block is None or not self._has_intact_vectors(transaction, number, manifest):
                    raise damaged(self.folder, f"block {number} is not as it was written")
                self._delete(transaction, new, block)
                self._put(transaction, new, number, [p for p in block.encoded() if p[0].identity.key not in leaving])
            entries = [
                (StoredDocument(serial, identity, d.source, d.id, d.text, len(e.spans), e.is_open), e)
                for serial, (identity, e) in enumerate(added, new.documents_made)
                for d in [e.document]
            ]
            self._put(transaction, new, new.blocks_made, entries)
            new.blocks_made += bool(added)
            new.documents_made += len(added)
            self._put_manifest(transaction, new)
            return len(places), new

        replaced, new = self.environment.write(change)
        for field in new.__struct_fields__:
            setattr(manifest, field, getattr(new, field))
        return replaced

    def has_intact_vectors(self, number: int, manifest: StoreManifest) -> bool:
        return self.environment.read(lambda transaction: self._has_intact_vectors(transaction, number, manifest))

    def add_missing_sums(self) -> None:
        """Give the blocks of format 1 their checksums, as they are now."""
        manifest = self.manifest()

        def change(transaction: Any) -> None:
            for key, vectors in transaction.cursor(self._tables["vectors"]):
                if (number := int.from_bytes(key)) < manifest.summed_from:
                    transaction.put(_sum_key(number), _sum(vectors), db=self._tables["meta"], overwrite=False)
            self._put_manifest(transaction, msgspec.structs.replace(manifest, format=FORMAT, summed_from=0))

        if manifest.summed_from:
            self.environment.write(change)

    def _has_intact_vectors(self, transaction: Any, number: int, manifest: StoreManifest) -> bool:
        expected = transaction.get(_sum_key(number), db=self._tables["meta"])
        if expected is None:
            return number < manifest.summed_from
        return bool(_sum(transaction.get(number.to_bytes(4), b"", db=self._tables["vectors"])) == expected)

    def _put_manifest(self, transaction: Any, manifest: StoreManifest) -> None:
        content = msgspec.json.encode(manifest)
        transaction.put(b"manifest", content, db=self._tables["meta"])
        transaction.put(b"manifest-sum", _sum(content), db=self._tables["meta"])

    def _get(self, transaction: Any, number: int, vectors: bool, documents: bool) -> Block | None:
        def part(table: str) -> Any:
            return transaction.get(number.to_bytes(4), db=self._tables[table])

        if (packed := part("mentions")) is None:
            return None
        try:
            mentions, array = _unpack(packed, MentionColumns), np.empty((0, 0), "<f2")
            if vectors and mentions.serials:
                array = np.frombuffer(part("vectors"), "<f2").reshape(len(mentions.serials), -1)
            return Block(number, mentions, array, _unpack(part("documents"), list[StoredDocument]) if documents else [])
        except zstd.ZstdError, msgspec.MsgspecError, ValueError, TypeError:
            raise damaged(self.folder, f"block {number} cannot be read") from None

    def _put(
        self, transaction: Any, manifest: StoreManifest, number: int, entries: list[tuple[StoredDocument, Encoded]]
    ) -> None:
        if not entries:
            return
        key, mentions = number.to_bytes(4), MentionColumns([], [], [], [])
        for stored, encoded in entries:
            mentions.serials += [stored.serial] * stored.mentions
            mentions.starts += [start for start, _ in encoded.spans]
            mentions.ends += [end for _, end in encoded.spans]
            mentions.surfaces += encoded.surfaces
            mentions.types += encoded.types or [""] * stored.mentions
            transaction.put(stored.identity.key, key + stored.identity.digest, db=self._tables["keys"])
        for surface in set(mentions.surfaces):
            transaction.put(surface_key(surface), key, db=self._tables["surfaces"])
        vectors = b"".join(encoded.vectors.astype("<f2", copy=False).tobytes() for _, encoded in entries)
        transaction.put(key, vectors, db=self._tables["vectors"])
        transaction.put(_sum_key(number), _sum(vectors), db=self._tables["meta"])
        transaction.put(key, _pack(mentions), db=self._tables["mentions"])
        transaction.put(key, _pack([stored for stored, _ in entries]), db=self._tables["documents"])
        manifest.documents += len(entries)
        manifest.mentions += len(mentions.serials)

    def _delete(self, transaction: Any, manifest: StoreManifest, block: Block) -> None:
        key = block.number.to_bytes(4)
        for stored in block.documents:
            transaction.delete(stored.identity.key, db=self._tables["keys"])
        for hashed in set().union(*map(_surface_keys, set(block.mentions.surfaces))):
            transaction.delete(hashed, key, db=self._tables["surfaces"])
        transaction.delete(_sum_key(block.number), db=self._tables["meta"])
        for table in ("vectors", "mentions", "documents"):
            transaction.delete(key, db=self._tables[table])
        manifest.documents -= len(block.documents)
        manifest.mentions -= len(block.mentions.serials)
