"""A JSON header and named arrays in one safetensors file, which can be replaced atomically and runs no code."""

import errno
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from kbindex.core.checksums import checksum
from kbindex.core.errors import DamageError, require_format

Arrays = dict[str, NDArray[Any]]

FORMAT = 2


def save_artefact(path: Path, header: object, arrays: Arrays) -> None:
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()} | {"header": as_json_array(header)}
    try:
        save_file(tensors, path, {"format": str(FORMAT), "crc32": _checksum(tensors)})
    except SafetensorError as error:
        raise OSError(errno.ENOSPC if "space" in str(error) else errno.EIO, str(error), str(path.parent)) from None


def load_artefact[Header](
    path: Path, kind: type[Header], remedy: str = "Remove it, and make it again", with_arrays: bool = True
) -> tuple[Header, Arrays]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
            require_format(int(metadata["format"]), FORMAT, path)
            tensors = {name: file.get_tensor(name) for name in (file.keys() if with_arrays else ["header"])}
        if with_arrays and metadata != {"format": "1"} and metadata["crc32"] != _checksum(tensors):
            raise ValueError("its checksum differs")
        return from_json_array(tensors.pop("header"), kind), tensors
    except (SafetensorError, msgspec.MsgspecError, KeyError, TypeError, ValueError) as error:
        raise DamageError(f"{path} is damaged ({error}). {remedy}.") from None


def _checksum(tensors: Arrays) -> str:
    described = (
        (f"{name} {array.dtype} {array.shape}".encode(), array.ravel()) for name, array in sorted(tensors.items())
    )
    return f"{checksum(*chain.from_iterable(described)):08x}"


def as_json_array(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(msgspec.json.encode(value), np.uint8)


def from_json_array[Header](array: NDArray[np.uint8], kind: type[Header]) -> Header:
    return msgspec.json.decode(array.data, type=kind)
