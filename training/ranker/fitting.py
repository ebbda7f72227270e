"""Fitting small networks to choices among rows."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from embedstore.vectors import Floats
from entitylink.evidence.features import AXES, KIND_OF_COLUMN, LOCAL_WIDTH, block
from entitylink.evidence.networks import Network
from training.ranker.cases import Choices

MEMBERS = 3  # networks that are fitted apart and then averaged
_BATCH, _RATE, _DECAY = 256, 4e-3, 0.1
_AXIS_DECAY, _AXIS_DROPOUT, _AXIS_SCALE = 0.8, 0.3, 4
_AXIS_COLUMNS = torch.from_numpy(
    np.r_[*(block(name, AXES) for name in ("mention_axis_0", "entity_axis_0", "both_axes_0"))]
)
# The labels seldom reach an entity that has no page and no links, and users' texts do. So some runs lose those.
_POPULARITY, _OBSCURED = np.flatnonzero(KIND_OF_COLUMN == "popularity"), 0.12
_MISSED = 0.15  # the share of entities in the KB that the labels call null


def _axis_columns(member: int) -> Tensor:
    return _AXIS_COLUMNS.view(3, MEMBERS, -1)[:, member].flatten()


class Scorer(nn.Module):
    """A Network as it is fitted. It standardises its features. A `member` of the ranker reads only its own axes."""

    centre: Tensor
    spread: Tensor

    def __init__(self, features: Floats, hidden: Sequence[int], member: int | None = None) -> None:
        super().__init__()
        sample = torch.from_numpy(features[:: 1 + len(features) // 50_000])
        self.register_buffer("centre", sample.mean(0))
        self.register_buffer("spread", torch.where(sample.std(0) > 0, sample.std(0).clamp(0.1) ** 0.5, 1))
        for other in range(0 if member is None else MEMBERS):
            self.spread[_axis_columns(other)] = 0.5 if other == member else torch.inf
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise([features.shape[1], *hidden, 1]))

    def forward(self, features: Tensor) -> Tensor:
        values: Tensor = self.layers[0]((features - self.centre) / self.spread)
        for layer in self.layers[1:]:
            values = layer(values.relu())
        return values[:, 0]

    def network(self) -> Network:
        layers = [torch.vstack([layer.weight.T, layer.bias]).detach() for layer in self.layers]  # type: ignore[list-item]
        layers[0][:-1] /= self.spread[:, None]
        layers[0][-1] -= self.centre @ layers[0][:-1]
        return Network([layer.numpy() for layer in layers])


class Axes(nn.Module):
    """The directions among the built-in model's vectors that tell a ranker most."""

    def __init__(self, mentions: Floats, entities: Floats, member: int) -> None:
        super().__init__()
        self._columns = _axis_columns(member)
        self._inputs = torch.from_numpy(mentions), torch.from_numpy(entities)
        self.maps = nn.ParameterList(0.05 * torch.randn(own.shape[1], AXES // MEMBERS) for own in self._inputs)

    def forward(self, features: Tensor, runs: Tensor, owners: Tensor, rows: Tensor) -> Tensor:
        ours, theirs = (
            own[places].float() @ axes
            for own, places, axes in zip(self._inputs, (runs, rows), self.matrices(), strict=True)
        )
        values = torch.hstack([ours[owners], theirs, ours[owners] * theirs])
        return features.index_copy(1, self._columns, values)

    def matrices(self) -> list[Tensor]:
        return [_AXIS_SCALE * axes for axes in self.maps]


def fit(
    scorer: Scorer,
    choices: Choices,
    epochs: int,
    axes: Axes | None = None,
    rate: float = _RATE,
    starts_from: Floats | None = None,
) -> None:
    """A run of one row is a choice between yes and no. The scorer may add to the scores that it `starts_from`."""
    features, sizes, golds, weights, is_doubtful = map(torch.from_numpy, choices)
    starts, is_binary, has_axes = sizes.cumsum(0) - sizes, bool((sizes == 1).all()), axes is not None
    has_axes |= features.shape[1] >= LOCAL_WIDTH and not is_binary

    def loss_of(runs: Tensor) -> Tensor:
        owners = torch.repeat_interleave(sizes[runs])
        firsts = sizes[runs].cumsum(0) - sizes[runs]
        rows = torch.arange(len(owners)) + (starts[runs] - firsts)[owners]
        table = axes(features[rows], runs, owners, rows) if axes else features[rows]
        if has_axes:  # they can learn names by heart, so the other evidence has to manage without them too
            kept = torch.ones(len(runs), table.shape[1])
            kept[:, _AXIS_COLUMNS] = (torch.rand(len(runs), 1) > _AXIS_DROPOUT).float()
            kept[:, _POPULARITY] = (torch.rand(len(runs), 1) > _OBSCURED).float()
            table = table * kept[owners]
        scores = scorer(table) + (0 if starts_from is None else torch.from_numpy(starts_from)[rows])
        if is_binary:
            losses = functional.binary_cross_entropy_with_logits(scores, golds[runs].float(), reduction="none")
        else:
            totals = torch.zeros(len(runs)).index_add(0, owners, scores.clamp(-40, 40).exp())
            right = scores.clamp(-40, 40)[firsts + golds[runs]].exp() / totals
            losses = -(right + _MISSED * is_doubtful[runs] * (1 - right)).log()
        return (losses * weights[runs]).sum() / (len(runs) * weights.mean())

    groups = [{"params": list(scorer.train().parameters()), "weight_decay": _DECAY}]
    groups += [{"params": list(axes.parameters()), "weight_decay": _AXIS_DECAY}] if axes else []
    _descend(groups, loss_of, len(sizes), epochs, rate)


def fit_types(vectors: Floats, shares: Floats) -> Floats:
    inputs, targets = torch.from_numpy(vectors), torch.from_numpy(shares)
    matrix = torch.zeros(inputs.shape[1], targets.shape[1], requires_grad=True)
    _descend(
        [{"params": [matrix], "weight_decay": 0.01}],
        lambda rows: functional.cross_entropy(inputs[rows] @ matrix, targets[rows]),
        len(inputs),
        15,
        0.05,
    )
    return matrix.detach().numpy()


def _descend(
    groups: Iterable[dict[str, object]], loss_of: Callable[[Tensor], Tensor], count: int, epochs: int, rate: float
) -> None:
    optimiser, steps = torch.optim.AdamW(groups, rate, fused=True), epochs * -(-count // _BATCH)
    batches = (batch for _ in range(epochs) for batch in torch.randperm(count).split(_BATCH))
    for step, batch in enumerate(batches):
        for group in optimiser.param_groups:
            group["lr"] = rate * float(np.interp(step, [-1, steps / 20, steps], [0, 1, 0]))
        optimiser.zero_grad()
        torch.autograd.backward(loss_of(batch))
        optimiser.step()
