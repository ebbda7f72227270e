"""For a mention that the ranker cannot judge alone: candidates by likeness, and what that adds to their scores.

`python -m training.inexact` fits the addition, on top of the ranker and of the weights of `match`.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from embedstore.vectors import Floats, Ints
from entitylink.evidence import likeness
from entitylink.evidence.features import COLUMN, NAME_WIDTH, shares_of
from entitylink.evidence.matches import NONE
from entitylink.evidence.networks import Network
from entitylink.evidence.variants import Query
from kbindex.core.arrays import Flags, is_among, is_first, place_in_run
from kbindex.snapshot import Snapshot

WEIGHTS_FILE = Path(__file__).with_name("inexact.safetensors")
_MOST_ADDED, _LEAST_ODDS = 8, -9
_OF_NAME = 7  # the first columns, which tell of the name as a whole in the row for none


class Alike(NamedTuple):
    """Rows of evidence, in the order of their keys: a name's place above an entity, which may be NONE."""

    keys: Ints
    rows: Floats
    is_added: Flags

    def rows_of(self, keys: Ints) -> Floats | None:
        """For one name's candidates and then its none. One that is not alike gets zeros, and a name not asked None."""
        is_known = is_among(keys, self.keys)
        return self.rows[self.keys.searchsorted(keys) * is_known] * is_known[:, None] if is_known[-1] else None


@cache
def shipped_network() -> Network:
    return Network.read(WEIGHTS_FILE)


def find_alike(kb: Snapshot, queries: Sequence[Query], asked: Ints) -> Alike:
    """For the names at the places `asked`."""
    chosen = [queries[at].name for at in asked.tolist()]
    owners, starts, entities, features = likeness.weigh(
        kb, chosen, np.full(len(asked), likeness.MOST_BEARERS), for_linking=True
    )
    scores, is_none = likeness.shipped_network()(features), entities == NONE
    odds = (scores - scores[is_none][owners]).clip(_LEAST_ODDS - 1, 10)
    among_entities = shares_of(np.where(is_none, np.float32(-60), odds), starts, owners)
    order, places = np.lexsort((-odds, is_none, owners)), np.empty(len(owners), np.int64)
    places[order] = place_in_run(is_first(owners))
    shapes = np.array([_shape(queries[at]) for at in asked.tolist()], np.float32)[owners]
    own = np.column_stack([odds / 5, shares_of(odds, starts, owners), among_entities, 1 / (1 + places) * ~is_none])
    is_added = (places < _MOST_ADDED) & (odds > _LEAST_ODDS) & (features[:, likeness.CODES_AGREE] > 0) & ~is_none
    return Alike(asked[owners] << 32 | entities, np.hstack([own, shapes, features], dtype=np.float32), is_added)


def inputs_of(features: Floats, alike: Floats) -> Floats:
    """What the network reads of one name's rows. Each is also told what the row for none has."""
    is_listed = (features[:, [COLUMN["proposed"]]] == 1).astype(np.float32)  # found as one of the user's names
    return np.hstack(
        [features[:, :NAME_WIDTH], is_listed, alike, np.broadcast_to(alike[-1, :_OF_NAME], (len(alike), _OF_NAME))]
    )


def _shape(query: Query) -> tuple[bool, ...]:
    """A term has words in lower case."""
    words = query.name.split()
    return words[-1].islower(), any(word.islower() for word in words), query.is_foreign
