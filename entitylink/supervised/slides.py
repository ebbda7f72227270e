"""`local`, `sgl-rel`, `sgl-norm` and `mul-rel`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from entitylink.evidence.profiles import Profile
from entitylink.supervised import formulas
from entitylink.supervised.cases import Case, Group, LinkCounts
from entitylink.supervised.embeddings import Space
from entitylink.supervised.fitting import Batch, padded

BY_PRIOR, BY_CONTEXT = 4, 3
ATTENDED_WORDS, NEAR_WORDS = 25, 3
ROUNDS, DAMPING, HIDDEN, MARGIN = 10, 0.5, 100, 0.01
RELATIONS = {"local": 0, "sgl-rel": 1, "sgl-norm": 1, "mul-rel": 3}
MENTIONS_AT_ONCE = 40
_ANCHOR_WORDS = 30


def select_candidates(prior: np.ndarray, context: np.ndarray) -> list[int]:
    """The best few by prior, then the best of the rest by their likeness to the context."""
    by_prior = np.argsort(-prior, kind="stable")[:BY_PRIOR].tolist()
    return by_prior + [at for at in np.argsort(-context, kind="stable").tolist() if at not in by_prior][:BY_CONTEXT]  # type: ignore[no-any-return]


class SlidesNetwork(nn.Module):
    learning_rate = 2e-3

    def __init__(self, model: str, width: int) -> None:
        super().__init__()
        self.model, relations = model, RELATIONS[model]
        self.a, self.b = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))
        self.r = nn.Parameter(0.1 * torch.randn(relations, width) + (torch.arange(relations) == 0)[:, None])
        self.d = nn.Parameter(0.1 * torch.randn(relations, width))
        self.f = nn.Sequential(nn.Linear(3 * width, width), nn.Tanh(), nn.Dropout(0.3))
        self.padding = nn.Parameter(0.1 * torch.randn(2, width))  # a mention and its entity, which absorb spare weight
        self.scales = nn.Parameter(torch.zeros(2))
        self.g = nn.Sequential(nn.Linear(3, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))

    def forward(self, batch: Batch) -> Tensor:
        entities, in_use = batch["entities"], batch["in_use"]
        sharpness = 5 * (5 * self.scales).exp()  # cosines between unit vectors are too flat for a softmax
        scores = sharpness[0] * formulas.local_scores(
            entities, in_use, batch["words"], batch["is_word"], self.a, self.b, ATTENDED_WORDS
        )
        if RELATIONS[self.model]:
            scores = self._marginals(batch, scores, sharpness[1])
        combined: Tensor = self.g(torch.cat([scores[:, :, None], batch["priors"]], 2))[:, :, 0]
        return combined

    def _marginals(self, batch: Batch, unary: Tensor, sharpness: Tensor) -> Tensor:
        entities, in_use, groups = batch["entities"], batch["in_use"], batch["groups"]
        count, mentions = len(groups), self.f(batch["near"])
        paired = (groups[:, None] == groups) & ~torch.eye(count, dtype=torch.bool, device=groups.device)
        if self.model == "mul-rel":
            mentions = torch.cat([mentions, self.padding[:1]])
            entities = torch.cat([entities, self.padding[1].expand_as(entities[:1])])
            paired = nn.functional.pad(nn.functional.pad(paired, (0, 1), value=True), (0, 0, 0, 1))
        alpha = formulas.relation_weights(
            mentions, self.d, paired, "nothing" if self.model == "sgl-rel" else "mentions"
        )
        pairwise = formulas.pairwise_scores(entities, self.r, alpha) * (1 if self.model == "sgl-rel" else sharpness)
        if self.model == "mul-rel":  # the padding mention has one entity, so its message never changes
            unary = unary + pairwise[:count, :, count, 0]
        return formulas.max_marginals(
            unary, pairwise[:count, :, :count], in_use, paired[:count, :count], ROUNDS, DAMPING
        )

    def loss(self, scores: Tensor, batch: Batch) -> Tensor:
        return formulas.margin_loss(scores, batch["in_use"], batch["gold"], MARGIN)

    def shares(self, scores: Tensor) -> Tensor:
        """The margin is the scores' only scale, so a lead of one margin counts as odds of e."""
        return (scores / MARGIN).softmax(1)


@dataclass
class SlidesInputs:
    space: Space
    words_of: Callable[[Profile], list[str]]

    def prepare(self, groups: Sequence[Group]) -> None:
        cases = [case for group in groups for case in group]
        self.space.add_words(word for case in cases for word in (*case.words, *case.left, *case.right))
        self.space.add_entities((profile for case in cases for profile in case.options.profiles), self.words_of)
        self._table = self.space.context_table()

    def batch(self, groups: Sequence[Group], counts: LinkCounts) -> Batch:
        space, table, cases = self.space, self._table, [case for group in groups for case in group]
        contexts = [space.rows_of(case.left + case.right) or [0] for case in cases]
        entities, priors, chosen = [], [], []
        for case, context in zip(cases, contexts, strict=True):
            vectors, counted = np.stack([space.entities[entity] for entity in case.ids]), counts.prior(case)
            chosen.append(select_candidates(counted, vectors @ table[context].sum(0).numpy()))
            entities.append(vectors[chosen[-1]])
            priors.append(np.log(np.column_stack([case.prior, counted])[chosen[-1]] + 1e-4) / 5)
        near = [
            torch.cat([table[space.rows_of(words)].sum(0) / max(1, len(words)) for words in parts])
            for parts in ((case.left[-NEAR_WORDS:], case.words, case.right[:NEAR_WORDS]) for case in cases)
        ]
        words, places = (
            padded([np.array(context) for context in contexts]),
            padded([np.array(own) for own in chosen], -1),
        )
        return {
            "entities": padded(entities),
            "priors": padded(priors).float(),
            "words": table[words],
            "is_word": words > 0,
            "near": torch.stack(near),
            "groups": torch.tensor([number for number, group in enumerate(groups) for _ in group]),
            "places": places,
            "in_use": places >= 0,
            "gold": torch.tensor(
                [own.index(c.gold) if c.gold in own else -1 for c, own in zip(cases, chosen, strict=True)]
            ),
        }


def anchor_words(cases: Sequence[Case]) -> dict[str, list[str]]:
    """The words most often around each entity's unambiguous mentions. No label is read."""
    around: dict[str, Counter[str]] = {}
    for case in cases:
        if case.prior.max() > 0.97:
            around.setdefault(case.ids[int(case.prior.argmax())], Counter()).update(case.left[-10:] + case.right[:10])
    return {entity: [word for word, _ in words.most_common(_ANCHOR_WORDS)] for entity, words in around.items()}
