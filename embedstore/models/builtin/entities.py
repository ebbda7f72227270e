"""Vectors of what a KB says of entities, in the space of the built-in model's mentions."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain

import numpy as np

from embedstore.models.builtin import files
from embedstore.models.builtin.tokens import DIMENSIONS, FIELDS
from embedstore.vectors import Floats, unit_rows

_AT_ONCE = 64  # entities, so that the matrix of their fields by their pieces stays small


def entity_vectors(described: Sequence[tuple[str, str, str]]) -> Floats:
    """Two unit vectors for each entity's label, kind and links: with the label, and without it."""
    parts = (_vectors(described[at : at + _AT_ONCE]) for at in range(0, len(described), _AT_ONCE))
    return np.concatenate([np.empty((0, 2, DIMENSIONS), np.float32), *parts])


def _vectors(described: Sequence[tuple[str, str, str]]) -> Floats:
    fields = _fields([text for own in described for text in own]).reshape(len(described), -1)
    (first, bias), (out, out_bias), label_width = *_layers(), fields.shape[1] // FIELDS
    unlabelled = fields[:, label_width:] @ first[label_width:] + bias
    both = np.stack([unlabelled + fields[:, :label_width] @ first[:label_width], unlabelled], 1).reshape(-1, len(bias))
    direct, hidden = both[:, :DIMENSIONS], both[:, DIMENSIONS:]
    return unit_rows(direct + np.maximum(hidden, 0) @ out + out_bias).reshape(len(described), 2, DIMENSIONS)


def _fields(texts: list[str]) -> Floats:
    """The weighted mean of each text's pieces."""
    heads = files.heads()
    ids = [list(chain.from_iterable(map(_pieces, text.split()))) for text in texts]
    pieces, columns = np.unique(np.fromiter(chain.from_iterable(ids), np.int64), return_inverse=True)
    counts = np.zeros((len(texts), len(pieces)), np.float32)
    np.add.at(counts, (np.repeat(np.arange(len(texts)), list(map(len, ids))), columns), np.float32(1))
    words = files.dequantised("encoder/embeddings_0", pieces) - heads["entities.word_centre"]
    own = heads["entities.own"][pieces] * heads["entities.own_step"][pieces, None]
    importance = np.exp(heads["entities.importance"][pieces].astype(np.float32))
    return unit_rows((counts * importance) @ np.hstack([words / heads["entities.word_length"], own]))


@lru_cache(100_000)
def _pieces(word: str) -> tuple[int, ...]:
    """A KB's words repeat, and remembering them is twice as quick as tokenising whole texts."""
    return tuple(files.tokenizer().encode(word, add_special_tokens=False).ids)


@cache
def _layers() -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
    """The direct map and the hidden layer as one, and the layer after that."""
    hidden, bias = files.linear("entities.hidden")
    direct = files.heads()["entities.direct.weight"].astype(np.float32).T
    out, out_bias = files.linear("entities.out")
    return (np.hstack([direct, hidden]), np.pad(bias, (DIMENSIONS, 0))), (out / np.float32(4), out_bias / np.float32(4))
