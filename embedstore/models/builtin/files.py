"""The shipped files: a CTranslate2 encoder in int8, its tokenizer, and the small layers that run in numpy."""

import mmap
import struct
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.vectors import Floats
from kbindex.core.checksums import file_checksum

NAME = "builtin"
FOLDER = Path(__file__).with_name("weights")
MODEL_FILE, HEADS_FILE, TOKENIZER_FILE = "model.bin", "heads.safetensors", "tokenizer.json"
_DTYPES = ("<f4", "i1", "<i2", "<i4", "<f2")  # by CTranslate2's numbers for them


@cache
def revision() -> str:
    """Every part is trained with every other, so the heads tell one model from the next."""
    return f"crc32-{file_checksum(FOLDER / HEADS_FILE):08x}"


@cache
def tokenizer() -> Any:
    from tokenizers import Tokenizer

    loaded = Tokenizer.from_file(str(FOLDER / TOKENIZER_FILE))
    loaded.encode_special_tokens = True  # "[SEP]" in a text is text
    return loaded


@cache
def heads() -> dict[str, NDArray[Any]]:
    from safetensors.numpy import load_file

    return load_file(FOLDER / HEADS_FILE)


def linear(name: str) -> tuple[Floats, Floats]:
    """A layer's matrix, to multiply rows by, and its bias."""
    return heads()[f"{name}.weight"].astype(np.float32).T, heads()[f"{name}.bias"].astype(np.float32)


@cache
def encoder_arrays() -> dict[str, NDArray[Any]]:
    """The encoder's variables, mapped from its file, so that the entity vectors and a GPU need no second copy."""
    with (FOLDER / MODEL_FILE).open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def take(layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", content.read(struct.calcsize(f"<{layout}")))

    def text() -> str:
        return content.read(take("H")[0])[:-1].decode()

    arrays = {}
    _version, _spec, (_revision, count) = take("I"), text(), take("II")
    for _ in range(count):
        name, shape, (dtype, size) = text(), take(f"{take('B')[0]}I"), take("BI")
        arrays[name] = np.ndarray(shape, _DTYPES[dtype], content, content.tell())
        content.seek(size, 1)
    return arrays


def dequantised(name: str, rows: Any = slice(None)) -> Floats:
    arrays = encoder_arrays()
    matrix: Floats = arrays[f"{name}/weight"][rows] / arrays[f"{name}/weight_scale"][rows, None]
    return matrix
