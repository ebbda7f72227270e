"""Vectors of what the KB says of an entity. Each is made when first needed."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from embedstore.models.builtin.entities import entity_vectors
from embedstore.models.builtin.tokens import DIMENSIONS
from embedstore.models.encoders import EncoderSpec, load_encoder
from embedstore.storage.layout import digest
from embedstore.storage.vector_cache import VectorCache
from embedstore.vectors import unit_rows
from entitylink.evidence.profiles import Profile, Profiles
from kbindex.core.tasks import core_count

DEFAULT_ENTITY_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_REMEMBERED = 60_000
_ZEROS = np.zeros((2, DIMENSIONS), np.float32)


class BuiltinVectors:
    """These cost too little to be worth keeping on disk."""

    def __init__(self, profiles: Profiles) -> None:
        self._profiles = profiles
        self._recent: dict[int, NDArray[np.float32]] = {}

    def of(self, profiles: Sequence[Profile]) -> NDArray[np.float32]:
        return self.with_and_without_label(profiles)[:, 0]

    def with_and_without_label(self, profiles: Sequence[Profile | None]) -> NDArray[np.float32]:
        """None gets zeros."""
        recent = self.load(filter(None, profiles))
        return np.array([recent[profile.number] if profile else _ZEROS for profile in profiles])

    def load(self, profiles: Iterable[Profile]) -> dict[int, NDArray[np.float32]]:
        if len(self._recent) > _REMEMBERED // 2:
            self._recent = {}
        recent = self._recent
        if missing := {profile.number: profile for profile in profiles if profile.number not in recent}:
            recent |= zip(missing, entity_vectors(list(map(self._profiles.fields, missing.values()))), strict=True)
        return recent


class CachedVectors:
    """Another encoder's vectors are kept in the store under their text, so that a newer KB reuses them."""

    def __init__(self, profiles: Profiles, spec: EncoderSpec, store_folder: Path) -> None:
        self._profiles, self.spec = profiles, spec
        self._cache = VectorCache(store_folder, digest(spec.revision, spec.layer, size=8).hex())
        self._recent: dict[int, NDArray[np.float32]] = {}

    def of(self, profiles: Sequence[Profile]) -> NDArray[np.float32]:
        recent = self.load(profiles)
        return np.stack([recent[profile.number] for profile in profiles])

    def load(self, profiles: Iterable[Profile]) -> dict[int, NDArray[np.float32]]:
        if len(self._recent) > _REMEMBERED:
            self._recent = {}
        recent = self._recent
        missing = {self._profiles.kb.cache_key(p.number): p for p in profiles if p.number not in recent}
        if missing:
            pointers = self._cache.get(missing)
            vectors = self._cache.get(pointers.values())
            if unknown := {key: profile for key, profile in missing.items() if pointers.get(key) not in vectors}:
                texts = {key: self._profiles.text(profile) for key, profile in unknown.items()}
                pointers |= {key: digest(text) for key, text in texts.items()}
                vectors |= self._vectors_of({pointers[key]: text for key, text in texts.items()})
                self._cache.put(
                    {key: pointers[key] for key in texts} | {pointers[key]: vectors[pointers[key]] for key in texts}
                )
            packed = np.frombuffer(b"".join(vectors[pointers[key]] for key in missing), np.int8)
            rows = unit_rows(packed.reshape(-1, self.spec.dimensions))
            recent |= zip((profile.number for profile in missing.values()), map(np.copy, rows), strict=True)
        return recent

    def _vectors_of(self, texts: dict[bytes, str]) -> dict[bytes, bytes]:
        found = self._cache.get(texts)
        if new := [key for key in texts if key not in found]:
            vectors = load_encoder(self.spec, core_count()).encode_texts([texts[key] for key in new])
            packed = np.rint(127 * vectors / np.maximum(abs(vectors).max(1, keepdims=True), 1e-9)).astype(np.int8)
            found |= zip(new, (vector.tobytes() for vector in packed), strict=True)
        return found


type EntityVectors = BuiltinVectors | CachedVectors
