"""How a store lays its contents out in LMDB.

Documents are kept in blocks, each with one array of vectors: a value for each mention would waste much of each
page, and be slow to read back.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from compression import zstd
from contextlib import contextmanager
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from embedstore.pipeline import Encoded
from embedstore.storage.environment import Environment, damaged
from embedstore.storage.layout import (
    FORMAT,
    Block,
    Identity,
    MentionColumns,
    StoredDocument,
    StoreManifest,
    listed_key,
    listed_keys,
    log_key,
    pack,
    sum_key,
    sum_of,
    surface_key,
    surface_keys,
    unpack,
)
from kbindex.core.errors import require_format

_FEWEST_SAMPLED = 20  # blocks
_TABLES = {"meta": False, "documents": False, "mentions": False, "vectors": False, "keys": False, "surfaces": True}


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
            if expected is not None and sum_of(content or b"") != expected:
                raise ValueError
            require_format(msgspec.json.decode(content or b"")["format"], FORMAT, f"The store at {self.folder}")
            manifest = msgspec.json.decode(content, type=StoreManifest)
            if expected is None and manifest.format > 1:
                raise ValueError
        except msgspec.MsgspecError, ValueError, KeyError, TypeError:
            raise damaged(self.folder, "its manifest cannot be read") from None
        if manifest.format == 1:
            manifest.summed_from = manifest.blocks_made
        if manifest.listed_from is None:
            manifest.listed_from = manifest.blocks_made
        return manifest

    def numbers(self, start: int = 0) -> list[int]:
        def keys(transaction: Any) -> list[int]:
            cursor = transaction.cursor(self._tables["mentions"])
            return (
                list(map(int.from_bytes, cursor.iternext(values=False))) if cursor.set_range(start.to_bytes(4)) else []
            )

        return self.environment.read(keys)

    def numbers_from(self, serial: int) -> list[int]:
        """The blocks that may hold this document or a later one."""

        def last_serial(number: int) -> int:
            return max((stored.serial for stored in self.documents(number)), default=serial)

        numbers = self.numbers()
        return numbers[bisect_left(numbers, serial, key=last_serial) if serial else 0 :]

    def numbers_with(self, surface: str) -> list[int]:
        return self._numbers_under(surface_keys(surface))

    def numbers_listing(self, kind: Literal["id", "source"], values: Iterable[object]) -> list[int]:
        """The blocks that may have a document with any of some ids or sources."""
        listed = self._numbers_under({listed_key(kind, value) for value in values})
        return sorted({*range(self.manifest().listed_from or 0), *listed})

    def removed_since(self, removed: int) -> NDArray[np.int64]:
        """The serial numbers that have gone since the manifest's `removed` was this, and perhaps earlier ones."""

        def logged(transaction: Any) -> NDArray[np.int64]:
            parts, at = [np.empty(0, np.int64)], removed
            while packed := transaction.get(log_key(at), db=self._tables["meta"]):
                parts.append(np.array(unpack(packed, list[int]), np.int64))
                at += len(parts[-1])
            return np.concatenate(parts)

        manifest = self.manifest()
        if removed + len(serials := self.environment.read(logged)) >= manifest.removed:
            return serials
        is_gone = np.ones(manifest.documents_made, bool)  # format 1 kept no log
        for number in self.numbers():
            is_gone[[stored.serial for stored in self.documents(number) if stored.serial < len(is_gone)]] = False
        return np.flatnonzero(is_gone)

    def _numbers_under(self, keys: set[bytes]) -> list[int]:
        def values(transaction: Any) -> list[int]:
            cursor = transaction.cursor(self._tables["surfaces"])
            found = (key for key in keys if cursor.set_key(key))
            return sorted({int.from_bytes(number) for _ in found for number in cursor.iternext_dup()})

        return self.environment.read(values)

    def is_indexed(self, block: Block, manifest: StoreManifest) -> bool:
        """Whether each of a block's documents and names leads to it."""
        key = block.number.to_bytes(4)

        def check(transaction: Any) -> bool:
            names = transaction.cursor(self._tables["surfaces"])
            listed = listed_keys(block.documents) if block.number >= (manifest.listed_from or 0) else ()
            if not all(names.set_key_dup(hashed, key) for hashed in listed):
                return False
            return all(
                transaction.get(stored.identity.key, db=self._tables["keys"]) == key + stored.identity.digest
                for stored in block.documents
            ) and all(
                names.set_key_dup(surface_key(surface), key)
                or any(names.set_key_dup(hashed, key) for hashed in surface_keys(surface))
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

    def documents(self, number: int) -> list[StoredDocument]:
        """A block's, without its mentions. None are left if it has been removed."""
        packed = self.environment.read(
            lambda transaction: transaction.get(number.to_bytes(4), db=self._tables["documents"])
        )
        with self._reading(number):
            return unpack(packed, list[StoredDocument]) if packed else []

    def commit(
        self, manifest: StoreManifest, added: Sequence[tuple[Identity, Encoded]], removed: Iterable[bytes] = ()
    ) -> int:
        """Remove documents by key, and add or replace others, all at once. Returns how many were there before."""
        leaving = {*removed, *(identity.key for identity, _ in added)}

        def change(transaction: Any) -> tuple[int, StoreManifest]:
            new = msgspec.structs.replace(manifest, revision=manifest.revision + 1, format=FORMAT)
            new.listed_from = new.listed_from or 0
            places = list(filter(None, (transaction.get(key, db=self._tables["keys"]) for key in leaving)))
            for number in {int.from_bytes(place[:4]) for place in places}:
                block = self._get(transaction, number, True, True)
                if block is None or not self._has_intact_vectors(transaction, number, manifest):
                    raise damaged(self.folder, f"block {number} is not as it was written")
                gone = [stored.serial for stored in block.documents if stored.identity.key in leaving]
                transaction.put(log_key(new.removed), pack(gone), db=self._tables["meta"])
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
        self.environment.pad()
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
                    transaction.put(sum_key(number), sum_of(vectors), db=self._tables["meta"], overwrite=False)
            self._put_manifest(transaction, msgspec.structs.replace(manifest, format=FORMAT, summed_from=0))

        if manifest.summed_from:
            self.environment.write(change)

    def list_old_blocks(self) -> None:
        """Let the blocks of format 1 be found by ids and sources. The caller holds the writer's lock."""
        manifest = self.manifest()

        def add(numbers: Sequence[int], transaction: Any) -> None:
            for block in filter(None, (self._get(transaction, number, False, True) for number in numbers)):
                for hashed in listed_keys(block.documents):
                    transaction.put(hashed, block.number.to_bytes(4), db=self._tables["surfaces"])
            self._put_manifest(transaction, msgspec.structs.replace(manifest, format=FORMAT, listed_from=numbers[-1]))

        for numbers in batched(reversed(range(manifest.listed_from or 0)), 256, strict=False):
            self.environment.write(partial(add, numbers))

    def _has_intact_vectors(self, transaction: Any, number: int, manifest: StoreManifest) -> bool:
        expected = transaction.get(sum_key(number), db=self._tables["meta"])
        if expected is None:
            return number < manifest.summed_from
        return bool(sum_of(transaction.get(number.to_bytes(4), b"", db=self._tables["vectors"])) == expected)

    def _put_manifest(self, transaction: Any, manifest: StoreManifest) -> None:
        content = msgspec.json.encode(manifest)
        transaction.put(b"manifest", content, db=self._tables["meta"])
        transaction.put(b"manifest-sum", sum_of(content), db=self._tables["meta"])

    def _get(self, transaction: Any, number: int, vectors: bool, documents: bool) -> Block | None:
        def part(table: str) -> Any:
            return transaction.get(number.to_bytes(4), db=self._tables[table])

        if (packed := part("mentions")) is None:
            return None
        with self._reading(number):
            mentions, array = unpack(packed, MentionColumns), np.empty((0, 0), "<f2")
            if vectors and mentions.serials:
                array = np.frombuffer(part("vectors"), "<f2").reshape(len(mentions.serials), -1)
            return Block(number, mentions, array, unpack(part("documents"), list[StoredDocument]) if documents else [])

    @contextmanager
    def _reading(self, number: int) -> Iterator[None]:
        try:
            yield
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
        for hashed in {*map(surface_key, set(mentions.surfaces)), *listed_keys(stored for stored, _ in entries)}:
            transaction.put(hashed, key, db=self._tables["surfaces"])
        vectors = b"".join(encoded.vectors.astype("<f2", copy=False).tobytes() for _, encoded in entries)
        transaction.put(key, vectors, db=self._tables["vectors"])
        transaction.put(sum_key(number), sum_of(vectors), db=self._tables["meta"])
        transaction.put(key, pack(mentions), db=self._tables["mentions"])
        transaction.put(key, pack([stored for stored, _ in entries]), db=self._tables["documents"])
        manifest.documents += len(entries)
        manifest.mentions += len(mentions.serials)

    def _delete(self, transaction: Any, manifest: StoreManifest, block: Block) -> None:
        key = block.number.to_bytes(4)
        for stored in block.documents:
            transaction.delete(stored.identity.key, db=self._tables["keys"])
        for hashed in listed_keys(block.documents).union(*map(surface_keys, set(block.mentions.surfaces))):
            transaction.delete(hashed, key, db=self._tables["surfaces"])
        transaction.delete(sum_key(block.number), db=self._tables["meta"])
        for table in ("vectors", "mentions", "documents"):
            transaction.delete(key, db=self._tables[table])
        manifest.documents -= len(block.documents)
        manifest.mentions -= len(block.mentions.serials)


def sampled_blocks(numbers: list[int], share: float, rng: np.random.Generator) -> tuple[list[int], float]:
    """About a share of the blocks, in order, and the share that they are."""
    if (wanted := max(_FEWEST_SAMPLED, round(share * len(numbers)))) >= len(numbers):
        return numbers, 1
    return sorted(rng.choice(numbers, wanted, replace=False).tolist()), wanted / len(numbers)
