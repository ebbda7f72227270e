"""A clustering as a store keeps it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cluster.describe.prototypes import Prototypes
from cluster.graph.places import NAME
from cluster.settings import ClusterSettings
from embedstore import Store
from embedstore.storage.folder import Provenance, Shelf
from embedstore.store import StoreLike
from kbindex.core.artefacts import Arrays, from_json_array
from kbindex.core.errors import StorageError
from kbindex.kb import KnowledgeBaseLike, optional_kb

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
    removed: int = 0  # as the store counted them then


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


class SavedClustering:
    def __init__(self, store: Store, name: str, summary: Summary, arrays: Arrays) -> None:
        self.store, self.name, self.summary, self.arrays = store, name, summary, arrays
        self.texts = from_json_array(arrays["texts"], Texts)

    def __repr__(self) -> str:
        summary = self.summary
        return (
            f"<Clustering {self.name!r} in {self.store.path}: {summary.names:,} names in {summary.clusters:,} clusters>"
        )

    @classmethod
    def open(cls, kb: KnowledgeBaseLike | None, store: StoreLike, name: str = DEFAULT_NAME) -> Self:
        """One of a store's clusterings. Given a KB, one that came from an unrelated KB is refused."""
        kb, store = optional_kb(kb), Store.of(store)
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
        return self.arrays["places"][:, NAME]

    @property
    def member_clusters(self) -> NDArray[np.int64]:
        return self.arrays["member_clusters"]

    def cluster_sizes(self) -> NDArray[np.int64]:
        """The nodes in each cluster."""
        return np.bincount(self.arrays["node_clusters"], minlength=self.summary.clusters)

    def names(self, kb: KnowledgeBaseLike | None = None) -> Iterator[ClusterName]:
        """Each cluster's names. Given a KB, an id that it has since merged or deleted is replaced or dropped."""
        kb = optional_kb(kb)
        pairs, counts = np.unique(self.member_clusters << 32 | self.member_names, return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            name = pair & 0xFFFFFFFF
            entity: str | None = self.texts.entities[name]
            if kb and entity:
                entity = kb.current_id(entity)
            yield ClusterName(pair >> 32, self.texts.names[name], entity, self.texts.descriptions[name], count)
