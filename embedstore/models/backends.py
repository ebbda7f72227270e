"""Running batches of token ids: int8 on the CPU, and torch on a GPU or where a model does not convert."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from kbindex.core.progress import notice_once

Tried = TypeVar("Tried")


class Backend(Protocol):
    batch_tokens: int
    parallel_batches: int

    def forward(self, batch: list[list[int]]) -> NDArray[np.float32]: ...


class Int8Backend:
    """A thread a batch scales better than many threads on one batch, and the threads share the weights."""

    batch_tokens = 512

    def __init__(self, folder: Path, workers: int) -> None:
        import ctranslate2

        self.parallel_batches = 2 * workers  # one waits behind each, so that no worker waits for the interpreter
        self._encoder = ctranslate2.Encoder(str(folder), compute_type="int8", inter_threads=workers, intra_threads=1)
        self._head = np.load(folder / "head.npy") if (folder / "head.npy").exists() else None

    def forward(self, batch: list[list[int]]) -> NDArray[np.float32]:
        states: NDArray[np.float32] = np.array(self._encoder.forward_batch(batch).last_hidden_state)
        if self._head is not None:  # einsum starts no threads of its own
            states = np.einsum("btd,ld->btl", states, self._head[:, :-1]) + self._head[:, -1]
        return states


class TorchBackend:
    parallel_batches = 1

    def __init__(self, model: Any, device: str, workers: int) -> None:
        import torch

        torch.set_num_threads(workers)
        self.batch_tokens = 16_384 if device == "cuda" else 1024
        self._model, self._device = (model.half() if device == "cuda" else model).to(device), device
        self._padding = model.config.pad_token_id or 0

    def forward(self, batch: list[list[int]]) -> NDArray[np.float32]:
        import torch

        longest = max(map(len, batch))
        ids = torch.tensor([row + [self._padding] * (longest - len(row)) for row in batch], device=self._device)
        mask = torch.arange(longest) < torch.tensor(list(map(len, batch)))[:, None]
        with torch.inference_mode():
            output = self._model(input_ids=ids, attention_mask=mask.long().to(self._device))[0]
        states: NDArray[np.float32] = output.float().cpu().numpy()
        return states


def has_gpu() -> bool:
    """KBINDEX_DEVICE=cpu says no. CTranslate2 is asked first, since importing torch takes seconds."""
    import ctranslate2

    if os.environ.get("KBINDEX_DEVICE") == "cpu" or not ctranslate2.get_cuda_device_count():
        return False
    import torch

    return torch.cuda.is_available()


def on_gpu(trial: Callable[[], Tried]) -> Tried | None:
    """What a trial on the GPU gives, or None for the CPU. torch also finds cards that it has no kernels for."""
    if not has_gpu():
        return None
    try:
        return trial()
    except (RuntimeError, AssertionError) as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        notice_once(f"The GPU failed a trial batch ({reason}), so the CPU is used.")
        return None
