"""Names' bearers and loose forms in bulk, entities' fame, and the links between them, from memory-mapped files."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbindex.names import without_accents
from kbindex.query.matching import Matcher
from kbindex.relations.folders import derived_folder
from kbindex.relations.forms import FORM_FIELDS, MATCH_MASK, NEWCOMER, Bearers, Form, Forms, Match
from kbindex.storage.generations import Generation
from kbindex.storage.index import HASH_MASK, PLAIN_PREFIX, POSTING_FIELDS, Index, key_hash

_FORM_MASK = 2**64 - 1 - MATCH_MASK
_POSTING = np.dtype([(name, f"<{kind}") for name, kind in POSTING_FIELDS.items()])


class _Layer:
    def __init__(self, generation: Generation, layer: str, index: Index) -> None:
        folder = derived_folder(generation, layer)
        self.stamp, self.first = generation.manifest.stamps[layer], generation.first_number(layer)
        self.index, self.postings = index, np.frombuffer(index.postings, _POSTING)
        self.codes, self.forms = _mapped(folder / "form_codes", "<u8"), _mapped(folder / "forms", FORM_FIELDS)
        self.links, self.link_starts = _mapped(folder / "links", "<u8"), _mapped(folder / "link_starts", "<u8")
        self.inlinks, self.link_inlinks = _mapped(folder / "inlinks", "<u4"), _mapped(folder / "link_inlinks", "<u4")
        self.fames, self.fame_counts = _mapped(folder / "fames", "u1"), _mapped(folder / "fame_counts", "<i8")
        self.shadowed = _mapped(folder / "shadowed", "<u4")
        self.person_words = frozenset((folder / "person_words").read_text("utf-8", "replace").split())


def _mapped(path: Path, dtype: Any) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)


def _expanded(starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For every place in some ranges, which range it is in, and the place."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(sizes) + sizes)[owners]


def _accented_or_not(key: str) -> list[str]:
    plain = without_accents(key)
    return [key, PLAIN_PREFIX + plain] + [plain] * (plain != key)


class Relations:
    def __init__(self, generation: Generation, matcher: Matcher) -> None:
        indexes = zip(generation.manifest.layers, filter(None, (matcher.main, matcher.changes)), strict=True)
        self._key = matcher.key
        self._layers = [_Layer(generation, layer, index) for layer, index in indexes][::-1]
        self.person_words = self._layers[0].person_words
        counts = sum(layer.fame_counts[:NEWCOMER] for layer in self._layers)
        self.at_least_as_famous: NDArray[np.int64] = np.cumsum(np.flip(counts))[::-1]

    def bearers(self, names: Sequence[str], most: Sequence[int]) -> tuple[Bearers, NDArray[np.bool_]]:
        """Each name's most popular bearers, with or without its accents, and whether it has a marker."""
        keys = [(at, key) for at, name in enumerate(names) for key in _accented_or_not(self._key(name))]
        owners, codes = np.array([at for at, _ in keys], np.int64), [key_hash(key) & HASH_MASK for _, key in keys]
        spellings = np.array([key_hash(name) & 0xFFFFFFFF for name in names], np.uint32)
        parts, is_marked = [], np.zeros(len(names), bool)
        for layer in self._layers:
            found = np.array([layer.index.find(code) or (0,) * 5 for code in codes], np.int64).reshape(-1, 5)
            start, end, markers_start, markers_end, _ = found.T
            runs, places = _expanded(start, np.minimum(end - start, np.array(most, np.int64)[owners]))
            rows, asked = layer.postings[places], owners[runs]
            parts.append([asked, rows["entity"], rows["source"], rows["spelling"] == spellings[asked]])
            marked, places = _expanded(markers_start, markers_end - markers_start)
            is_marked[owners[marked[~self._is_shadowed(layer.postings[places]["entity"])]]] = True
        return Bearers(*self._current(parts)), is_marked

    def forms(self, forms: Sequence[str], most: NDArray[np.int64]) -> Forms:
        """Where each form occurs. `most` has a row for each: how many of the best known to take of each `Match`."""
        codes, parts = np.array([key_hash(form) & _FORM_MASK for form in forms], np.uint64), []
        for layer in self._layers:
            following = layer.codes.take(layer.codes.searchsorted(codes), mode="clip") if layer.codes.size else ~codes
            (present,) = np.nonzero(following ^ codes <= MATCH_MASK)
            bounds = layer.codes.searchsorted(codes[present, None] + np.arange(len(Match) + 1, dtype=np.uint64))
            runs, places = _expanded(bounds[:, :-1].ravel(), np.minimum(np.diff(bounds), most[present]).ravel())
            rows, (asked, matches) = layer.forms[places], np.divmod(runs, len(Match))
            parts.append([present[asked], rows["entity"], matches, rows["words"], rows["is_label"]])
        return Forms(*self._current(parts))

    def forms_of_name(self, words: list[str], most: int) -> list[Form]:
        found = self.forms(["".join(words)], np.full((1, len(Match)), most))
        return list(map(Form, *(column.tolist() for column in found[1:]), strict=False))

    def probe(self, form: str) -> tuple[bool, bool]:
        """Whether a form is some name's whole, and whether it is some name's first words."""
        code, is_whole, opens = key_hash(form) & _FORM_MASK, False, False
        for layer in self._layers:
            codes = layer.codes.data
            if (at := bisect_left(codes, code)) < len(codes) and codes[at] <= code + Match.FIRST_WORDS:
                is_whole |= codes[at] == code
                at = bisect_left(codes, code + Match.FIRST_WORDS, at)
                opens |= at < len(codes) and codes[at] == code + Match.FIRST_WORDS
        return is_whole, opens

    def fames(self, numbers: NDArray[np.int64]) -> NDArray[np.uint8]:
        fames = np.zeros(len(numbers), np.uint8)
        for layer in self._layers:
            inside = (numbers >= layer.first) & (numbers < layer.first + len(layer.fames))
            fames[inside] = layer.fames[numbers[inside] - layer.first]
        return fames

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

    def _is_shadowed(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        shadowed, numbers = self._layers[0].shadowed, numbers.astype(np.uint32)
        if not shadowed.size:
            return np.zeros(len(numbers), bool)
        return np.asarray(shadowed.take(shadowed.searchsorted(numbers), mode="clip") == numbers)

    def _current(self, parts: list[list[NDArray[Any]]]) -> NDArray[np.int64]:
        """The layers' columns as one, without the entities that an update replaced. Theirs is the second column."""
        columns = np.hstack([np.array(part, np.int64) for part in parts])
        return columns[:, ~self._is_shadowed(columns[1])]
