"""The training loop: seeded, stopped early, and resumed from a checkpoint."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import Struct
from numpy.typing import NDArray
from torch import Tensor

from embedstore.models.backends import on_gpu
from entitylink.supervised.cases import Group
from entitylink.supervised.formulas import NEVER
from kbindex.core.artefacts import Arrays, load_artefact, save_artefact
from kbindex.core.errors import DamageError
from kbindex.core.progress import notice, progress
from kbindex.core.publish import staged

type Batch = dict[str, Tensor]
type Network = Any  # a torch module with `loss`, `shares` and `learning_rate`

EPOCHS, PATIENCE = 25, 6


class Checkpoint(Struct):
    run: str
    epoch: int = 0
    best_epoch: int = 0
    best_right: int = -1


def padded(rows: Sequence[NDArray[Any]], fill: float = 0) -> Tensor:
    return torch.nn.utils.rnn.pad_sequence(
        [torch.from_numpy(row) for row in rows], batch_first=True, padding_value=fill
    )


def bundles(groups: Sequence[Group], size: int) -> Iterator[list[Group]]:
    """Groups of one kind, about `size` mentions at a time. A longer group is cut, so that cost stays linear."""
    for kind in (False, True):
        bundle: list[Group] = []
        for group in ([case for case in whole if case.is_given == kind] for whole in groups):
            parts = -(-len(group) // size)
            for part in (group[len(group) * at // parts : len(group) * (at + 1) // parts] for at in range(parts)):
                if bundle and sum(map(len, bundle)) + len(part) > size:
                    yield bundle
                    bundle = []
                bundle.append(part)
        if bundle:
            yield bundle


def predict(network: Network, batch: Batch) -> Tensor:
    device = next(network.parameters()).device
    with torch.no_grad():
        scores = network.eval()({name: value.to(device) for name, value in batch.items()}).cpu()
    shares: Tensor = network.shares(scores.masked_fill(~batch["in_use"], NEVER))
    return shares


def weights_of(network: Network, prefix: str = "network.") -> Arrays:
    return {prefix + name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_weights(network: Network, arrays: Arrays, prefix: str = "network.") -> None:
    network.load_state_dict({name: torch.from_numpy(arrays[prefix + name].copy()) for name in network.state_dict()})


def fit(
    network: Network, training: list[Batch], validation: list[Batch], epochs: int, seed: int, path: Path, run: str
) -> None:
    """Leave the network at its best epoch."""
    device = on_gpu(lambda: _tried_on_gpu(network, training[0])) or "cpu"
    optimiser = torch.optim.Adam(network.to(device).parameters(), network.learning_rate)
    state, best = _resume(network, optimiser, path, run)
    with progress("Training", epochs * len(training), " batches", state.epoch * len(training)) as bar:
        while state.epoch < epochs and state.epoch - state.best_epoch < PATIENCE:
            torch.manual_seed(seed * 10_000 + state.epoch)
            optimiser.param_groups[0]["lr"] = network.learning_rate * 0.88**state.epoch
            for at in torch.randperm(len(training)).tolist():
                batch = {name: value.to(device) for name, value in training[at].items()}
                optimiser.zero_grad()
                network.loss(network.train()(batch), batch).backward()
                optimiser.step()
                bar.update()
            state.epoch += 1
            right = _count_right(network, validation)
            if right >= state.best_right:
                state.best_epoch, state.best_right, best = state.epoch, right, weights_of(network)
            moments = {
                f"adam.{at}.{key}": value.cpu().numpy()
                for at, own in optimiser.state_dict()["state"].items()
                for key, value in own.items()
            }
            with staged(path) as draft:
                save_artefact(draft, state, best | weights_of(network, "latest.") | moments)
    load_weights(network, best)


def _count_right(network: Network, batches: list[Batch]) -> int:
    return sum(int((predict(network, batch).argmax(1) == batch["gold"]).sum()) for batch in batches)


def share_right(network: Network, batches: list[Batch], total: int | None) -> float:
    """Of `total` mentions, or of those whose answer the batches have."""
    return _count_right(network, batches) / max(1, total or sum(int((batch["gold"] >= 0).sum()) for batch in batches))


def _tried_on_gpu(network: Network, batch: Batch) -> str:
    predict(deepcopy(network).to("cuda"), batch)
    return "cuda"


def _resume(network: Network, optimiser: torch.optim.Optimizer, path: Path, run: str) -> tuple[Checkpoint, Arrays]:
    try:
        state, arrays = load_artefact(path, Checkpoint)
    except FileNotFoundError, DamageError:
        state, arrays = Checkpoint(""), {}
    if state.run != run:
        return Checkpoint(run), weights_of(network)
    notice(f"Resuming after epoch {state.epoch}.")
    load_weights(network, arrays, "latest.")
    moments: dict[int, dict[str, Tensor]] = {}
    for name in (name for name in arrays if name.startswith("adam.")):
        _, at, key = name.split(".")
        moments.setdefault(int(at), {})[key] = torch.from_numpy(
            np.array(arrays[name][0] if key == "step" else arrays[name])
        )
    optimiser.load_state_dict({"state": moments, "param_groups": optimiser.state_dict()["param_groups"]})
    return state, {name: array for name, array in arrays.items() if name.startswith("network.")}
