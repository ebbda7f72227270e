"""Describer: what a mention is, from the clusters alone, so that it works for names that the KB lacks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from msgspec import UNSET, Struct
from numpy.typing import NDArray

from cluster.describe.kinds import shared_kinds
from cluster.saved import DEFAULT_NAME, SavedClustering
from embedstore import Store
from embedstore.annotated import Annotated, FoundMention
from embedstore.corpora.corpus import CorpusLike, as_documents, with_progress
from embedstore.documents import Document, Span, as_document
from embedstore.pipeline import Encoded, Pipeline
from embedstore.store import StoreLike
from kbindex.core.errors import StorageError
from kbindex.kb import KnowledgeBaseLike, optional_kb
from kbindex.options import distinct

NEAREST_CLUSTERS = 3
_DESCRIPTIONS = 9
_VOTERS, _GUESSERS = 100, 25  # a linker guesses at so many names that it asks fewer
_TEMPERATURE = 0.12


class _Hit(NamedTuple):
    """A prototype near a mention. `name` is -1 for a whole cluster's centroid."""

    similarity: float
    cluster: int
    name: int
    clustering: int


class NearCluster(Struct):
    clustering: str
    id: int
    similarity: float


class DescribedMention(FoundMention):
    descriptions: list[str]
    clusters: list[NearCluster]

    def caption(self) -> str:
        return f"guess: {self.descriptions[0]}" if self.descriptions else "no guess"


class Describer:
    """Guesses what kind of thing each mention is, from a store's clusters alone."""

    def __init__(self, clusterings: Sequence[SavedClustering], pipeline: Pipeline) -> None:
        self.clusterings, self.pipeline = clusterings, pipeline
        for clustering in clusterings:
            if not (pipeline.encoder and pipeline.encoder.agrees_with(clustering.store.manifest.encoder)):
                raise StorageError(
                    f"{clustering.store.path} was made with another encoder, so its clusters do not compare."
                )

    def __repr__(self) -> str:
        return f"<Describer of {', '.join(f'{each.store.path} ({each.name})' for each in self.clusterings)}>"

    @classmethod
    def open(
        cls,
        kb: KnowledgeBaseLike | None,
        store: StoreLike,
        clusterings: str | Iterable[str] = DEFAULT_NAME,
        *,
        other_stores: Iterable[StoreLike] = (),
        finder: str | None = None,
    ) -> Describer:
        """Search the named clusterings together, and with them the default one of each other store."""
        kb, store = optional_kb(kb), Store.of(store)
        opened = [SavedClustering.open(kb, store, name) for name in distinct(clusterings)]
        for other in map(Store.of, other_stores):
            opened.append(SavedClustering.open(kb, other))
            opened[-1].name = str(other.path)
        return cls(opened, store.pipeline(kb, finder))

    def describe(self, text: str | Document, spans: Iterable[Span] | None = None) -> Annotated[DescribedMention]:
        """Describe a text's mentions. Without `spans`, which are (start, end) pairs, they are found."""
        return self.annotate(self.pipeline.encode([as_document(text, spans)])[0])

    def describe_corpus(self, corpus: CorpusLike) -> Iterator[Annotated[DescribedMention]]:
        """`describe` for each document of files, a DataFrame or a list, in order and as they are asked for."""
        batches = self.pipeline.stream(with_progress(as_documents(corpus), "Describing"))
        return (self.annotate(encoded) for batch in batches for encoded in batch)

    def annotate(self, encoded: Encoded) -> Annotated[DescribedMention]:
        """Describe a document that has its vectors already, such as one of `Store.documents`."""
        text, identifier = encoded.document.text, encoded.document.id
        mentions = [
            DescribedMention(start, end, text[start:end], *described)
            for (start, end), described in zip(encoded.spans, self.describe_vectors(encoded.vectors), strict=True)
        ]
        return Annotated(id=UNSET if identifier is None else identifier, text=text, mentions=mentions)

    def describe_vectors(self, vectors: NDArray[Any]) -> list[tuple[list[str], list[NearCluster]]]:
        """For each vector its descriptions, best first, and its nearest clusters."""
        return [self._conclude(hits) for hits in self._hits(vectors, _VOTERS)]

    def guesses(self, vectors: NDArray[Any]) -> list[str | None]:
        """For each vector the kind of thing that its neighbours share, whichever describer made the clusters."""
        return [next(iter(shared_kinds(self._voters(hits), 1)), None) for hits in self._hits(vectors, _GUESSERS)]

    def _hits(self, vectors: NDArray[Any], count: int) -> list[list[_Hit]]:
        hits: list[list[_Hit]] = [[] for _ in vectors]
        for which, clustering in enumerate(self.clusterings if len(vectors) else ()):
            prototypes = clustering.prototypes
            rows, similarities = prototypes.nearest(vectors, count)
            columns = similarities.tolist(), prototypes.clusters[rows].tolist(), prototypes.names[rows].tolist()
            for own, vector, *found in zip(hits, vectors, *columns, strict=True):
                if vector.any():
                    own += map(_Hit, *found, repeat(which))
        return [sorted(own, reverse=True)[:count] for own in hits]

    def _voters(self, hits: list[_Hit]) -> list[tuple[str, float]]:
        """Each entity's description once, weighted by how near its names lie."""
        voters: dict[str, tuple[str, float]] = {}
        for hit in hits:
            clustering, weight = (
                self.clusterings[hit.clustering],
                math.exp((hit.similarity - hits[0].similarity) / _TEMPERATURE),
            )
            for name in [hit.name] if hit.name >= 0 else clustering.some_names[hit.cluster]:
                entity = clustering.texts.entities[name]
                voters[entity] = clustering.texts.descriptions[name], weight + voters.get(entity, ("", 0))[1]
        return list(voters.values())

    def _conclude(self, hits: list[_Hit]) -> tuple[list[str], list[NearCluster]]:
        nearest: dict[tuple[int, int], NearCluster] = {}
        voting, of_clusters = [], []
        for hit in hits:
            clustering = self.clusterings[hit.clustering]
            votes = clustering.summary.settings.describer == "vote"
            if votes:
                voting.append(hit)
            if len(nearest) < NEAREST_CLUSTERS and (hit.clustering, hit.cluster) not in nearest:
                nearest[hit.clustering, hit.cluster] = NearCluster(
                    clustering.name, hit.cluster, round(hit.similarity, 4)
                )
                of_clusters += [] if votes else clustering.texts.cluster_descriptions[hit.cluster]
        descriptions = dict.fromkeys(shared_kinds(self._voters(voting), _DESCRIPTIONS) + of_clusters)
        return list(descriptions)[:_DESCRIPTIONS], list(nearest.values())
