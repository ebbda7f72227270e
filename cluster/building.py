"""Making a clustering, and letting later mentions join one."""

from pathlib import Path

import msgspec
import numpy as np

from cluster.describe import phrases
from cluster.describe.kinds import shared_kinds
from cluster.describe.prototypes import Prototypes
from cluster.graph.members import Members, gather
from cluster.graph.neighbours import nearest_mentions
from cluster.graph.places import NAME, SERIAL
from cluster.graph.whispers import chinese_whispers, merged_edges
from cluster.saved import SavedClustering, Summary, Texts, clusterings
from cluster.settings import ClusterSettings
from embedstore import Store
from embedstore.storage.folder import Provenance
from embedstore.vectors import Floats, Ints, unit_rows
from kbindex.core.artefacts import Arrays, as_json_array
from kbindex.core.errors import DamageError, InputError
from kbindex.core.progress import notice
from kbindex.core.publish import require_disk, scratch_folder, sole_writer
from kbindex.kb import KnowledgeBase
from kbindex.names import name_key

_MOST_VOTERS = 50_000  # the most mentioned names
_FEWEST_TO_CENTRE = 10  # names; the mean of fewer would cancel what they have to say


def build(kb: KnowledgeBase, store: Store, name: str, settings: ClusterSettings, rebuild: bool) -> None:
    shelf = clusterings(store)
    shelf.require_writable(name)
    with sole_writer(store.path, "store"):
        manifest = store.manifest
        require_disk(store.path, 2 * manifest.encoder.dimensions * min(manifest.mentions, settings.max_mentions))
        _require_sources(store, settings)
        earlier = _earlier(store, name) if shelf.path(name).exists() and not rebuild else None
        provenance = Provenance.now(kb, manifest)
        with scratch_folder(store.path) as scratch:
            made = earlier and _join(earlier, kb, settings, provenance, scratch)
            summary, arrays = made or _make(kb, store, settings, provenance, scratch)
        shelf.save(name, summary, arrays)


def _earlier(store: Store, name: str) -> SavedClustering | None:
    try:
        return SavedClustering.open(None, store, name)
    except DamageError:
        notice(f"The clustering {name!r} is damaged, so the clusters are made anew.")
        return None


def _require_sources(store: Store, settings: ClusterSettings) -> None:
    if lacking := next((source for source in settings.sources if not store.has_source(source)), None):
        held = {stored.source for number in store.blocks.numbers() for stored in store.blocks.documents(number)}
        raise InputError(f"{store.path} has no source {lacking!r}. Its sources are {', '.join(sorted(held)[:10])}.")


def _make(
    kb: KnowledgeBase, store: Store, settings: ClusterSettings, provenance: Provenance, scratch: Path
) -> tuple[Summary, Arrays]:
    members = gather(kb.snapshot, store, settings, scratch)
    if not members.names:
        raise InputError(
            f"None of the {store.manifest.mentions:,} mentions in {store.path} is unambiguous in {kb.path}"
            f"{' after vetting' if settings.anchors == 'vetted' else ''}, so there is nothing to cluster. Embed more "
            "text, or use a KB that covers this corpus."
        )
    names = members.places[:, NAME].copy()
    by_name = settings.nodes == "name" and settings.method != "none"
    nodes = names if by_name else np.arange(len(names))
    size = int(nodes.max()) + 1
    if settings.method == "agglomerative":
        from cluster.graph.hierarchy import require_small

        require_small(size)
    centre = np.zeros(members.vectors.shape[1], np.float32)
    if settings.centre and len(members.names) >= _FEWEST_TO_CENTRE:
        centre = members.sums(np.zeros_like(names), 1)[0] / len(names)
        members.recentre(centre)
    edges, weights = np.empty((0, 2), np.int64), np.empty(0, np.float32)
    if settings.method != "none":
        found, scores = nearest_mentions(members.vectors, names, settings.k, not by_name, settings.seed)
        edges, weights = merged_edges(nodes, found, scores, settings.min_similarity)
    clusters = _numbered_by_size(_labels(members, nodes, edges, weights, settings))
    texts = _texts(kb, members)
    node_names = np.arange(size) if by_name else names
    texts.cluster_descriptions = _descriptions(texts, clusters, node_names, settings.describer)
    arrays: Arrays = {"places": members.places, "member_clusters": clusters[nodes], "node_clusters": clusters}
    arrays |= {"node_names": node_names, "edges": edges, "weights": weights, "texts": as_json_array(texts)}
    arrays |= _prototypes(members, clusters[nodes], centre, settings).to_arrays()
    counts = len(names), len(members.names), size, len(edges), len(texts.cluster_descriptions)
    seen = store.manifest.documents_made, store.manifest.removed
    return Summary(settings, provenance, *counts, members.sampled_from, 0, *seen), arrays


