"""From sets to the tables that each network is fitted to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from embedstore.models.builtin.tokens import TYPES
from embedstore.vectors import Floats, Ints
from entitylink.evidence.coreference import queries_of
from entitylink.evidence.matches import NONE
from entitylink.evidence.meaning import for_entity_axes, for_mention_axes
from entitylink.evidence.spans import SpanChooser, respanned
from entitylink.evidence.weighing import Passage, Weigher
from training.ranker.sets import Set, trimmed

_AT_ONCE = 50  # documents


class Choices(NamedTuple):
    """Runs of rows, each of a size, with the place of the right row in it, and how much it counts.

    A run `is_doubtful` if its label is null, which is often the labellers' failure to find the entity.
    """

    features: Floats
    sizes: Ints
    golds: Ints
    weights: Floats
    is_doubtful: NDArray[np.bool_]


def joined(parts: Sequence[Choices]) -> Choices:
    return Choices(*map(np.concatenate, zip(*(part for part in parts if len(part.sizes)), strict=True)))


def shortlist_cases(own: Set, weigher: Weigher) -> Choices:
    """Among all that a name matches."""
    counts = Counter(
        (query, label)
        for gold, encoded in zip(own.golds, own.encoded, strict=True)
        for query, label in zip(queries_of(encoded)[0], own.labels(gold, encoded), strict=True)
        if label is not UNSET
    )
    matches, *_ = weigher.finder.matches([query for query, _ in counts])
    numbers = (own.kb.snapshot.number_of(label) if isinstance(label, str) else None for _, label in counts)
    wanted = np.array([NONE if number is None else number for number in numbers], np.int64)
    sizes = np.bincount(matches.owners)
    golds, hits = sizes - 1, np.flatnonzero(matches.entities == wanted[matches.owners])
    golds[matches.owners[hits]] = hits - matches.starts[matches.owners[hits]]
    weights = own.weight * np.array(list(counts.values()), np.float32) ** 0.75
    return Choices(matches.features, sizes, golds, weights, np.array([label is None for _, label in counts]))


def type_cases(own: Set, weigher: Weigher) -> tuple[Floats, Floats]:
    """Entities' vectors, and the types that the model gives to the mentions that spell out their labels."""
    profiles, votes = weigher.finder.profiles, dict[int, Floats]()
    for gold, encoded in zip(own.golds, own.encoded, strict=True):
        for name, kind, label in zip(encoded.surfaces, encoded.types, own.labels(gold, encoded), strict=True):
            number = own.kb.snapshot.number_of(label) if isinstance(label, str) else None
            if (
                number is not None
                and profiles.get(number).label.lower().startswith(name.lower())
                and 2 * len(name) > len(profiles.get(number).label)
            ):
                votes.setdefault(number, np.zeros(len(TYPES), np.float32))[TYPES.index(kind)] += 1
    vectors = weigher.vectors.with_and_without_label([*map(profiles.get, votes), None])
    shares = np.array([own / own.sum() for own in votes.values()], np.float32).reshape(-1, len(TYPES))
    return vectors.reshape(len(vectors), -1)[:-1], shares


def span_cases(own: Set, weigher: Weigher) -> Choices:
    """A run of one row for each proposal, whose gold is 1 if it is a mention of an entity that bears its name."""
    proposals, features = SpanChooser(weigher).proposals(own.encoded)
    labels = []
    for gold, encoded, proposed in zip(own.golds, own.encoded, proposals, strict=True):
        text = gold.text
        known = {trimmed(text, (m.start, m.end)): m.entity for m in gold.mentions or []}
        found = {trimmed(text, span) for span in encoded.spans}
        for proposal in proposed:
            start, end = trimmed(text, proposal.span)
            touched = {span for span in known if span[0] < end and start < span[1]}
            if (start, end) in known:
                # Editors also link phrases such as "French cuisine", where the name is "French".
                is_phrase = text[start:end].rpartition(" ")[2].islower() and not text.islower()
                labels.append(int(not (is_phrase and (start, text.rfind(" ", start, end)) in found)))
            else:
                is_name = any(span in found or text[slice(*span)].istitle() for span in touched)
                labels.append(0 if own.spans == "complete" or is_name else -1)
    kept = np.flatnonzero(np.array(labels) >= 0)
    return Choices(
        features[kept],
        np.ones_like(kept),
        np.array(labels)[kept],
        np.full(len(kept), own.weight * own.span_weight, np.float32),
        np.zeros(len(kept), bool),
    )


class Read:
    """A set's passages, whose features fill as the networks are fitted, and which of their rows are learnt from."""

    def __init__(self, own: Set, weigher: Weigher) -> None:
        self.name, self._weigher, self._passages = own.name, weigher, list[Passage]()
        chooser = SpanChooser(weigher)
        for start in range(0, len(own.encoded), _AT_ONCE):
            part = own.encoded[start : start + _AT_ONCE]
            self._passages += weigher.passages(list(map(respanned, part, chooser.choose(part), strict=False)))
        pairs = [
            (found, label)
            for gold, passage in zip(own.golds, self._passages, strict=True)
            for found, label in zip(passage.found, own.labels(gold, passage.encoded), strict=True)
        ]
        uses = Counter((found.words, label) for found, label in pairs)
        sizes = np.array([len(found.features) for found, _ in pairs])
        self._is_used = np.array([label is not UNSET for _, label in pairs]) & (sizes > 1)
        self._rows = np.flatnonzero(np.repeat(self._is_used, sizes))
        ids = [[*(profile.id for profile in found.profiles), label] for found, label in pairs]
        golds = np.array([own.index(own[-1]) for own in ids])  # none, if no candidate is right
        weights = own.weight * np.array([uses[found.words, label] for found, label in pairs], np.float32) ** -0.25
        is_null = np.array([label is None for _, label in pairs])
        self._choices = [column[self._is_used] for column in (sizes, golds, weights, is_null)]

    def confer(self) -> None:
        """Fill in what depends on the axes and on the first network, once they are learnt."""
        for passage in self._passages:
            readings = passage.readings() if passage.windows else np.empty(0, np.float32)
            for window, part in zip(passage.windows, passage.parts, strict=True):
                window.add_axes(readings[part], window.entity_vectors(), self._weigher.weights)
            passage.confer(self._weigher.weights)

    def choices(self) -> Choices:
        features = np.concatenate([window.features for passage in self._passages for window in passage.windows])
        return Choices(np.ascontiguousarray(features[self._rows]), *self._choices)

    def axis_inputs(self) -> tuple[Floats, Floats]:
        """The vectors behind the axes: one for each run of `choices`, and one for each of its rows."""
        mentions = np.concatenate([for_mention_axes(p.readings()) for p in self._passages if p.windows])
        return mentions[self._is_used].astype(np.float16), np.concatenate(list(self._entity_rows()))[self._rows]

    def _entity_rows(self) -> Iterator[NDArray[Any]]:
        for window in (window for passage in self._passages for window in passage.windows):
            yield for_entity_axes(window.entity_vectors()).astype(np.float16)[window.entities]
