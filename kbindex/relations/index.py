"""Loose forms of names, and links between entities, from memory-mapped files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbindex.relations.folders import derived_folder
from kbindex.relations.forms import FORM_FIELDS, LONGEST_PART, Form
from kbindex.storage.generations import Generation
from kbindex.storage.index import key_hash


class _Layer:
    def __init__(self, generation: Generation, layer: str) -> None:
        folder = derived_folder(generation, layer)
        self.stamp = generation.manifest.stamps[layer]
        self.first = generation.first_number(layer)
        self.codes, self.forms = _mapped(folder / "form_codes", "<u8"), _mapped(folder / "forms", FORM_FIELDS)
        self.links, self.link_starts = _mapped(folder / "links", "<u8"), _mapped(folder / "link_starts", "<u8")
        self.inlinks, self.link_inlinks = _mapped(folder / "inlinks", "<u4"), _mapped(folder / "link_inlinks", "<u4")
        self.person_words = frozenset((folder / "person_words").read_text("utf-8", "replace").split())


def _mapped(path: Path, dtype: Any) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)


class Relations:
    def __init__(self, generation: Generation, is_shadowed: Callable[[int], bool]) -> None:
        self._is_shadowed = is_shadowed
        self._layers = [_Layer(generation, layer) for layer in reversed(generation.manifest.layers)]
        self.person_words = self._layers[0].person_words

    def forms(self, words: list[str], most: int) -> list[Form]:
        """The names that have these loose words as their whole, a part or an abbreviation; the prominent first."""
        found = self._forms("".join(words), most)
        if len(words) > LONGEST_PART:
            ends = {form.entity for form in self._forms("".join(words[-LONGEST_PART:]), most)}
            starts = self._forms("".join(words[:LONGEST_PART]), most)
            found += [form for form in starts if form.entity in ends and form.words > len(words)]
        return found

    def links(self, number: int) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
        """The codes of the entities that this one links to, and how many links each of them gets in all."""
        layer = self._layer(number)
        start, end = layer.link_starts[number - layer.first : number - layer.first + 2].tolist()
        return layer.links[start:end], layer.link_inlinks[start:end]

    def inlinks(self, number: int) -> int:
        layer = self._layer(number)
        return int(layer.inlinks[number - layer.first])

    def stamp(self, number: int) -> str:
        return self._layer(number).stamp

    def _layer(self, number: int) -> _Layer:
        return self._layers[0] if number >= self._layers[0].first else self._layers[1]

    def _forms(self, form: str, most: int) -> list[Form]:
        code, found = np.uint64(key_hash(form)), list[Form]()
        for layer in self._layers:
            start = int(layer.codes.searchsorted(code))
            end = start + int(layer.codes[start : start + most].searchsorted(code, "right"))
            found += map(Form._make, layer.forms[start:end].tolist())
        return [form for form in found if not self._is_shadowed(form.entity)] if len(self._layers) > 1 else found
