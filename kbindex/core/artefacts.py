"""A JSON header and named arrays in one safetensors file, which can be replaced atomically and runs no code."""

import errno
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from kbindex.core.errors import StorageError, require_format

Header = TypeVar("Header")
Arrays = dict[str, NDArray[Any]]

FORMAT = 1


def save_artefact(path: Path, header: object, arrays: Arrays) -> None:
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    try:
        save_file(tensors | {"header": as_json_array(header)}, path, {"format": str(FORMAT)})
    except SafetensorError as error:
        raise OSError(errno.ENOSPC if "space" in str(error) else errno.EIO, str(error), str(path.parent)) from None


def load_artefact(path: Path, kind: type[Header], with_arrays: bool = True) -> tuple[Header, Arrays]:
    try:
        with safe_open(path, "numpy") as file:
            require_format(int(file.metadata()["format"]), FORMAT, path)
            names = [name for name in file.keys() if with_arrays and name != "header"]  # noqa: SIM118
            return from_json_array(file.get_tensor("header"), kind), {name: file.get_tensor(name) for name in names}
    except (SafetensorError, msgspec.MsgspecError, KeyError, TypeError) as error:
        raise StorageError(f"{path} is damaged ({error}). Remove it, and make it again.") from None


def as_json_array(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(msgspec.json.encode(value), np.uint8)


def from_json_array(array: NDArray[np.uint8], kind: type[Header]) -> Header:
    return msgspec.json.decode(array.data, type=kind)
