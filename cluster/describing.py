"""Describer: what a mention is, from the clusters alone, so that it works for names that the KB lacks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import UNSET, Struct
from numpy.typing import NDArray

from cluster.clustering import DEFAULT_NAME, Clustering
from cluster.phrases import most_typical
from embedstore import Store
from embedstore.annotated import Annotated, FoundMention
from embedstore.corpora.corpus import CorpusLike, as_documents, with_progress
from embedstore.documents import Document, Span, as_document
from embedstore.pipeline import Encoded, Pipeline
from kbindex import KnowledgeBase
from kbindex.core.errors import StorageError
from kbindex.core.files import PathLike
from kbindex.options import distinct

NEAREST_CLUSTERS = 3
_VOTERS = 30
_TEMPERATURE = 0.12


class NearCluster(Struct):
    clustering: str
    id: int
    similarity: float


class DescribedMention(FoundMention):
    descriptions: list[str]
    clusters: list[NearCluster]

    def caption(self) -> str:
        return self.descriptions[0] if self.descriptions else "?"


class Describer:
    def __init__(self, clusterings: Sequence[Clustering], pipeline: Pipeline) -> None:
        self.clusterings, self.pipeline = clusterings, pipeline
        for clustering in clusterings:
            if clustering.store.manifest.encoder != pipeline.encoder:
                raise StorageError(
                    f"{clustering.store.path} was made with another encoder, so its clusters do not compare."
                )

    @classmethod
    def open(
        cls,
        kb: KnowledgeBase | None,
        store: Store | PathLike,
        clusterings: str | Iterable[str] = DEFAULT_NAME,
        *,
        other_stores: Iterable[Store | PathLike] = (),
        finder: str | None = None,
    ) -> "Describer":
        """Search the named clusterings together, and with them the default one of each other store."""
        store = Store.of(store)
        opened = [Clustering.open(kb, store, name) for name in distinct(clusterings)]
        for other in map(Store.of, other_stores):
            opened.append(Clustering.open(kb, other))
            opened[-1].name = str(other.path)
        return cls(opened, store.pipeline(kb, finder))

    def describe(self, text: str | Document, spans: Iterable[Span] | None = None) -> Annotated[DescribedMention]:
        return self.annotate(self.pipeline.encode([as_document(text, spans)])[0])

    def describe_corpus(self, corpus: CorpusLike) -> Iterator[Annotated[DescribedMention]]:
        for batch in self.pipeline.stream(with_progress(as_documents(corpus), "Describing")):
            yield from map(self.annotate, batch)

    def annotate(self, encoded: Encoded) -> Annotated[DescribedMention]:
        text, identifier = encoded.document.text, encoded.document.id
        mentions = [
            DescribedMention(start, end, text[start:end], *described)
            for (start, end), described in zip(encoded.spans, self.describe_vectors(encoded.vectors), strict=True)
        ]
        return Annotated(id=UNSET if identifier is None else identifier, text=text, mentions=mentions)

    def describe_vectors(self, vectors: NDArray[Any]) -> list[tuple[list[str], list[NearCluster]]]:
        """For each vector its descriptions, best first, and its nearest clusters."""
        hits: list[list[tuple[float, int, int, int]]] = [[] for _ in vectors]
        for which, clustering in enumerate(self.clusterings if len(vectors) else ()):
            prototypes = clustering.prototypes
            rows, similarities = prototypes.nearest(vectors, _VOTERS)
            columns = similarities.tolist(), prototypes.clusters[rows].tolist(), prototypes.names[rows].tolist()
            for own, vector, *found in zip(hits, vectors, *columns, strict=True):
                own += (
                    [(s, which, cluster, name) for s, cluster, name in zip(*found, strict=True)] if vector.any() else []
                )
        return [self._conclude(sorted(own, reverse=True)[:_VOTERS]) for own in hits]

    def _conclude(self, hits: list[tuple[float, int, int, int]]) -> tuple[list[str], list[NearCluster]]:
        votes: dict[str, float] = {}
        nearest: dict[tuple[int, int], NearCluster] = {}
        of_clusters = []
        for similarity, which, cluster, name in hits:
            clustering = self.clusterings[which]
            if clustering.summary.settings.describer == "vote":
                text = clustering.texts.descriptions[name]
                votes[text] = votes.get(text, 0) + math.exp((similarity - hits[0][0]) / _TEMPERATURE)
            if len(nearest) < NEAREST_CLUSTERS and (which, cluster) not in nearest:
                nearest[which, cluster] = NearCluster(clustering.name, cluster, round(similarity, 4))
                of_clusters += clustering.texts.cluster_descriptions[cluster]
        return list(dict.fromkeys(most_typical(votes) + of_clusters))[: NEAREST_CLUSTERS**2], list(nearest.values())
