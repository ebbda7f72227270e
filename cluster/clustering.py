"""Clustering: making a store's clusters, and showing them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from cluster.saved import DEFAULT_NAME, SavedClustering
from cluster.settings import (
    Anchoring,
    Assignment,
    ClusterSettings,
    Describing,
    Distance,
    Linkage,
    Method,
    Nodes,
    Weighting,
)
from embedstore.store import Store, StoreLike
from kbindex.core.errors import StorageError
from kbindex.core.files import PathLike
from kbindex.kb import KnowledgeBase, KnowledgeBaseLike, optional_kb
from kbindex.options import distinct

if TYPE_CHECKING:
    from cluster.graph.statistics import GraphStatistics


class Clustering(SavedClustering):
    """Clusters of a store's unambiguous mentions. A store holds several, each under its name."""

    @classmethod
    def build(
        cls,
        kb: KnowledgeBaseLike,
        store: StoreLike,
        name: str = DEFAULT_NAME,
        *,
        thesis: bool = False,
        rebuild: bool = False,
        anchors: Anchoring | None = None,
        nodes: Nodes | None = None,
        method: Method | None = None,
        describer: Describing | None = None,
        assign: Assignment | None = None,
        centre: bool | None = None,
        k: int | None = None,
        min_similarity: float | None = None,
        weighting: Weighting | None = None,
        rounds: int | None = None,
        linkage: Linkage | None = None,
        distance: Distance | None = None,
        threshold: float | None = None,
        seed: int | None = None,
        max_mentions: int | None = None,
        sources: str | Iterable[str] = (),
    ) -> Self:
        """Cluster a store's anchors. Called again, it lets newer mentions join, unless `rebuild` is set.

        The options are those of `kbindex cluster`. None stands for its default, or with `thesis` for the thesis's.
        """
        from cluster.building import build

        settings = ClusterSettings.of(
            thesis,
            anchors=anchors,
            nodes=nodes,
            method=method,
            describer=describer,
            assign=assign,
            centre=centre,
            k=k,
            min_similarity=min_similarity,
            weighting=weighting,
            rounds=rounds,
            linkage=linkage,
            distance=distance,
            threshold=threshold,
            seed=seed,
            max_mentions=max_mentions,
            sources=tuple(map(str, distinct(sources))),
        )
        kb, store = KnowledgeBase.of(kb), Store.of(store)
        build(kb, store, name, settings, rebuild)
        return cls.open(kb, store, name)

    def statistics(self) -> "GraphStatistics":
        """The graph's degrees, components and bridges, and its small-world measures."""
        from cluster.graph.statistics import graph_statistics

        if not self.summary.edges:
            raise StorageError(f"The clustering {self.name!r} has no edges, so there is no graph to measure.")
        return graph_statistics(self.summary.nodes, self.arrays["edges"], self.summary.settings.seed)

    def export(self, path: PathLike, kb: "KnowledgeBaseLike | None" = None) -> None:
        """Write the graph as .graphml, or the clusters as .csv. Given a KB, ids are brought up to date."""
        from cluster.report.exporting import export

        export(self, path, optional_kb(kb))

    def report(self, path: PathLike, kb: "KnowledgeBaseLike | None" = None, *, overwrite: bool = False) -> None:
        """Write one self-contained HTML page."""
        from cluster.report.page import write_report

        write_report(self, path, optional_kb(kb), overwrite)
