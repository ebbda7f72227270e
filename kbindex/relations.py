"""Loose forms of names, and links between entities, from a memory-mapped index that is derived on first use."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbindex.core.files import cache_folder
from kbindex.core.publish import staged
from kbindex.matching import ID, KIND, Matcher
from kbindex.storage.index import key_hash
from kbindex.storage.manifest import Generation
from kbindex.storage.relations_writer import FORM, LONGEST_PART, write_relations

if TYPE_CHECKING:
    from kbindex.kb import KnowledgeBase

_VERSION = 1


class Form(NamedTuple):
    """How a form occurs in one of an entity's names, and how many words that name has."""

    entity: int
    match: int
    words: int
    is_label: int


class _Layer:
    def __init__(self, generation: Generation, layer: str) -> None:
        from filelock import FileLock

        name = f"{generation.manifest.stamps[layer]}-{_VERSION}"
        folder = generation.root / "derived" / name
        if not folder.exists() and not os.access(generation.root, os.W_OK):
            folder = cache_folder() / "derived" / name
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not folder.exists():
                    with staged(folder) as draft:
                        write_relations(generation, layer, draft)
        self.stamp = generation.manifest.stamps[layer]
        self.first = generation.first_number(layer)
        self.codes, self.forms = _mapped(folder / "form_codes", "<u8"), _mapped(folder / "forms", FORM)
        self.links, self.link_starts = _mapped(folder / "links", "<u8"), _mapped(folder / "link_starts", "<u8")
        self.inlinks, self.link_inlinks = _mapped(folder / "inlinks", "<u4"), _mapped(folder / "link_inlinks", "<u4")
        self.person_words = frozenset((folder / "person_words").read_text(encoding="utf-8").split())


def _mapped(path: Path, dtype: Any) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)


class Relations:
    def __init__(self, generation: Generation, matcher: Matcher) -> None:
        self.matcher = matcher
        self._layers = [_Layer(generation, layer) for layer in reversed(generation.manifest.layers)]
        self.person_words = self._layers[0].person_words

    @classmethod
    def open(cls, kb: "KnowledgeBase") -> "Relations":
        kb = kb if kb.generation.folder.exists() else kb.refreshed()
        return cls(kb.generation, kb.matcher)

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

    def target(self, code: int) -> int | None:
        """The entity that a link leads to, through any merges."""
        for index in (self.matcher.changes, self.matcher.main):
            if index and (found := index.find(code)):
                card = index.card(number := index.entities[found[0]])
                return self.matcher.number_of(card[ID]) if card[KIND] else number
        return None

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
        return [form for form in found if not self.matcher.is_shadowed(form.entity)] if self.matcher.changes else found
