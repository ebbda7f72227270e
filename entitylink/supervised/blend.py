"""What `supervised` reads: the default ranker's scores and evidence, and what the labels remember."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from embedstore.models.encoders import Encoder
from embedstore.vectors import Floats, ridge_map, unit_rows
from entitylink.evidence.context import inputs_of
from entitylink.supervised.cases import Case, Group, LinkCounts
from entitylink.supervised.committee import MEMBERS, OWN_FEATURES
from entitylink.supervised.fitting import Batch, padded
from kbindex.core.artefacts import Arrays

MENTIONS_AT_ONCE = 100
_BY_CONTEXT = slice(14, 18)  # the columns of `_features` that compare a candidate with the expected and seen vectors
_RIDGE = 1.0


@dataclass
class Memory:
    """From labelled mentions: maps to their entities' vectors and to how those differ from their rivals', and each
    entity's mean context."""

    mapping: Floats
    entities: dict[str, int]
    contexts: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays, entities: list[str]) -> Memory:
        return cls(
            arrays["mapping"], {entity: at for at, entity in enumerate(entities)}, arrays["contexts"].astype(np.float32)
        )

    def to_arrays(self) -> Arrays:
        return {"mapping": self.mapping, "contexts": self.contexts.astype(np.float16)}


class BlendInputs:
    def __init__(self, encoder: Encoder, centre: Floats) -> None:
        self.encoder, self.centre = encoder, centre
        self._titles: dict[str, Floats] = {}
        self._inputs: dict[int, tuple[Floats, Floats]] = {}

    def prepare(self, groups: Sequence[Group]) -> None:
        labels = {
            p.label: None
            for group in groups
            for case in group
            for p in case.options.profiles
            if p.label not in self._titles
        }
        self._titles |= zip(labels, unit_rows(self.encoder.encode_texts(list(labels))), strict=True)
        topics = unit_rows(
            self.encoder.encode_texts([" ".join((group[0].left + group[0].right)[:40]) for group in groups])
        )
        self._inputs = {
            id(case): (row, topic)
            for group, topic in zip(groups, topics, strict=True)
            for case, row in zip(group, inputs_of(np.stack([case.vector for case in group]), self.centre), strict=True)
        }

    def remember(self, groups: Sequence[Group]) -> Memory:
        cases = [case for group in groups for case in group if case.gold >= 0]
        width, entities = 2 * len(self.centre), dict[str, int]()
        inputs = np.array([self._inputs[id(case)][0] for case in cases], np.float32).reshape(-1, width)
        targets = np.zeros((len(cases), 2, self.encoder.spec.dimensions), np.float32)
        for target, case in zip(targets, cases, strict=True):
            titles = self._vectors(case)
            target[:] = titles[case.gold], titles[case.gold] - (case.prior / case.prior.sum()) @ titles
        owners = np.array([entities.setdefault(case.ids[case.gold], len(entities)) for case in cases], np.int64)
        weights = (np.bincount(owners)[owners] ** -0.5).astype(np.float32)
        contexts = np.zeros((len(entities) + 1, width), np.float32)  # the last row is for entities never seen
        np.add.at(contexts, owners, inputs)
        mapping = ridge_map([(inputs, targets.reshape(len(cases), 2 * targets.shape[2]), weights)], _RIDGE)
        return Memory(mapping, entities, unit_rows(contexts.reshape(2 * len(contexts), -1)).reshape(-1, width))

    def batch(self, groups: Sequence[Group], counts: LinkCounts, memory: Memory) -> Batch:
        cases, rows, starts = [case for group in groups for case in group], [], []
        for group in groups:
            inputs = np.stack([self._inputs[id(case)][0] for case in group])
            expected = (inputs @ memory.mapping).reshape(len(group), 2, -1)
            own = [self._features(case, wanted, counts, memory) for case, wanted in zip(group, expected, strict=True)]
            for case, features in zip(group, own, strict=True):  # a name tends to keep its sense within a document
                twins = [
                    theirs[:, _BY_CONTEXT]
                    for other, theirs in zip(group, own, strict=True)
                    if other.name == case.name and other.ids == case.ids
                ]
                evidence, surprise = case.evidence, counts.surprise(case)
                row = np.zeros((len(evidence), OWN_FEATURES), np.float32)
                row[: len(features)] = np.hstack([features, np.mean(twins, axis=0)])
                rows.append(np.hstack([row, surprise[: len(row), None] / 2, evidence / 2], dtype=np.float32))
                scores = case.options.scores
                starts.append(np.log(case.prior + 1e-6) if scores is None else scores + surprise)
        places = padded([np.arange(len(row)) for row in rows], -1)
        return {
            "features": padded(rows),
            "start": padded(starts),
            "given": torch.tensor(cases[0].is_given),
            "places": places,
            "in_use": places >= 0,
            "gold": torch.tensor([len(case.ids) if case.is_null else case.gold for case in cases]),
            "fold": torch.tensor([group[0].key % MEMBERS for group in groups for _ in group]),
        }

    def _vectors(self, case: Case) -> Floats:
        return np.stack([self._titles[profile.label] for profile in case.options.profiles])

    def _features(self, case: Case, expected: Floats, counts: LinkCounts, memory: Memory) -> Floats:
        ids, titles, (inputs, topic) = case.ids, self._vectors(case), self._inputs[id(case)]
        name, around = tuple(case.name.replace("'", "").split()), {*case.left, *case.right}
        seen = (
            (memory.contexts[[memory.entities.get(entity, -1) for entity in ids]] * inputs)
            .reshape(len(ids), 2, -1)
            .sum(2)
        )
        described = [
            (
                p.label_words == name,
                p.label_words[: len(name)] == name,
                p.qualified,
                len(p.label_words) / 5,
                len(p.terms & around) / 2,
            )
            for p in case.options.profiles
        ]
        # The titles share the name, so what tells them apart is what is left without their mean.
        common = unit_rows(titles.mean(0, keepdims=True))
        distinctive = unit_rows(titles - titles @ common.T @ common) if len(ids) > 1 else np.zeros_like(titles)
        columns = [
            np.log(case.prior + 1e-6) / 5,
            3 * distinctive @ topic,
            case.prior,
            np.log(case.options.beliefs + 1e-4) / 5,
            np.log(counts.prior(case) + 1e-4) / 5,
            np.log1p([counts.pairs[case.name, entity] for entity in ids]) / 2,
            np.log1p([counts.entities[entity] for entity in ids]) / 2,
            np.full(len(ids), np.log1p(counts.names[case.name]) / 2),
            1 / np.arange(1, len(ids) + 1),
            np.array(described, np.float32),
            2 * titles @ expected.T,
            2 * seen,
            2 * titles @ topic,
            np.array([entity in memory.entities for entity in ids]),
        ]
        return np.column_stack(columns)
