"""Deriving a layer's distinct spellings, each with its bearers, and the spellings that hold each trigram."""

from pathlib import Path

import numpy as np

from kbindex.catalogue.layer import Layer
from kbindex.catalogue.ranking import Ranking
from kbindex.core.arrays import ArrayFolder, Ints, Lists, chunks, column, is_first, text_buffers
from kbindex.core.progress import progress
from kbindex.core.publish import scratch_folder
from kbindex.likeness.grams import GRAMS, LONGEST_NAME, grams_of, letters_of
from kbindex.names import KEY_WORDS_SQL
from kbindex.relations import policy
from kbindex.storage.database import Connection, attach
from kbindex.storage.generations import Generation
from kbindex.storage.streaming import name_batches


def write_spellings(generation: Generation, layer: Layer, connection: Connection, to: Path) -> None:
    with scratch_folder(to) as folder:
        scratch, arrays = ArrayFolder(folder), ArrayFolder(to)
        ranking = Ranking(layer, scratch)
        _spool_names(connection, f"{attach(connection, generation, layer.name)}.names", layer, ranking, scratch)
        named = scratch.all()
        # Names are at most a few for each of the most prominent entities, so these fit in memory.
        order = np.lexsort((named["bearers"], named["hashes"]))
        opens, bearers = is_first(named["hashes"][order]), named["bearers"][order]
        is_kept = opens | is_first(bearers >> 1)
        arrays.append(
            bearers=(layer.first + ranking.rows[bearers[is_kept] >> 1]).astype(np.uint32),
            is_alias=(bearers[is_kept] & 1).astype(np.uint8),
            bearers_ends=np.flatnonzero(np.roll(opens[is_kept], -1)) + 1,
        )
        _write_letters(Lists(named["letters_ends"], named["letters"]), order[opens], arrays, scratch)
        _write_postings(scratch.sorted("postings"), arrays)


def _spool_names(connection: Connection, table: str, layer: Layer, ranking: Ranking, scratch: ArrayFolder) -> None:
    columns = f"entity, (source != 'label')::UTINYINT AS is_alias, {KEY_WORDS_SQL} AS words, hash(words) AS code"
    scratch.append_lists("letters", np.empty(0, np.int64), np.empty(0, np.uint16))
    scratch.append(hashes=np.empty(0, np.uint64), bearers=np.empty(0, np.uint32))
    for batch in name_batches(connection, "Reading spellings", table, columns):
        names = letters_of(str(text_buffers(batch["words"])[1], "utf-8"))
        ranks, sizes = ranking.ranks[column(batch, "entity") - layer.first], np.diff(names.ends, prepend=0)
        is_kept = (ranks < min(ranking.bearers, policy.ENTITIES_WITH_PARTS)) & (sizes > 1) & (sizes <= LONGEST_NAME)
        scratch.append_lists("letters", sizes[is_kept], names.values[np.repeat(is_kept, sizes)])
        scratch.append(hashes=column(batch, "code")[is_kept], bearers=(ranks << 1 | column(batch, "is_alias"))[is_kept])


def _write_letters(names: Lists, chosen: Ints, arrays: ArrayFolder, scratch: ArrayFolder) -> None:
    with progress("Indexing spellings", len(chosen), " names") as bar:
        for part in list(chunks(len(chosen), 1 << 16)) or [slice(0, 0)]:
            owners, places = names.places(chosen[part])
            sizes, letters = np.bincount(owners), names.values[places]
            arrays.append_lists("letters", sizes, letters)
            grams, owners = grams_of(Lists(np.cumsum(sizes), letters))
            scratch.append(postings=grams << 32 | part.start + owners)
            bar.update(len(sizes))


def _write_postings(postings: Ints, arrays: ArrayFolder) -> None:
    counts = np.zeros(GRAMS, np.int64)
    arrays.append(postings=np.empty(0, np.uint32))
    for part in chunks(len(postings)):
        distinct = postings[part][is_first(postings[max(0, part.start - 1) : part.stop])[bool(part.start) :]]
        arrays.append(postings=distinct.astype(np.uint32))
        counts += np.bincount(distinct >> 32, minlength=GRAMS)
    arrays.append(grams=np.flatnonzero(counts), gram_counts=counts[counts > 0])
