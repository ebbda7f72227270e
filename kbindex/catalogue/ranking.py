"""A layer's entities in order of prominence: by priority and then fame, and the bearers before all others."""

import numpy as np

from kbindex.catalogue.layer import POPULARITY_SHIFT, PRIORITY_SHIFT, Layer
from kbindex.core.arrays import ArrayFolder, chunks


class Ranking:
    """`rows` has the entities' rows in that order, and `ranks` each row's place in it."""

    def __init__(self, layer: Layer, scratch: ArrayFolder) -> None:
        size = len(layer.standings)
        for part in chunks(size):
            standings = ~layer.standings[part]
            worth = standings >> PRIORITY_SHIFT << POPULARITY_SHIFT | standings % (1 << POPULARITY_SHIFT)
            scratch.append(ranked=worth << 31 | np.arange(part.start, part.stop, dtype=np.uint64))
        self.rows, self.ranks = scratch.sorted("ranked"), scratch.zeros("ranks", size, np.uint32)
        for part in chunks(size):
            self.rows[part] %= 1 << 31
            self.ranks[self.rows[part]] = np.arange(part.start, part.stop)
        self.bearers = int(sum(np.count_nonzero(layer.standings[part]) for part in chunks(size)))
