"""How a window's mentions and candidates bear on each other."""

from collections.abc import Sequence

import numpy as np

from embedstore.vectors import Floats, Ints
from entitylink.evidence.candidates import Candidates
from entitylink.evidence.profiles import Profile

_DENSE_UNDER = 20_000_000  # multiplications; one sentence should not wait for scipy to be imported


def voices_of(found: Sequence[Candidates]) -> tuple[Floats, Floats]:
    """How much each mention listens to each other: once to every other name, and to those right beside it."""
    numbers: dict[tuple[str, ...], int] = {}
    names = np.array([numbers.setdefault(own.words, len(numbers)) for own in found])
    words = [set(name) for name in numbers]
    # A name cannot vouch for itself, nor for its own short form.
    apart = np.array([[not (a <= b or b <= a) for b in words] for a in words])[names][:, names]
    at = np.arange(len(found))
    beside = apart * 0.6 ** abs(at[:, None] - at)
    return (apart / np.bincount(names)[names]).astype(np.float32), (
        beside / (beside.sum(1, keepdims=True) + 0.5)
    ).astype(np.float32)


def relations_of(profiles: list[Profile]) -> tuple[Floats, Floats, Floats]:
    """For each pair of entities: whether one links to the other, and the cosines of their links and classes."""
    count = len(profiles)
    owners = np.repeat(np.arange(count), [len(profile.links) for profile in profiles])
    own_codes = np.array([profile.code for profile in profiles], np.uint64)
    codes, columns = np.unique(
        np.concatenate([own_codes, *(profile.links for profile in profiles)]), return_inverse=True
    )
    entity_at = np.full(len(codes), -1)
    entity_at[columns[:count]] = np.arange(count)
    targets = entity_at[columns[count:]]
    linked = np.zeros((count, count), np.float32)
    linked[owners[targets >= 0], targets[targets >= 0]] = 1
    rarity = 1 / np.log2(2 + np.concatenate([profile.link_inlinks for profile in profiles]).astype(np.float32))
    class_numbers: dict[str, int] = {}
    pairs = np.array(
        [
            (at, class_numbers.setdefault(name, len(class_numbers)))
            for at, p in enumerate(profiles)
            for name in p.classes
        ],
        np.int64,
    ).reshape(-1, 2)
    return (
        np.maximum(linked, linked.T),
        _cosines(owners, columns[count:], rarity.astype(np.float32), count),
        _cosines(pairs[:, 0], pairs[:, 1], np.ones(len(pairs), np.float32), count),
    )


def _cosines(rows: Ints, columns: Ints, values: Floats, count: int) -> Floats:
    values = (values / np.sqrt(np.bincount(rows, values**2, count))[rows]).astype(np.float32)
    width = int(columns.max(initial=0)) + 1
    if count * count * width < _DENSE_UNDER:
        dense = np.bincount(rows * width + columns, values, count * width).reshape(count, width).astype(np.float32)
        return dense @ dense.T
    from scipy.sparse import csr_array

    matrix = csr_array((values, columns, np.searchsorted(rows, np.arange(count + 1))), shape=(count, width))
    return (matrix @ matrix.T).toarray()  # type: ignore[no-any-return]
