"""Finding the stored mentions most like a vector: through an HNSW index over lists of them, or by a scan."""

import os
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec import Struct

from embedstore.hnsw import NearestIndex
from embedstore.sentences import sentence_around
from embedstore.storage.blocks import Blocks
from embedstore.storage.layout import Block, StoredDocument
from embedstore.storage.segments import CENTROIDS_FILE, INDEX_FOLDER, Segment, places_of, write_segment
from embedstore.vectors import Floats, unit_rows
from kbindex.core.arrays import Array
from kbindex.core.artefacts import load_artefact, save_artefact
from kbindex.core.checksums import is_folder_intact
from kbindex.core.errors import DamageError
from kbindex.core.progress import notice, progress
from kbindex.core.publish import discard, staged

SCANNED_MENTIONS, SCANNED_BLOCKS = 30_000, 4  # a store, and an end of one, too small to be worth indexing
_LISTS_READ, _MORE_FOR_A_SEGMENT = 24, 3


class Neighbour(Struct):
    text: str
    similarity: float
    sentence: str
    source: str
    document: str | int | None
    start: int
    end: int


class Neighbours:
    """The index as it was last seen. It takes in the blocks that have come since, when there are enough."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks, self._folder = blocks, blocks.folder / INDEX_FOLDER
        self._known: tuple[list[Segment], NearestIndex | None] = [], None

    def nearest(self, query: Floats, limit: int, exact: bool) -> list[Neighbour]:
        segments, index = ([], None) if exact else self._current()
        unindexed = self._blocks.each(self._blocks.numbers(_end(segments)), vectors=True, documents=False)
        scanned = [(np.empty(0, np.float32), np.empty((0, 4), np.uint32))]
        for block in (block for block in unindexed if block.mentions.serials):
            scanned = [_best([*scanned, (unit_rows(block.vectors) @ query, places_of(block))], limit)]
        firsts = np.cumsum([0, *(len(segment.centroids) for segment in segments)])
        wanted = _LISTS_READ + _MORE_FOR_A_SEGMENT * len(segments) + limit // 50
        while True:
            lists = index.search(query[None], wanted, 2 * wanted)[0][0] if index else np.empty(0, np.int64)
            owners = firsts.searchsorted(lists, "right") - 1
            found = [segments[at].scan(number - firsts[at], query) for at, number in zip(owners, lists, strict=True)]
            best = list(islice(self._still_stored([*scanned, *found], limit), limit))
            if len(best) == limit or wanted >= firsts[-1]:
                return best
            wanted *= 4  # most of these lists' documents have been removed

    def _still_stored(self, found: list[tuple[Floats, Array]], limit: int) -> Iterator[Neighbour]:
        @cache
        def documents(number: int) -> dict[int, StoredDocument]:
            return {stored.serial: stored for stored in self._blocks.documents(number)}

        done, total = 0, sum(len(scores) for scores, _ in found)
        while done < total:
            scores, places = _best(found, 4 * (done + limit))
            for score, (number, serial, start, end) in zip(scores[done:].tolist(), places[done:].tolist(), strict=True):
                if stored := documents(number).get(serial):
                    text, sentence = stored.text[start:end], sentence_around(stored.text, (start, end))
                    yield Neighbour(text, min(1, score), sentence, stored.source, stored.id, start, end)
            done = len(scores)

    def _current(self) -> tuple[list[Segment], NearestIndex | None]:
        manifest = self._blocks.manifest()
        if manifest.mentions > SCANNED_MENTIONS and self._is_behind(self._known[0]):
            from filelock import FileLock

            prefix = self._folder / manifest.id
            if not os.access(self._blocks.folder, os.W_OK):
                index = self._saved_index(segments := _chain(prefix))
                self._known = (segments if index else []), index
                return self._known
            self._folder.mkdir(exist_ok=True)
            with FileLock(self._folder / ".lock"):
                self._known = self._grown(prefix, _chain(prefix))
        return self._known

    def _is_behind(self, segments: list[Segment]) -> bool:
        return not segments or len(self._blocks.numbers(_end(segments))) > SCANNED_BLOCKS

    def _grown(self, prefix: Path, segments: list[Segment]) -> tuple[list[Segment], NearestIndex]:
        if self._is_behind(segments):
            last = self._blocks.numbers(_end(segments))[-1]
            # A small segment is made again with what follows it, so that there are never many.
            while segments and not segments[-1].is_full and 3 * segments[-1].end - segments[-1].start <= 2 * last:
                segments.pop()
            _keep_only(self._folder, segments)
            numbers = self._blocks.numbers(_end(segments))
            notice(f"Indexing the new mentions in {self._blocks.folder}.")
            with progress("Indexing", len(numbers), " blocks") as bar:

                def counted() -> Iterator[Block]:
                    for block in self._blocks.each(numbers, vectors=True, documents=False):
                        yield block
                        bar.update()

                blocks = counted()
                while segment := write_segment(prefix, _end(segments), blocks):
                    segments.append(segment)
        if not (index := self._saved_index(segments)):
            index = NearestIndex.build(np.concatenate([segment.centroids for segment in segments]), 100)
            with staged(self._folder / CENTROIDS_FILE) as draft:
                save_artefact(draft, [segment.folder.name for segment in segments], {"index": index.to_bytes()})
        return segments, index

    def _saved_index(self, segments: list[Segment]) -> NearestIndex | None:
        try:
            names, arrays = load_artefact(self._folder / CENTROIDS_FILE, list[str])
        except DamageError, FileNotFoundError:
            return None
        is_current = names == [segment.folder.name for segment in segments]
        return NearestIndex.from_bytes(arrays["index"], segments[0].centroids.shape[1]) if is_current else None


def _chain(prefix: Path) -> list[Segment]:
    """The sound segments that follow one another from the store's first block."""
    segments: list[Segment] = []
    while (folder := next(prefix.parent.glob(f"{prefix.name}-{_end(segments)}-*"), None)) and is_folder_intact(
        folder, True
    ):
        segments.append(Segment(folder))
    return segments


def _keep_only(folder: Path, segments: list[Segment]) -> None:
    for other in set(folder.glob("*/")) - {segment.folder for segment in segments}:
        discard(other)


def _end(segments: list[Segment]) -> int:
    return segments[-1].end if segments else 0


def _best(found: list[tuple[Floats, Array]], most: int) -> tuple[Floats, Array]:
    scores, places = (np.concatenate(columns) for columns in zip(*found, strict=True))
    (kept,) = np.nonzero(scores >= (np.partition(scores, -most)[-most] if len(scores) > most else -np.inf))
    kept = kept[np.argsort(-scores[kept], stable=True)[:most]]
    return scores[kept], places[kept]
