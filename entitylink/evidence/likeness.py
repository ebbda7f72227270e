"""How likely a name that stands alone is to mean each entity whose names are like it. `training.matching` fits this."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from embedstore.vectors import Floats, Ints
from entitylink.evidence.features import best_of
from entitylink.evidence.matches import NONE, Matches
from entitylink.evidence.networks import Network
from kbindex.catalogue.layer import FAME_STEP, NEWCOMER
from kbindex.core.arrays import Flags, is_first
from kbindex.legal_forms import without_legal_form
from kbindex.likeness.measures import MEASURES
from kbindex.names import loose_words
from kbindex.snapshot import Snapshot

type Sieve = Callable[
    [Ints, Ints, Ints], Flags
]  # which to keep, given the places of names, entities, and their spellings

WEIGHTS_FILE = Path(__file__).with_name("likeness.safetensors")
MOST_BEARERS, EVERY_BEARER = 8, 1 << 31  # of one spelling, the best known first
_SPELLINGS = 24
_LEADING = [MEASURES.index(name) for name in ("trigrams", "letters", "our_words", "their_words")]
CODES_AGREE, SAME_LETTERS = MEASURES.index("codes_agree"), MEASURES.index("same_letters")


@cache
def shipped_network() -> Network:
    return Network.read(WEIGHTS_FILE)


def weigh(
    kb: Snapshot, names: Sequence[str], most_bearers: Ints, sieve: Sieve | None = None, for_linking: bool = False
) -> Matches:
    """Each name's rows of evidence: one for each entity, and a last for none."""
    words = [loose_words(name) for name in names]
    bare = [without_legal_form(own) for own in words]
    # A legal form may be the KB's own, another or missing, so such a name is sought both ways.
    twice = [at for at, own in enumerate(bare) if own != words[at]]
    of_name = np.array([*range(len(names)), *twice], np.int64)
    index = kb.likeness_for_linking if for_linking else kb.likeness
    assert index
    alike, measures = index.alike([*words, *(bare[at] for at in twice)], _SPELLINGS, most_bearers[of_name])
    exact, _ = kb.bearers(names, most_bearers.tolist())
    # The KB's least prominent entities are found only as they are written.
    owners, entities = (
        np.concatenate([of_name[alike.asked], exact.asked]),
        np.concatenate([alike.entities, exact.entities]),
    )
    pairs = np.concatenate([alike.pairs, len(measures) + exact.asked])
    is_label = np.concatenate([alike.is_alias == 0, exact.sources == 0])
    (kept,) = np.nonzero(sieve(owners, entities, pairs)) if sieve else (np.arange(len(owners)),)
    table = np.vstack([measures, np.ones((len(names), len(MEASURES)), np.float32)])[pairs[kept]]
    found = _by_entity(
        kb, len(names), owners[kept], entities[kept], table, is_label[kept], pairs[kept] >= len(measures)
    )
    shapes = np.array([(min(len(own), 6) / 3, min(sum(map(len, own)), 30) / 15) for own in bare], np.float32)
    size = np.full((len(found.owners), 1), np.clip(np.log10(1 + index.size), 2, 6) / 3, np.float32)
    return found._replace(features=np.hstack([found.features, shapes[found.owners], size]))


def _by_entity(
    kb: Snapshot, count: int, owners: Ints, entities: Ints, table: Floats, is_label: Flags, is_exact: Flags
) -> Matches:
    """An entity has the measures of its likest spelling, and how its others and its rivals' compare."""
    keys = np.concatenate([owners << 32 | entities, np.arange(count) << 32 | NONE])
    rows = np.zeros((len(keys), len(MEASURES) + 2), np.float32)
    rows[: len(table)] = np.column_stack([table, is_label, is_exact])
    likeness = rows[:, _LEADING].mean(1)
    order = np.lexsort((-likeness - rows[:, -1] - rows[:, -2] / 100, keys))
    (firsts,) = np.nonzero(is_first(keys[order]))
    keys, best, likeness = keys[order[firsts]], rows[order[firsts]], likeness[order]
    owners, entities = keys >> 32, keys & NONE
    starts, is_entity = owners.searchsorted(np.arange(count)), entities != NONE
    support = np.log1p(np.add.reduceat(likeness**2, firsts) - likeness[firsts] ** 2)
    steps = kb.fames(entities)
    fame = (FAME_STEP * steps * (steps != NEWCOMER)).astype(np.float32)
    leading = np.column_stack(
        [np.maximum.reduceat(rows[order][:, _LEADING], firsts), best[:, -1], best[:, SAME_LETTERS]]
    )
    tops, likeness = best_of(leading, starts, owners), likeness[firsts]
    rivals = np.add.reduceat(np.exp(12 * (likeness - best_of(likeness, starts, owners))) * is_entity, starts)[owners]
    own = np.column_stack([best, support, np.minimum(fame, 8) / 4, leading - tops]) * is_entity[:, None]
    features = np.column_stack([own, tops, np.log1p(rivals), ~is_entity])
    return Matches(owners, starts, entities, features.astype(np.float32))
