"""Training with no labels: fit the context map to anchors, then to the links that it becomes sure of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cluster.clustering import Clustering
from embedstore import Store
from embedstore.store import unit_rows
from entitylink.context import ContextModel, Floats, inputs_of
from entitylink.entity_vectors import EntityVectors
from entitylink.evidence import Passage, Weigher, as_passage
from entitylink.profiles import Profile, Profiles
from kbindex.core.errors import InputError
from kbindex.core.progress import notice, progress

MOST_MENTIONS = 100_000
ROUNDS = 2
_SURE = 0.5
_RIDGE = 4.0
_MOST_CENTROIDS = 1000


@dataclass
class Example:
    passage: int
    mention: int
    entity: Profile
    weight: float


def sampled_passages(store: Store, most: int, seed: int) -> list[Passage]:
    share, rng = most / max(1, store.manifest.mentions), np.random.default_rng(seed)
    if share < 1:
        notice(f"Training on a seeded sample of about {most:,} of the store's {store.manifest.mentions:,} mentions.")
    chosen = [as_passage(encoded)[0] for encoded in store.documents() if encoded.spans and rng.random() < share]
    if not chosen:
        raise InputError(f"A sample of about {most:,} mentions took no document of {store.path}. Raise --max-mentions.")
    return chosen


def sure_links(weigher: Weigher, passages: Sequence[Passage]) -> Iterator[Example]:
    for number, weighed in enumerate(weigher.weigh(passages)):
        for at, mention in enumerate(weighed):
            if len(mention.beliefs) and (belief := float(mention.beliefs.max())) > _SURE:
                yield Example(number, at, mention.profiles[int(mention.beliefs.argmax())], belief)


def fit_context(
    weigher: Weigher,
    passages: Sequence[Passage],
    vectors: EntityVectors,
    profiles: Profiles,
    clustering: Clustering | None,
) -> tuple[ContextModel, int]:
    """The first round has no context, so its sure links are the unambiguous mentions and those that links settle."""
    model, examples = None, list[Example]()
    centre = sum(unit_rows(p.vectors).sum(0) for p in passages if p.vectors is not None) / sum(
        len(p.names) for p in passages
    )
    with progress("Training", ROUNDS * len(passages), " documents") as bar:
        for _ in range(ROUNDS):
            examples, done = [], bar.n
            for example in sure_links(replace(weigher, context=model, entity_vectors=vectors), passages):
                examples.append(example)
                bar.update(done + example.passage - bar.n)
            if not examples:
                raise InputError(
                    "No mention in the store can be linked with confidence, so there is nothing to learn from. "
                    "Embed more text, or use a KB that covers this corpus."
                )
            model = _fit(passages, examples, np.asarray(centre, np.float32), vectors)
            if clustering:
                _add_clusters(model, clustering, vectors, profiles)
    assert model
    return model, len(examples)


def _fit(passages: Sequence[Passage], examples: list[Example], centre: Floats, vectors: EntityVectors) -> ContextModel:
    distinct = {example.entity.number: example.entity for example in examples}
    slots = {number: at for at, number in enumerate(distinct)}
    raw = vectors.of(list(distinct.values()))
    width = raw.shape[1]
    model = ContextModel(
        centre,
        np.empty(0, np.float32),
        raw.sum(0) / (len(raw) + 1),
        np.empty((0, len(centre)), np.float32),
        np.empty((0, width), np.float32),
    )
    targets = model.centred(raw)
    topics = np.zeros((len(passages), width), np.float32)  # the mean of each document's entities, the surest foremost
    for example in examples:
        topics[example.passage] += example.weight**4 * targets[slots[example.entity.number]]
    topics = unit_rows(topics)
    uses = Counter(example.entity.number for example in examples)
    gram, cross = np.zeros((2 * len(centre),) * 2), np.zeros((2 * len(centre), 2 * width))
    for start in range(0, len(examples), 8192):
        part = examples[start : start + 8192]
        inputs = {number: inputs_of(passages[number].vectors, centre) for number in {e.passage for e in part}}  # type: ignore[arg-type]
        rows = np.stack([inputs[e.passage][e.mention] for e in part])
        # An entity that is mentioned often must not drown the others.
        weighted = rows * np.array([e.weight / uses[e.entity.number] ** 0.75 for e in part], np.float32)[:, None]
        gram += weighted.T @ rows
        cross += weighted.T @ np.hstack(
            [targets[[slots[e.entity.number] for e in part]], topics[[e.passage for e in part]]]
        )
    model.mapping = np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), cross).astype(np.float32)
    return model


def _add_clusters(model: ContextModel, clustering: Clustering, vectors: EntityVectors, profiles: Profiles) -> None:
    """The largest clusters' centroids, each with the mean vector of its members' entities."""
    kept = np.flatnonzero(clustering.member_clusters < _MOST_CENTROIDS)
    kept = kept[:: len(kept) // MOST_MENTIONS + 1]
    members = {
        (serial, start): (cluster, name)
        for (_, serial, start, _, name), cluster in zip(
            clustering.arrays["places"][kept].tolist(), clustering.member_clusters[kept].tolist(), strict=True
        )
    }
    centroids = np.zeros((min(_MOST_CENTROIDS, clustering.summary.clusters), len(model.centre)), np.float32)
    for batch in clustering.store.batches():
        found = [
            (row, members[place][0])
            for row, place in enumerate(zip(batch.documents, batch.starts, strict=True))
            if place in members
        ]
        np.add.at(
            centroids,
            [cluster for _, cluster in found],
            unit_rows(batch.vectors[[row for row, _ in found]]) - model.centre,
        )
    named = [
        (cluster, profiles.kb.number_of(clustering.texts.entities[name]))
        for cluster, name in sorted(set(members.values()))
    ]
    known = [(cluster, profiles.get(number)) for cluster, number in named if number is not None]
    kinds = np.zeros((len(centroids), len(model.entity_centre)), np.float32)
    if known:
        np.add.at(
            kinds, [cluster for cluster, _ in known], model.centred(vectors.of([profile for _, profile in known]))
        )
    model.centroids, model.centroid_entities = unit_rows(centroids), unit_rows(kinds)
