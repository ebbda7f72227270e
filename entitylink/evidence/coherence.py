"""How a window's mentions and candidates bear on each other."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from embedstore.vectors import Floats, unit_rows
from entitylink.evidence.candidates import Candidates
from entitylink.evidence.features import block, put
from entitylink.evidence.meaning import WITHOUT_LABEL
from entitylink.evidence.profiles import Profile
from entitylink.evidence.window import Window


def add_coherence(window: Window, is_joined: Sequence[bool], beliefs: Floats) -> None:
    """Compare each candidate with what the other mentions are believed to mean.

    `is_joined` says of each mention whether the next one follows it as "Texas" follows in "Paris, Texas".
    """
    mentions, entities, kinds = window.mentions, window.entities, window.entity_vectors()[:, WITHOUT_LABEL]
    (others, beside, is_namesake), (linked, links) = _voices(window.found), _relations(window.profiles)
    rarity = np.array([(1 + profile.degree) ** -0.5 for profile in window.profiles] + [0], np.float32)
    held = np.zeros((len(others), len(window.profiles) + 1), np.float32)
    held[mentions, entities] = beliefs
    heard, voices, meant = others @ held, others.sum(1, keepdims=True), held @ kinds
    joints = np.diag(np.array(is_joined[:-1], np.float32), 1)
    tables = [
        np.log1p(heard @ linked),
        np.log1p(10 * (heard * rarity) @ linked),
        2 * np.sqrt(heard @ links @ links.T / (voices + 1)),
        unit_rows(others @ meant) @ kinds.T,
        beside @ meant @ kinds.T,
        (joints + joints.T) @ held @ linked,
    ]
    values = np.stack([table[mentions, entities] for table in tables], 1)
    window.features[:, block("linked", len(tables))] = values
    window.features[:, block("linked_lead", len(tables) - 1)] = window.leads(values[:, :-1])
    namesakes: Floats = is_namesake - np.eye(len(others), dtype=np.float32)
    columns = {
        "voices": np.log1p(voices[mentions, 0]) / 2,
        "none_around": (heard[:, -1] / (voices[:, 0] + 1))[mentions],
        "same_name_belief": (namesakes @ held / np.maximum(namesakes.sum(1, keepdims=True), 1))[mentions, entities],
        "other_name_belief": (held.T[entities] * ~is_namesake[mentions]).max(1) * (entities >= 0),
    }
    put(window.features, columns)


def _voices(found: Sequence[Candidates]) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """How much each mention listens to each other name, once, and to those right beside it; and which share a name."""
    numbers: dict[tuple[str, ...], int] = {}
    names = np.array([numbers.setdefault(own.words, len(numbers)) for own in found])
    words, at = [set(name) for name in numbers], np.arange(len(names))
    # A name cannot vouch for itself, nor for its own short form.
    apart = np.array([[not (a <= b or b <= a) for b in words] for a in words])[names][:, names]
    others, beside = apart / np.bincount(names)[names], apart * 0.6 ** abs(at[:, None] - at)
    beside /= beside.sum(1, keepdims=True) + 0.5
    return others.astype(np.float32), beside.astype(np.float32), names[:, None] == names


def _relations(profiles: list[Profile]) -> tuple[Floats, Floats]:
    """Whether one entity links to another, and rows whose products are the cosines of their links. None comes last."""
    count = len(profiles)
    linked = np.zeros((count + 1, count + 1), np.float32)
    if not count:
        return linked, linked
    owners = np.repeat(np.arange(count), [len(profile.links) for profile in profiles])
    own_codes = np.array([profile.code for profile in profiles], np.uint64)
    codes, columns = np.unique(np.concatenate([own_codes, *(p.links for p in profiles)]), return_inverse=True)
    entity_at = np.full(len(codes), -1)
    entity_at[columns[:count]] = np.arange(count)
    columns = columns[count:]
    targets = entity_at[columns]
    linked[owners[targets >= 0], targets[targets >= 0]] = 1
    rarity = 1 / np.log2(2 + np.concatenate([profile.link_inlinks for profile in profiles]).astype(np.float32))
    rarity /= np.sqrt(np.bincount(owners, rarity**2, count))[owners]
    is_shared = np.bincount(columns, minlength=len(codes)) > 1  # the other links add to no cosine
    links, kept = np.zeros((count + 1, is_shared.sum()), np.float32), is_shared[columns]
    links[owners[kept], (np.cumsum(is_shared) - 1)[columns[kept]]] = rarity[kept]
    return np.maximum(linked, linked.T), links
