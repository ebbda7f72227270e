"""Examples as batches of tensors. A run of batches depends on the seed and its number alone, so training can resume."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from embedstore.models.builtin.tokens import BEGINS, CLOSING, FIELDS, INSIDE, OPENING, OUTSIDE, read_pieces, windows
from embedstore.vectors import Ints
from entitylink.evidence.profiles import Profiles
from kbindex.names import loose_words
from training.encoder.altering import Alterer
from training.encoder.labels import NOT_IN_KB, UNKNOWN, Example, Label
from training.encoder.network import BASE

IGNORED = -100
BATCH_PIECES, STEPS_PER_RUN = 2048, 50
_RIVALS, _RIVALS_KNOWN, _RANDOM_ENTITIES = 4, 24, 200
_INFERRED_WEIGHT, _NONE_WEIGHT = 0.6, 0.3


def make_tokenizer() -> Any:
    """The base model's, except that an emoji or another symbol never joins the word that it touches."""
    from tokenizers import Regex, Tokenizer, pre_tokenizers

    from embedstore.models import hub

    tokenizer = Tokenizer.from_file(str(hub.model_folder(BASE, None) / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    symbols = pre_tokenizers.Split(Regex(r"\p{S}"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([tokenizer.pre_tokenizer, symbols])
    tokenizer.encode_special_tokens = True
    return tokenizer


class _Window(NamedTuple):
    ids: Ints
    shapes: Ints
    tags: Ints
    mentions: list[tuple[int, int, Label, str]]


@dataclass
class Batch:
    """`pooling` averages each mention's pieces. `targets` count from 1, since 0 is "none of these"."""

    ids: Tensor
    shapes: Tensor
    is_piece: Tensor
    tags: Tensor
    pooling: Tensor
    types: Tensor
    targets: Tensor
    weights: Tensor
    entity_pieces: Tensor
    entity_offsets: Tensor


class Batches:
    def __init__(self, examples: Sequence[Example], profiles: Profiles, seed: int) -> None:
        self._examples, self._profiles, self._seed = examples, profiles, seed
        self._tokenizer, self._alterer = make_tokenizer(), Alterer(examples)
        self._uses = Counter(label.entity for example in examples for label in example.labels)
        self._entities = [
            n for (n,) in profiles.kb.select("SELECT number FROM entities WHERE kind = 'entity' ORDER BY 1")
        ]
        self._fields, self._rivals = cache(self._read_fields), cache(self._find_rivals)
        self._per_run = max(
            1, int(STEPS_PER_RUN * BATCH_PIECES * 4.3 * len(examples) / sum(len(e.text) for e in examples))
        )

    def from_step(self, step: int) -> Iterator[Batch]:
        for run in count(step // STEPS_PER_RUN):
            rng = self._alterer.rng = random.Random(f"{self._seed} {run}")
            examples = self._examples_of(run)
            altered = [self._alterer.alter(example) for example in examples]
            altered += [self._alterer.query(example) for example in rng.choices(examples, k=len(examples) // 2)]
            altered += [self._alterer.table() for _ in range(len(examples) // 20)]
            groups = list(_by_length(self._windows(altered)))
            rng.shuffle(groups)
            for at in range(STEPS_PER_RUN):
                batch = self._batch(groups[at % len(groups)], rng)
                if run * STEPS_PER_RUN + at >= step:
                    yield batch

    def _examples_of(self, run: int) -> list[Example]:
        places = [divmod(at, len(self._examples)) for at in range(run * self._per_run, (run + 1) * self._per_run)]
        orders = {
            epoch: np.random.default_rng([self._seed, epoch]).permutation(len(self._examples))
            for epoch, _ in (places[0], places[-1])
        }
        return [self._examples[orders.get(epoch, orders[places[0][0]])[at]] for epoch, at in places]

    def _windows(self, examples: list[Example]) -> Iterator[_Window]:
        for example, pieces in zip(examples, read_pieces(self._tokenizer, [e.text for e in examples]), strict=True):
            spans = np.array([(label.start, label.end) for label in example.labels], np.int64).reshape(-1, 2)
            ranges = list(zip(*(side.tolist() for side in pieces.covering(*spans.T)), example.labels, strict=True))
            tags = np.full(len(pieces.ids), OUTSIDE)
            for first, last, label in ranges:
                if label.is_name:
                    tags[first], tags[first + 1 : last] = BEGINS, INSIDE
            tags[~pieces.opens_word] = IGNORED
            for start, end in windows(pieces):
                inside = [
                    (first - start, last - start, label, example.text[label.start : label.end])
                    for first, last, label in ranges
                    if start <= first and last <= end
                ]
                yield _Window(pieces.ids[start:end], pieces.shapes[start:end], tags[start:end], inside)

    def _batch(self, group: list[_Window], rng: random.Random) -> Batch:
        width = max(len(window.ids) for window in group) + 2
        ids, shapes = np.zeros((2, len(group), width), np.int64)
        tags = np.full((len(group), width), IGNORED)
        mentions = [
            (row * width + 1 + a, row * width + 1 + b, label, name)
            for row, w in enumerate(group)
            for a, b, label, name in w.mentions
        ]
        for row, window in enumerate(group):
            ids[row, : len(window.ids) + 2] = OPENING, *window.ids, CLOSING
            shapes[row, 1 : len(window.ids) + 1], tags[row, 1 : len(window.ids) + 1] = window.shapes, window.tags
        pooling, slots = np.zeros((len(mentions), ids.size), np.float32), dict[int, int]()
        types, targets, weights = [], [], []
        for row, (first, last, label, name) in enumerate(mentions):
            pooling[row, first:last] = 1 / (last - first)
            types.append(label.type if label.type >= 0 else IGNORED)
            targets.append(1 + slots.setdefault(label.entity, len(slots)) if label.entity >= 0 else 0)
            weights.append(self._weight(label))
            rivals = self._rivals(name.lower()) if label.entity != UNKNOWN else []
            for rival in rivals[:1] + rng.sample(rivals[1:], min(_RIVALS - 1, len(rivals[1:]))):
                slots.setdefault(rival, len(slots))
        for entity in rng.choices(self._entities, k=_RANDOM_ENTITIES):
            slots.setdefault(entity, len(slots))
        fields = [field for entity in slots for field in self._fields(entity)]
        arrays = ids, shapes, ids > 0, tags, pooling, np.array(types, np.int64), np.array(targets, np.int64)
        entities = np.concatenate(fields).astype(np.int64), np.cumsum([0, *map(len, fields[:-1])])
        return Batch(*map(torch.from_numpy, (*arrays, np.array(weights, np.float32), *entities)))

    def _weight(self, label: Label) -> float:
        """An entity that is mentioned often must not drown the others."""
        if label.entity < 0:
            return _NONE_WEIGHT * (label.entity == NOT_IN_KB)
        return float(min(1, (20 / self._uses[label.entity]) ** 0.5) * (1 if label.is_linked else _INFERRED_WEIGHT))

    def _find_rivals(self, name: str) -> list[int]:
        """The entities whose names are or hold this one, or else share its last word."""
        kb, words = self._profiles.kb, loose_words(name)
        forms = (kb.forms(words, _RIVALS_KNOWN) + kb.forms(words[-1:], 4)) if words else []
        return list(dict.fromkeys(form.entity for form in forms))

    def _read_fields(self, entity: int) -> list[Ints]:
        texts = self._profiles.fields(self._profiles.get(entity))
        assert len(texts) == FIELDS
        return [np.array(self._tokenizer.encode(text, add_special_tokens=False).ids, np.int32) for text in texts]


def _by_length(unsorted: Iterator[_Window]) -> Iterator[list[_Window]]:
    group: list[_Window] = []
    for window in sorted(unsorted, key=lambda window: -len(window.ids)):
        group.append(window)
        if len(group) * (len(group[0].ids) + 2) >= BATCH_PIECES:
            yield group
            group = []
    if group:
        yield group
