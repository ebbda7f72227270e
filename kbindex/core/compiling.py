"""numba, with the usual settings of a compiled function here."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """The machine code is kept on disk, and lets other threads run."""
    return cast(Function, njit(cache=True, nogil=True)(function))
