"""Each kind of supervised model as one object: it learns from groups, packs into arrays, and makes batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from embedstore.models.encoders import EncoderSpec, load_encoder
from embedstore.vectors import unit_rows
from embedstore.words import content_words
from entitylink.evidence.profiles import Profile, Profiles
from entitylink.supervised import blend, slides
from entitylink.supervised.cases import Group, LinkCounts, folds
from entitylink.supervised.committee import Committee
from entitylink.supervised.embeddings import Space
from entitylink.supervised.fitting import Batch, Network, bundles
from kbindex.core.artefacts import Arrays, as_json_array, from_json_array
from kbindex.core.tasks import core_count

_LINKED_NAMES = 60
_SHORT_TEXT = 3  # mentions


class Lore(Struct):
    """The parts of a model that are text."""

    links: list[tuple[str, str, int]] = []
    entities: list[str] = []
    unigrams: dict[str, int] = {}
    entity_words: dict[str, list[str]] = {}
    randomise: list[str] = []
    expected: dict[str, dict[str, float]] = {}
    labels: dict[int, str] = {}  # by their cases' keys


@dataclass
class Model:
    name: str
    spec: EncoderSpec
    profiles: Profiles | None
    lore: Lore
    arrays: Arrays

    def __post_init__(self) -> None:
        self.counts = LinkCounts(self.lore.links, self.lore.expected)
        self.inputs: blend.BlendInputs | slides.SlidesInputs
        if self.name == "supervised":
            self.inputs = blend.BlendInputs(load_encoder(self.spec, core_count()), self.arrays["centre"])
            self.network: Network = Committee()
            self.size = blend.MENTIONS_AT_ONCE
        else:
            space = Space(
                self.spec, self.arrays["centre"], self.arrays["axes"], self.lore.unigrams, self.lore.randomise
            )
            self.inputs = slides.SlidesInputs(space, self._words_of)
            self.network = slides.SlidesNetwork(self.name, space.axes.shape[1])
            self.size = slides.MENTIONS_AT_ONCE
        self.memory = blend.Memory.from_arrays(self.arrays, self.lore.entities) if "mapping" in self.arrays else None

    @classmethod
    def new(
        cls,
        name: str,
        spec: EncoderSpec,
        profiles: Profiles | None,
        groups: list[Group],
        pages: dict[str, list[str]],
        randomise: list[str],
    ) -> Model:
        cases, lore = [case for group in groups for case in group], Lore(randomise=randomise)
        if name == "supervised":
            return cls(
                name, spec, profiles, lore, {"centre": unit_rows(np.stack([case.vector for case in cases])).mean(0)}
            )
        space = Space.fit(spec, Counter(word for case in cases for word in case.left + case.right), randomise)
        around = slides.anchor_words(cases)
        lore.unigrams, lore.entity_words = (
            space.unigrams,
            {e: around.get(e, []) + pages.get(e, []) for e in around | pages},
        )
        return cls(name, spec, profiles, lore, {"centre": space.centre, "axes": space.axes})

    @classmethod
    def from_arrays(cls, name: str, spec: EncoderSpec, profiles: Profiles | None, arrays: Arrays) -> Model:
        return cls(name, spec, profiles, from_json_array(arrays["lore"], Lore), arrays)

    def to_arrays(self) -> Arrays:
        entities = list(self.memory.entities) if self.memory else []
        lore = replace(self.lore, links=self.counts.rows(), expected=self.counts.expected, entities=entities)
        return self.arrays | {"lore": as_json_array(lore)} | (self.memory.to_arrays() if self.memory else {})

    def training_batches(self, groups: list[Group]) -> list[Batch]:
        self.inputs.prepare(groups)
        batches = []
        # A short text has about one name, so holding its name out holds out all that it could be remembered by.
        short = [group for group in groups if len(group) <= _SHORT_TEXT]
        for own, others in chain(
            folds(groups, by_name=False), folds(short, by_name=True) if 2 * len(short) > len(groups) else ()
        ):
            self._remember(others)
            batches += [self._batch(bundle) for bundle in bundles(own, self.size)]
        self._remember(groups)
        return [batch for batch in batches if (batch["gold"] >= 0).any()]

    def remember(self, documents: list[Group]) -> None:
        """Count all the labels, those that no candidate reached too. The network learnt to use counts out of fold."""
        self.counts = LinkCounts.of(documents)
        if self.name == "supervised":
            self.lore.labels = {case.key: case.answer for own in documents for case in own if case.answer is not None}

    def batches(self, groups: Sequence[Group]) -> list[tuple[list[Group], Batch]]:
        self.inputs.prepare(groups)
        batches = [(bundle, self._batch(bundle)) for bundle in bundles(groups, self.size)]
        for _, batch in batches:  # no member has learnt from these
            batch.pop("fold", None)
        return batches

    def _remember(self, groups: list[Group]) -> None:
        self.counts = LinkCounts.of(groups)
        if isinstance(self.inputs, blend.BlendInputs):
            self.memory = self.inputs.remember(groups)

    def _batch(self, bundle: list[Group]) -> Batch:
        if isinstance(self.inputs, slides.SlidesInputs):
            return self.inputs.batch(bundle, self.counts)
        assert self.memory
        return self.inputs.batch(bundle, self.counts, self.memory)

    def _words_of(self, profile: Profile) -> list[str]:
        linked = self.profiles.linked_labels(profile, _LINKED_NAMES) if self.profiles and profile.number >= 0 else []
        own = sorted(profile.terms) + self.lore.entity_words.get(profile.id, [])
        return own * (1 + len(linked) // 15) + content_words(" ".join(linked))
