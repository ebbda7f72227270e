"""From anchors to clusters: the neighbour graph, the ways to cut it, and its statistics."""
