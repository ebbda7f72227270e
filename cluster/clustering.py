"""Clustering: a named set of clusters in a store."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cluster.prototypes import Prototypes
from cluster.settings import ClusterSettings
from embedstore import Store
from embedstore.storefolder import Provenance, Shelf
from kbindex import KnowledgeBase
from kbindex.core.artefacts import Arrays, from_json_array
from kbindex.core.errors import StorageError
from kbindex.core.files import PathLike

if TYPE_CHECKING:
    from cluster.statistics import GraphStatistics

DEFAULT_NAME = "default"
_STANDING_NAMES = 10


class Summary(Struct):
    """`joined` counts the members that came after the clusters were made."""

    settings: ClusterSettings
    provenance: Provenance
    mentions: int
    names: int
    nodes: int
    edges: int
    clusters: int
    sampled_from: int | None
    joined: int
    next_serial: int


class Texts(Struct):
    """Each name with its entity's id and description, and each cluster's descriptions."""

    names: list[str]
    entities: list[str]
    descriptions: list[str]
    cluster_descriptions: list[list[str]]


class ClusterName(Struct):
    cluster: int
    name: str
    entity: str | None
    description: str
    mentions: int


def clusterings(store: Store) -> Shelf[Summary]:
    return Shelf(store.path, "clusterings", Summary)


class Clustering:
    def __init__(self, store: Store, name: str, summary: Summary, arrays: Arrays) -> None:
        self.store, self.name, self.summary, self.arrays = store, name, summary, arrays
        self.texts = from_json_array(arrays["texts"], Texts)

    @classmethod
    def open(cls, kb: KnowledgeBase | None, store: Store | PathLike, name: str = DEFAULT_NAME) -> "Clustering":
        store = Store.of(store)
        shelf = clusterings(store)
        if not shelf.path(name).exists():
            others = f" It has: {', '.join(shelf.names())}." if shelf.names() else ""
            raise StorageError(
                f"{store.path} has no clustering named {name!r}.{others} Make one with `kbindex cluster`."
            )
        summary, arrays = shelf.load(name)
        if kb:
            summary.provenance.require_related(
                kb, f"The clustering {name!r} in {store.path}", "run `kbindex cluster` again"
            )
        return cls(store, name, summary, arrays)

    @classmethod
    def build(
        cls,
        kb: KnowledgeBase,
        store: Store | PathLike,
        name: str = DEFAULT_NAME,
        *,
        thesis: bool = False,
        rebuild: bool = False,
        **settings: Any,
    ) -> "Clustering":
        """Cluster a store's anchors. Called again, it lets newer mentions join, unless `rebuild` is set."""
        from cluster.building import build

        store = Store.of(store)
        build(kb, store, name, ClusterSettings.of(thesis, settings), rebuild)
        return cls.open(kb, store, name)

    @cached_property
    def prototypes(self) -> Prototypes:
        return Prototypes.from_arrays(self.arrays)

    @cached_property
    def some_names(self) -> list[list[int]]:
        """The numbers of each cluster's first names, which stand for it."""
        names: list[list[int]] = [[] for _ in range(self.summary.clusters)]
        for cluster, name in zip(
            self.arrays["node_clusters"].tolist(), self.arrays["node_names"].tolist(), strict=True
        ):
            if len(names[cluster]) < _STANDING_NAMES:
                names[cluster].append(name)
        return names

    @property
    def member_names(self) -> NDArray[np.int64]:
        return self.arrays["places"][:, -1]

    @property
    def member_clusters(self) -> NDArray[np.int64]:
        return self.arrays["member_clusters"]

    def cluster_sizes(self) -> NDArray[np.int64]:
        """The nodes in each cluster."""
        return np.bincount(self.arrays["node_clusters"], minlength=self.summary.clusters)

    def names(self, kb: KnowledgeBase | None = None) -> Iterator[ClusterName]:
        """Each cluster's names. Given a KB, an id that it has since merged or deleted is replaced or dropped."""
        pairs, counts = np.unique(self.member_clusters << 32 | self.member_names, return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            name = pair & 0xFFFFFFFF
            entity: str | None = self.texts.entities[name]
            if kb and entity:
                entity = kb.current_id(entity)
            yield ClusterName(pair >> 32, self.texts.names[name], entity, self.texts.descriptions[name], count)

    def statistics(self) -> "GraphStatistics":
        from cluster.statistics import graph_statistics

        if not self.summary.edges:
            raise StorageError(f"The clustering {self.name!r} has no edges, so there is no graph to measure.")
        return graph_statistics(self.summary.nodes, self.arrays["edges"], self.summary.settings.seed)

    def export(self, path: PathLike, kb: KnowledgeBase | None = None) -> None:
        """Write the graph as .graphml, or the clusters as .csv."""
        from cluster.exporting import export

        export(self, path, kb)

    def report(self, path: PathLike, kb: KnowledgeBase | None = None, *, overwrite: bool = False) -> None:
        """Write one self-contained HTML page."""
        from cluster.report import write_report

        write_report(self, path, kb, overwrite)
