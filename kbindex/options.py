"""What a KB keeps. The manifest records these, and `update` builds with them again."""

import re
from collections.abc import Iterable

from msgspec import Struct

from kbindex.core.errors import InputError

_LANGUAGE = re.compile(r"[a-z]{2,12}(-[a-z0-9]+)*")
_PROPERTY = re.compile(r"P[1-9]\d*")
_MEMORY = re.compile(r"(\d+(?:\.\d+)?)\s*([MGT])i?B?", re.IGNORECASE)
LEAST_MEMORY, DEFAULT_MEMORY = 500_000_000, 2_000_000_000


class BuildOptions(Struct, frozen=True):
    languages: tuple[str, ...] = ("en",)
    all_items: bool = False
    include_classes: tuple[str, ...] = ()
    exclude_classes: tuple[str, ...] = ()
    keep_properties: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.languages:
            raise InputError("Give at least one language, such as --lang en.")
        for language in self.languages:
            if not _LANGUAGE.fullmatch(language):
                raise InputError(
                    f"{language!r} is not a Wikidata language code. Repeat the option: --lang en --lang de"
                )
        for name in self.keep_properties:
            if not _PROPERTY.fullmatch(name):
                raise InputError(f"{name!r} is not a property id. Write it like P345.")


def distinct(values: str | Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(dict.fromkeys(values))


def parse_memory(size: str | None) -> int:
    if not size:
        return DEFAULT_MEMORY
    match = _MEMORY.fullmatch(size.strip())
    if not match:
        raise InputError(f"{size!r} is not an amount of memory. Write it like 2GB or 800MB.")
    amount = int(float(match[1]) * {"M": 1e6, "G": 1e9, "T": 1e12}[match[2].upper()])
    if amount < LEAST_MEMORY:
        raise InputError(f"A memory limit of {size} is too low. Allow 500MB or more.")
    return amount
