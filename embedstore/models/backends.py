"""Running batches of token ids: int8 on the CPU, and torch on a GPU or where a model does not convert."""

import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kbindex.core.progress import notice_once


class Backend(Protocol):
    batch_tokens: int
    parallel_batches: int

    def forward(self, batch: list[list[int]], types: list[list[int]] | None = None) -> NDArray[np.float32]: ...


class Int8Backend:
    """A thread a batch scales better than many threads on one batch, and the threads share the weights."""

    def __init__(self, folder: Path, workers: int, batch_tokens: int = 512) -> None:
        import ctranslate2

        self.batch_tokens = batch_tokens
        self.parallel_batches = 2 * workers  # one waits behind each, so that no worker waits for the interpreter
        self._encoder = ctranslate2.Encoder(str(folder), compute_type="int8", inter_threads=workers, intra_threads=1)
        self._head = np.load(folder / "head.npy") if (folder / "head.npy").exists() else None

    def forward(self, batch: list[list[int]], types: list[list[int]] | None = None) -> NDArray[np.float32]:
        states: NDArray[np.float32] = np.array(
            self._encoder.forward_batch(batch, token_type_ids=types).last_hidden_state
        )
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

    def forward(self, batch: list[list[int]], types: list[list[int]] | None = None) -> NDArray[np.float32]:
        import torch

        longest = max(map(len, batch))

        def padded(rows: list[list[int]], fill: int) -> Any:
            return torch.tensor([row + [fill] * (longest - len(row)) for row in rows], device=self._device)

        inputs = {"input_ids": padded(batch, self._padding)} | ({"token_type_ids": padded(types, 0)} if types else {})
        mask = torch.arange(longest) < torch.tensor(list(map(len, batch)))[:, None]
        with torch.inference_mode():
            output = self._model(**inputs, attention_mask=mask.long().to(self._device))[0]
        states: NDArray[np.float32] = output.float().cpu().numpy()
        return states


def has_gpu() -> bool:
    """KBINDEX_DEVICE=cpu says no. CTranslate2 is asked first, since importing torch takes seconds."""
    import ctranslate2

    if os.environ.get("KBINDEX_DEVICE") == "cpu" or not ctranslate2.get_cuda_device_count():
        return False
    if not (find_spec("torch") and find_spec("transformers")):
        notice_once("A GPU is here, but using it needs the 'models' extra.")
        return False
    import torch

    return torch.cuda.is_available()


def on_gpu[Tried](trial: Callable[[], Tried]) -> Tried | None:
    """What a trial on the GPU gives, or None for the CPU. torch also finds cards that it has no kernels for."""
    if not has_gpu():
        return None
    try:
        return trial()
    except (RuntimeError, AssertionError) as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        notice_once(f"The GPU failed a trial batch ({reason}), so the CPU is used.")
        return None


def choose_backend(for_gpu: Callable[[], Backend], for_cpu: Callable[[], Backend]) -> Backend:
    def tried() -> Backend:
        backend = for_gpu()
        if not np.isfinite(backend.forward([[0, 1, 2]])).all():
            raise RuntimeError("its outputs are not numbers")
        return backend

    return on_gpu(tried) or for_cpu()


def length_batches(lengths: Sequence[int], tokens: int) -> list[list[int]]:
    """The places of sequences, in batches of like length and about so many tokens."""
    batches: list[list[int]] = []
    room = 0
    for at in sorted(range(len(lengths)), key=lambda at: -lengths[at]):
        if not room:
            room = max(1, tokens // (lengths[at] + 2))
            batches.append([])
        batches[-1].append(at)
        room -= 1
    return batches