def _descriptions(texts: Texts, clusters: Ints, node_names: Ints, describer: str) -> list[list[str]]:
    names: list[list[int]] = [[] for _ in range(int(clusters.max()) + 1)]
    for cluster, name in zip(clusters.tolist(), node_names.tolist(), strict=True):
        names[cluster].append(name)
    if describer != "vote":
        return phrases.DESCRIBERS[describer]([[texts.descriptions[name] for name in own] for own in names])
    by_entity = ({texts.entities[name]: (texts.descriptions[name], 1.0) for name in own} for own in names)
    return [shared_kinds(list(own.values()), phrases.PER_CLUSTER) for own in by_entity]


def _labels(members: Members, nodes: Ints, edges: Ints, weights: Floats, settings: ClusterSettings) -> Ints:
    size = int(nodes.max()) + 1
    if settings.method == "agglomerative":
        from cluster.graph.hierarchy import agglomerate

        return agglomerate(
            unit_rows(members.sums(nodes, size)), settings.linkage, settings.distance, settings.threshold
        )
    return chinese_whispers(size, edges, weights, settings.weighting, settings.rounds, settings.seed)


def _numbered_by_size(labels: Ints) -> Ints:
    _, dense, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[dense]


def _texts(kb: KnowledgeBase, members: Members) -> Texts:
    ids = [kb.snapshot.card(entity).id for entity in members.entities]
    return Texts(members.names, ids, list(map(kb.snapshot.description, members.entities)), [])


def _prototypes(members: Members, clusters: Ints, centre: Floats, settings: ClusterSettings) -> Prototypes:
    names = members.places[:, NAME]
    if settings.assign == "member" or settings.method == "none":
        return Prototypes.build(members.vectors, clusters, names, centre)
    if settings.describer != "vote":
        count = int(clusters.max()) + 1
        return Prototypes.build(members.sums(clusters, count), np.arange(count), np.full(count, -1), centre)
    voters, groups, sizes = np.unique(clusters << 32 | names, return_inverse=True, return_counts=True)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_VOTERS])
    slots = np.full(len(voters), -1)
    slots[kept] = np.arange(len(kept))
    return Prototypes.build(
        members.sums(slots[groups], len(kept)), voters[kept] >> 32, voters[kept] & 0xFFFFFFFF, centre
    )


def _join(
    earlier: SavedClustering, kb: KnowledgeBase, settings: ClusterSettings, provenance: Provenance, scratch: Path
) -> tuple[Summary, Arrays] | None:
    """The same clusters, without the removed mentions and with the new ones. None where they must be made anew."""
    old, store, texts = earlier.summary, earlier.store, earlier.texts
    same_kb = (old.provenance.kb_id, old.provenance.kb_generation) == (provenance.kb_id, provenance.kb_generation)
    if not old.sampled_from and old.mentions <= settings.max_mentions:  # neither limit makes a difference
        old.settings = msgspec.structs.replace(old.settings, max_mentions=settings.max_mentions)
    if old.settings != settings or not same_kb:
        notice("The settings or the KB have changed, so the clusters are made anew.")
        return None
    new = gather(kb.snapshot, store, settings, scratch, old.next_serial)
    staying = ~np.isin(earlier.arrays["places"][:, SERIAL], store.blocks.removed_since(old.removed))
    if not staying.any():
        return None
    key = str if settings.anchors == "exact" else name_key
    numbers = {key(name): number for number, name in enumerate(texts.names)}
    added = _texts(kb, new)
    for name, entity, description in zip(added.names, added.entities, added.descriptions, strict=True):
        if numbers.setdefault(key(name), len(numbers)) == len(texts.names):
            texts.names.append(name)
            texts.entities.append(entity)
            texts.descriptions.append(description)
    places = new.places.copy()
    places[:, NAME] = np.array([numbers[key(name)] for name in added.names], np.int64)[places[:, NAME]]
    if settings.nodes == "name" and settings.method != "none":  # a name stays in one cluster
        of_name = np.full(len(texts.names), -1)
        of_name[earlier.member_names] = earlier.member_clusters
        unplaced = np.unique(places[:, NAME][of_name[places[:, NAME]] < 0])
        of_name[unplaced] = _nearest_clusters(earlier, new.sums(places[:, NAME], len(of_name))[unplaced])
        clusters = of_name[places[:, NAME]]
    else:
        clusters = np.concatenate(
            [np.empty(0, np.int64), *(_nearest_clusters(earlier, part) for _, part in new.chunks())]
        )
    arrays = earlier.arrays | {
        "places": np.concatenate([earlier.arrays["places"][staying], places]),
        "member_clusters": np.concatenate([earlier.member_clusters[staying], clusters]),
        "texts": as_json_array(texts),
    }
    joined = old.joined + len(places)
    if len(places):
        notice(f"{len(places):,} new mentions joined the existing clusters. --rebuild makes the clusters anew.")
    changes = {"mentions": len(arrays["places"]), "names": len(texts.names), "joined": joined, "provenance": provenance}
    return msgspec.structs.replace(
        old, next_serial=store.manifest.documents_made, removed=store.manifest.removed, **changes
    ), arrays


def _nearest_clusters(clustering: SavedClustering, vectors: Floats) -> Ints:
    prototypes = clustering.prototypes
    return prototypes.clusters[prototypes.nearest(vectors, 1)[0][:, 0]] if len(vectors) else np.empty(0, np.int64)
