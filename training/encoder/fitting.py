"""The training loop, with a checkpoint after each run of batches."""

import time
from collections import Counter
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from kbindex.core.progress import notice
from kbindex.core.publish import staged
from training.encoder.batches import IGNORED, STEPS_PER_RUN, Batch, Batches
from training.encoder.network import Network

_RATE, _HEAD_RATE, _TABLE_RATE, _WARM_UP = 3e-4, 1.5e-3, 4e-3, 150
_SCALE = 16
_SHARES = {"tags": 1.0, "types": 0.05, "entities": 0.04, "without labels": 0.03}
_FIELD_DROPOUT = torch.tensor([0.0, 0.1, 0.3])


def losses(network: Network, batch: Batch) -> dict[str, Tensor]:
    device = batch.ids.device
    with torch.autocast(device.type, torch.bfloat16):
        states = network(batch.ids, batch.shapes, batch.is_piece).flatten(0, 1)
        tags, mentions = network.tags(states).float(), batch.pooling @ states
        types, vectors = network.types(mentions).float(), functional.normalize(network.vector(mentions).float())
        fields = network.entities.fields(batch.entity_pieces, batch.entity_offsets)
        # With no label to copy, the mention's vector has to say what kind of thing is meant.
        unlabelled = network.entities(fields * torch.tensor([0.0, 1, 1], device=device)[:, None])
        kept = (torch.rand(fields.shape[:2]) >= _FIELD_DROPOUT).to(device)
        whole = network.entities(fields * kept[:, :, None])
    with_none = _SCALE * torch.cat([network.none.expand(len(vectors), 1), vectors @ whole.T], 1)
    in_kb = batch.weights * (batch.targets > 0)
    by_kind = functional.cross_entropy(_SCALE * vectors @ unlabelled.T, (batch.targets - 1).clamp(0), reduction="none")
    by_all = functional.cross_entropy(with_none, batch.targets, reduction="none")
    return {
        "tags": functional.cross_entropy(tags, batch.tags.flatten(), ignore_index=IGNORED),
        "types": functional.cross_entropy(types, batch.types, reduction="sum") / (batch.types >= 0).sum().clamp(1),
        "entities": (by_all * batch.weights).sum() / batch.weights.sum().clamp(20),
        "without labels": (by_kind * in_kb).sum() / in_kb.sum().clamp(20),
    }


def fit(network: Network, batches: Batches, steps: int, seed: int, checkpoint: Path, device: str) -> None:
    trained = {name: weight for name, weight in network.to(device).named_parameters() if weight.requires_grad}
    optimiser = torch.optim.AdamW(
        [
            {"params": [weight], "peak": _peak_rate(name), "weight_decay": 0.02 * (weight.ndim > 1)}
            for name, weight in trained.items()
        ],
        betas=(0.9, 0.98),
        fused=True,
    )
    done, totals, since = _resume(network, optimiser, checkpoint), Counter[str](), time.monotonic()
    for step, batch in zip(range(done, steps), batches.from_step(done), strict=False):
        torch.manual_seed(seed * 1_000_003 + step)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * min((step + 1) / _WARM_UP, 1, 2 * (steps - step) / steps)
        parts = losses(network, Batch(*(tensor.to(device) for tensor in vars(batch).values())))
        torch.stack([_SHARES[name] * loss for name, loss in parts.items()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(trained.values(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        totals.update({name: loss.item() / STEPS_PER_RUN for name, loss in parts.items()})
        if (step + 1) % STEPS_PER_RUN == 0 or step + 1 == steps:
            _save(network, optimiser, step + 1, checkpoint)
            means = ", ".join(f"{name} {total:.3f}" for name, total in totals.items())
            notice(f"Step {step + 1:,} of {steps:,}, {time.monotonic() - since:.0f} s: {means}")
            totals, since = Counter(), time.monotonic()


def _peak_rate(name: str) -> float:
    if name in ("entities.own", "entities.importance"):
        return _TABLE_RATE
    return _RATE if name.startswith("bert.") and "token_type" not in name else _HEAD_RATE


def _save(network: Network, optimiser: torch.optim.Optimizer, step: int, path: Path) -> None:
    moments = {
        f"adam/{at}/{key}": value for at, own in optimiser.state_dict()["state"].items() for key, value in own.items()
    }
    with staged(path) as draft:
        save_file(network.state_dict() | moments | {"step": torch.tensor(step)}, draft)


def load_weights(network: Network, path: Path) -> dict[str, Tensor]:
    saved = load_file(path)
    network.load_state_dict({name: saved[name] for name in network.state_dict()})
    return saved


def _resume(network: Network, optimiser: torch.optim.Optimizer, path: Path) -> int:
    if not path.exists():
        return 0
    saved, moments = load_weights(network, path), dict[int, dict[str, Tensor]]()
    for name in (name for name in saved if name.startswith("adam/")):
        _, at, key = name.split("/")
        moments.setdefault(int(at), {})[key] = saved[name]
    optimiser.load_state_dict({"state": moments, "param_groups": optimiser.state_dict()["param_groups"]})
    notice(f"Resuming after step {int(saved['step']):,}.")
    return int(saved["step"])
