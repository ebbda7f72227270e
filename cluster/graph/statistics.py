"""A graph's shape: degrees, components, bridges, and the small-world measures S and omega."""

import numpy as np
from msgspec import Struct
from scipy.sparse import csgraph, csr_array

from cluster.graph.whispers import adjacency
from embedstore.vectors import Floats, Ints
from kbindex.core.compiling import compiled

_PATH_SOURCES = 200
_PATH_WORK = 2e8  # edges visited, which bounds the sources in a large graph
_REFERENCE_GRAPHS = 3


class GraphStatistics(Struct):
    """Path lengths, S and omega are those of the largest component. They are None where it is too small."""

    nodes: int
    edges: int
    mean_degree: float
    largest_degree: int
    components: int
    largest_component: int
    bridges: int
    clustering: float
    transitivity: float
    path_length: float
    s: float | None
    omega: float | None


def graph_statistics(size: int, edges: Ints, seed: int = 0) -> GraphStatistics:
    rng, graph = np.random.default_rng(seed), adjacency(size, edges)
    degrees = np.diff(graph.indptr)
    components, core = _largest_component(graph)
    clustering, transitivity = _clustering(core)
    path, core_degrees = _path_length(core, rng), np.diff(core.indptr)
    randoms = [_largest_component(_random_graph(core_degrees, rng))[1] for _ in range(_REFERENCE_GRAPHS)]
    random_path = float(np.mean([_path_length(random, rng) for random in randoms]))
    random_transitivity = float(np.mean([_clustering(random)[1] for random in randoms]))
    lattice_clustering = _clustering(adjacency(len(core_degrees), _lattice(np.sort(core_degrees)[::-1].copy())))[0]
    return GraphStatistics(
        nodes=size,
        edges=len(edges),
        mean_degree=float(degrees.mean()),
        largest_degree=int(degrees.max()),
        components=components,
        largest_component=core.shape[0],
        bridges=_count_bridges(graph.indptr, graph.indices),
        clustering=clustering,
        transitivity=transitivity,
        path_length=path,
        s=transitivity / random_transitivity * random_path / path if random_transitivity else None,
        omega=random_path / path - clustering / lattice_clustering if lattice_clustering else None,
    )


def _largest_component(graph: csr_array) -> tuple[int, csr_array]:
    count, labels = csgraph.connected_components(graph, directed=False)
    inside = np.flatnonzero(labels == np.bincount(labels).argmax())
    return int(count), graph[inside][:, inside]


def _clustering(graph: csr_array) -> tuple[float, float]:
    """The mean of the local clustering coefficients, and the share of connected triples that close."""
    degrees = np.diff(graph.indptr).astype(np.float64)
    triangles, pairs = _triangles(graph.indptr, graph.indices), degrees * (degrees - 1) / 2
    return float((triangles / np.maximum(pairs, 1)).mean()), float(triangles.sum() / max(pairs.sum(), 1))


def _path_length(graph: csr_array, rng: np.random.Generator) -> float:
    size = graph.shape[0]
    sources = rng.permutation(size)[: int(np.clip(_PATH_WORK / max(1, graph.nnz), 10, _PATH_SOURCES))]
    lengths = [csgraph.shortest_path(graph, "D", unweighted=True, indices=source).sum() for source in sources]
    return float(np.mean(lengths) / max(1, size - 1))


def _random_graph(degrees: Ints, rng: np.random.Generator) -> csr_array:
    """The same degrees with the edges' ends paired at random, less the few loops and repeats."""
    pairs = np.sort(rng.permutation(np.repeat(np.arange(len(degrees)), degrees)).reshape(-1, 2), axis=1)
    codes = np.unique((pairs[:, 0] << 32 | pairs[:, 1])[pairs[:, 0] != pairs[:, 1]])
    return adjacency(len(degrees), np.column_stack([codes >> 32, codes & 0xFFFFFFFF]))


@compiled
def _lattice(free: Ints) -> Ints:
    """The same degrees along a line, each node joined to the next ones that have room."""
    edges, count = np.empty((free.sum() // 2, 2), np.int64), 0
    for node in range(len(free)):
        other = node + 1
        while free[node] and other < len(free):
            if free[other]:
                edges[count, 0], edges[count, 1] = node, other
                count += 1
                free[node] -= 1
                free[other] -= 1
            other += 1
    return edges[:count]


@compiled
def _triangles(starts: Ints, neighbours: Ints) -> Floats:
    size = len(starts) - 1
    counts, marked_by = np.zeros(size, np.float32), np.full(size, -1)
    ranks = (starts[1:] - starts[:-1]).astype(np.int64) * size + np.arange(size)
    for node in range(size):  # each triangle is found from its corner of highest degree, so hubs stay cheap
        around = neighbours[starts[node] : starts[node + 1]]
        marked_by[around] = node
        for second in around:
            if ranks[second] < ranks[node]:
                for third in neighbours[starts[second] : starts[second + 1]]:
                    if marked_by[third] == node and ranks[third] < ranks[second]:
                        counts[node] += 1
                        counts[second] += 1
                        counts[third] += 1
    return counts


@compiled
def _count_bridges(starts: Ints, neighbours: Ints) -> int:
    """Tarjan's method, without recursion."""
    size = len(starts) - 1
    entered, lowest, parents, following = (
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
        np.full(size, -1),
        starts.copy(),
    )
    clock = bridges = 0
    for root in range(size):
        node = -1 if entered[root] else root
        while node >= 0:
            if not entered[node]:
                clock += 1
                entered[node] = lowest[node] = clock
            if following[node] < starts[node + 1]:
                other = neighbours[following[node]]
                following[node] += 1
                if not entered[other]:
                    parents[other], node = node, other
                elif other != parents[node]:
                    lowest[node] = min(lowest[node], entered[other])
            else:
                child, node = node, parents[node]
                if node >= 0:
                    lowest[node] = min(lowest[node], lowest[child])
                    bridges += lowest[child] > entered[node]
    return bridges
