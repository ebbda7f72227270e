"""The networks of `supervised`. Each corrects the default ranker's scores, having learnt from all folds but its own.

So every label is also scored by a member that never saw it, and the corrections are trusted only as far as those
scores justify. Mentions with a KB and with given candidates have separate heads, and one with no labels does nothing.
"""

import numpy as np
import torch
from torch import Tensor, nn

from entitylink.evidence.features import WIDTH
from entitylink.supervised.fitting import Batch
from entitylink.supervised.formulas import NEVER
from kbindex.core.artefacts import Arrays

MEMBERS = 5
OWN_FEATURES = 24
_WIDTH, _HIDDEN = OWN_FEATURES + 1 + WIDTH, 64
_NULL_WEIGHT = 0.15  # labellers often leave a name unlinked that the KB has
_TRUSTS = (0, 0.25, 0.5, 0.75, 1)


class Committee(nn.Module):
    learning_rate = 2e-3
    trust: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(2 * _WIDTH, MEMBERS * _HIDDEN) for _ in range(2))
        self.out = nn.Parameter(torch.zeros(2, MEMBERS, _HIDDEN))
        self.direct = nn.Parameter(torch.zeros(2, _WIDTH, MEMBERS))
        self.register_buffer("trust", torch.ones(1))

    def corrections(self, batch: Batch) -> Tensor:
        """By mention, candidate and member."""
        features, in_use, head = batch["features"], batch["in_use"], int(batch["given"])
        lead = features - features.masked_fill(~in_use[:, :, None], NEVER).amax(1, keepdim=True)
        hidden = nn.functional.gelu(self.hidden[head](torch.cat([features[in_use], lead[in_use]], 1)))
        hidden = nn.functional.dropout(hidden, 0.2, self.training).view(-1, MEMBERS, _HIDDEN)
        rows = (hidden * self.out[head]).sum(2) + 5 * features[in_use] @ self.direct[head]
        return rows.new_zeros(*in_use.shape, MEMBERS).index_put((in_use,), rows)

    def forward(self, batch: Batch) -> Tensor:
        corrections = self.corrections(batch)
        if self.training:
            return batch["start"][:, :, None] + corrections
        return batch["start"] + self.trust * _fair(corrections, batch)

    def loss(self, scores: Tensor, batch: Batch) -> Tensor:
        is_held_out = batch["fold"][:, None] == torch.arange(MEMBERS, device=scores.device)
        golds = torch.where(is_held_out, -1, batch["gold"][:, None])
        return (_losses(scores, batch["in_use"][:, :, None], golds) * _weights(batch)[:, None]).sum()

    def shares(self, scores: Tensor) -> Tensor:
        return scores.softmax(1)

    def choose_trust(self, batches: list[Batch]) -> None:
        """The least whose loss is within a standard error of the best."""
        self.cpu().eval()
        with torch.no_grad():
            pairs = [(batch, _fair(self.corrections(batch), batch)) for batch in batches]
        losses = torch.stack(
            [
                torch.cat(
                    [_losses(b["start"] + trust * added, b["in_use"], b["gold"]) * _weights(b) for b, added in pairs]
                )
                for trust in _TRUSTS
            ]
        )
        excess = losses - losses[losses.sum(1).argmin()]
        is_as_good = excess.sum(1) <= excess.square().sum(1).sqrt()
        self.trust.fill_(_TRUSTS[int(is_as_good.int().argmax())])


def _fair(corrections: Tensor, batch: Batch) -> Tensor:
    """The members' mean, or for labels that were learnt from, the one member that did not see each."""
    if "fold" not in batch:
        return corrections.mean(2)
    return corrections.gather(2, batch["fold"][:, None, None].expand(*corrections.shape[:2], 1))[:, :, 0]


def _weights(batch: Batch) -> Tensor:
    is_null = (batch["gold"] == batch["in_use"].sum(1) - 1) & ~batch["given"]
    return torch.where(is_null, _NULL_WEIGHT, 1.0)


def _losses(scores: Tensor, in_use: Tensor, golds: Tensor) -> Tensor:
    return nn.functional.cross_entropy(scores.masked_fill(~in_use, NEVER), golds, ignore_index=-1, reduction="none")


def from_format_1(arrays: Arrays) -> Arrays:
    """That has one network, whose head for given candidates becomes every member's.

    Its other head read evidence that is no longer made, so with a KB only its counts correct the default.
    """
    if "network.trust" in arrays:
        return arrays
    new = {
        f"network.{name}": np.zeros(tuple(value.shape), np.float32) for name, value in Committee().state_dict().items()
    }
    hidden, out = arrays["network.hidden.1.0.weight"], arrays["network.out.1.weight"][0]
    for ours, theirs in ((0, 0), (_WIDTH, hidden.shape[1] // 2)):
        new["network.hidden.1.weight"][:, ours : ours + OWN_FEATURES] = np.tile(
            hidden[:, theirs : theirs + OWN_FEATURES], (MEMBERS, 1)
        )
    new["network.hidden.1.bias"][:] = np.tile(arrays["network.hidden.1.0.bias"], MEMBERS)
    new["network.out"][1], new["network.direct"][1, :OWN_FEATURES] = out[:_HIDDEN], out[_HIDDEN:, None][:OWN_FEATURES]
    new["network.trust"][:] = 1
    return new
