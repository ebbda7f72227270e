"""Checks on what Python callers pass, so that a slip gets our own message."""

import os
from pathlib import Path

from kbindex.core.errors import InputError


def require_text(value: object, what: str, remedy: str = "") -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} is a str, not {type(value).__name__}. {remedy}".strip())
    return value


def as_path(value: object, what: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{what} is given by its path, not as {type(value).__name__}.")
    return Path(value).absolute()
