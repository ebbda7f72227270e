"""Vectors of what the KB says of an entity. Each is made when first needed, and kept in the store."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.blocks import digest
from embedstore.environment import Environment
from embedstore.models.encoders import EncoderSpec, load_encoder
from embedstore.store import unit_rows
from entitylink.profiles import Profile, Profiles
from kbindex.core.files import cache_folder
from kbindex.core.tasks import core_count

DEFAULT_ENTITY_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_REMEMBERED = 60_000


class EntityVectors:
    """Vectors are kept under their text, so that a newer KB reuses them. Entities point to their texts."""

    def __init__(self, profiles: Profiles, spec: EncoderSpec, store_folder: Path) -> None:
        self._profiles, self.spec = profiles, spec
        home = store_folder if os.access(store_folder, os.W_OK) else cache_folder()
        folder = home / "entity-vectors" / digest(spec.revision, spec.layer, size=8).hex()
        folder.mkdir(parents=True, exist_ok=True)
        self._environment = Environment.of(folder, {"texts": False, "vectors": False})
        self._recent: dict[int, NDArray[np.float32]] = {}

    def of(self, profiles: Sequence[Profile]) -> NDArray[np.float32]:
        recent = self.load(profiles)
        return np.stack([recent[profile.number] for profile in profiles])

    def load(self, profiles: Sequence[Profile]) -> dict[int, NDArray[np.float32]]:
        if len(self._recent) > _REMEMBERED:
            self._recent = {}
        recent = self._recent
        missing = {profile.number: profile for profile in profiles if profile.number not in recent}
        keys = {number: self._profiles.relations.stamp(number).encode() + number.to_bytes(4) for number in missing}
        tables = self._environment.tables

        def read(transaction: Any) -> dict[int, bytes]:
            pointers = ((number, transaction.get(key, db=tables["texts"])) for number, key in keys.items())
            return {number: transaction.get(text, db=tables["vectors"]) for number, text in pointers if text}

        found = self._environment.read(read) if missing else {}
        if len(found) < len(missing):
            self._make(
                {
                    keys[number]: self._profiles.text(profile)
                    for number, profile in missing.items()
                    if number not in found
                }
            )
            found = self._environment.read(read)
        if found:
            rows = unit_rows(np.frombuffer(b"".join(found.values()), np.int8).reshape(-1, self.spec.dimensions))
            recent |= zip(found, map(np.copy, rows), strict=True)
        return recent

    def _make(self, entities: dict[bytes, str]) -> None:
        tables = self._environment.tables
        keys = {text: digest(text) for text in entities.values()}
        new = self._environment.read(
            lambda t: [text for text, key in keys.items() if t.get(key, db=tables["vectors"]) is None]
        )
        vectors = load_encoder(self.spec, core_count()).encode_texts(new) if new else np.empty((0, 1), np.float32)
        packed = np.rint(127 * vectors / np.maximum(abs(vectors).max(1, keepdims=True), 1e-9)).astype(np.int8)

        def write(transaction: Any) -> None:
            for text, vector in zip(new, packed, strict=True):
                transaction.put(keys[text], vector.tobytes(), db=tables["vectors"])
            for key, text in entities.items():
                transaction.put(key, keys[text], db=tables["texts"])

        self._environment.write(write)
