"""Deriving a layer's forms: hashed a batch of names at a time, spilled by their first bits, and sorted by parts."""

from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from kbindex.catalogue.layer import Layer
from kbindex.catalogue.ranking import Ranking
from kbindex.core import tasks
from kbindex.core.arrays import Array, ArrayFolder, Ints, column, is_first, place_in_run, text_buffers
from kbindex.core.progress import progress
from kbindex.core.publish import scratch_folder
from kbindex.names import KEY_WORDS_SQL
from kbindex.relations import policy
from kbindex.relations.forms import MOST_FORMS, Match
from kbindex.relations.hashing import Hashes, Words, form_hash
from kbindex.relations.table import HEADER_FILE, MATCH_BITS, MOST_WORDS, SHAPE_BITS, Header
from kbindex.storage.database import Connection, attach, quoted_list, threads_of
from kbindex.storage.generations import Generation
from kbindex.storage.streaming import name_batches

_FORMS_IN_PART, _FORMS_IN_BUCKET, _FORMS_OF_SPLIT_NAME = 1 << 19, 8, 8
_NAMES = f"entity, (source != 'label')::UTINYINT AS is_alias, {KEY_WORDS_SQL} AS words"


def write_forms(connection: Connection, generation: Generation, layer: Layer, main: Header | None, to: Path) -> None:
    """What descriptions teach is learnt from the `main` layer, and holds for the one above it."""
    tables, size = attach(connection, generation, layer.name), layer.end - layer.first
    person_words, demonyms = (main.person_words, main.demonyms) if main else policy.learnt(connection, tables)
    expected = len(layer.name_entities) * (1 + _FORMS_OF_SPLIT_NAME * min(1, policy.ENTITIES_WITH_PARTS / size))
    part_bits = max(1, int(expected / _FORMS_IN_PART).bit_length())
    with scratch_folder(to) as folder, tasks.threads(threads_of(connection)) as runner:
        scratch, arrays = ArrayFolder(folder), ArrayFolder(to)
        forms = _Forms(layer, scratch, part_bits)
        names = name_batches(connection, "Indexing parts of names", f"{tables}.names", _NAMES)
        bounds = [forms.spill(*forms.adjectives(connection, tables, demonyms))]
        bounds += [forms.spill(*found) for _, found in runner.map(forms.of_names, names)]
        bucket_bits = max(part_bits, (scratch.size("hashes") // _FORMS_IN_BUCKET).bit_length() - 1)
        header = Header(bucket_bits, size.bit_length(), person_words, demonyms)
        sort = partial(forms.sorted_part, header, np.array(bounds), scratch.mapped("hashes"), scratch.mapped("details"))
        arrays.append(buckets=np.zeros(1, np.uint32))
        with progress("Sorting parts of names", 1 << part_bits, " parts") as bar:
            for _, (entries, sizes) in runner.map(sort, range(1 << part_bits)):
                arrays.append(buckets=np.cumsum(sizes, dtype=np.uint32) + arrays.size("entries"), entries=entries)
                bar.update()
    (to / HEADER_FILE).write_bytes(msgspec.json.encode(header))


class _Forms:
    """A spilled form is a hash with its match in the last bits, and details: its entity's rank and its name's shape."""

    def __init__(self, layer: Layer, scratch: ArrayFolder, part_bits: int) -> None:
        self._layer, self._scratch, self._part_bits = layer, scratch, part_bits
        self._ranking = Ranking(layer, scratch)

    def of_names(self, batch: Any) -> tuple[Hashes, Hashes, Ints]:
        words = Words(str(text_buffers(batch["words"])[1], "utf-8"))
        ranks = self._ranking.ranks[column(batch, "entity") - self._layer.first].astype(np.uint64)
        shapes = column(batch, "is_alias") * (MOST_WORDS + 1) + np.minimum(words.sizes, MOST_WORDS).astype(np.uint8)
        found = words.forms(ranks < policy.ENTITIES_WITH_PARTS)
        names, hashes, matches = map(np.concatenate, zip(*found, strict=True))
        return self._by_part(hashes, matches, (ranks << SHAPE_BITS | shapes)[names])

    def adjectives(
        self, connection: Connection, tables: str, demonyms: list[tuple[str, str]]
    ) -> tuple[Hashes, Hashes, Ints]:
        wanted = f"SELECT unnest({quoted_list({country for _, country in demonyms})})"
        query = f"""
            SELECT coalesce(same_as, id) AS known, number FROM {tables}.entities
            WHERE kind = 'entity' AND known IN ({wanted})
        """
        numbers = dict(connection.execute(query).fetchall())
        pairs = [(form_hash(form), numbers[country]) for form, country in demonyms if country in numbers]
        hashes, entities = np.array(pairs, np.uint64).reshape(-1, 2).T
        ranks = self._ranking.ranks[entities - self._layer.first].astype(np.uint64)
        return self._by_part(hashes, np.uint64(Match.ADJECTIVE), ranks << SHAPE_BITS | 1)

    def _by_part(self, hashes: Hashes, matches: Any, details: Array) -> tuple[Hashes, Hashes, Ints]:
        """The forms of bearers in the order of their parts, and where each part starts."""
        parts = np.where(
            details >> SHAPE_BITS < self._ranking.bearers, hashes >> 64 - self._part_bits, 1 << self._part_bits
        )
        parts = parts.astype(np.uint16)
        bounds = np.concatenate([[0], np.cumsum(np.bincount(parts, minlength=1 << self._part_bits))])
        bounds = bounds[: (1 << self._part_bits) + 1]
        order = np.argsort(parts, stable=True)[: bounds[-1]]
        return (hashes >> MATCH_BITS << MATCH_BITS | matches)[order], details[order], bounds

    def spill(self, hashes: Hashes, details: Hashes, bounds: Ints) -> Ints:
        start = self._scratch.size("hashes")
        self._scratch.append(hashes=hashes, details=details)
        return start + bounds

    def sorted_part(
        self, header: Header, bounds: Ints, hashes: Hashes, details: Hashes, part: int
    ) -> tuple[Array, Ints]:
        """A part's entries, and the sizes of its buckets."""
        pieces = [slice(*pair) for pair in bounds[:, part : part + 2].tolist()]
        hashes, details = (np.concatenate([spilled[piece] for piece in pieces]) for spilled in (hashes, details))
        hashes &= np.uint64(header.hash_mask | (1 << MATCH_BITS) - 1)
        # A hash and its details overflow a word, but its place among the hashes and its details do not.
        order = np.argsort(hashes)
        hashes = hashes[order]
        opens = is_first(hashes)
        details = np.sort(np.cumsum(opens, dtype=np.uint64) << header.match_shift | details[order])
        (kept,) = np.nonzero(is_first(details >> SHAPE_BITS))  # an entity's aliases often share a part
        kept = kept[place_in_run(opens[kept]) < MOST_FORMS]
        hashes, details = hashes[kept], details[kept] % (1 << header.match_shift)
        entries = (hashes & header.hash_mask) << header.bucket_bits | hashes % (1 << MATCH_BITS) << header.match_shift
        entries |= details % (1 << SHAPE_BITS) << header.entity_bits | self._ranking.rows[details >> SHAPE_BITS]
        buckets = 1 << header.bucket_bits - self._part_bits
        return entries, np.bincount((hashes >> 64 - header.bucket_bits).astype(np.int64) % buckets, minlength=buckets)
