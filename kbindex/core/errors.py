"""Errors whose message is written for the user: what is wrong, where, and what to do."""

_EXTRAS = {
    "models": ("torch", "transformers"),
    "report": ("sklearn", "networkx"),
    "nif": ("rdflib",),
    "vocabularies": ("obonet", "rdflib"),
    "wiki": ("mwparserfromhell",),
}


class KbindexError(Exception):
    """The base of every error that kbindex raises on purpose."""


class InputError(KbindexError):
    """A file, a text or an option cannot be used as it is."""


class StorageError(KbindexError):
    """A KB or a store is missing, busy, damaged or of the wrong kind."""


class DamageError(StorageError):
    """A file of a KB or a store is not as it was written."""


class ModelError(KbindexError):
    """A model cannot be found or run."""


class WorkerError(KbindexError):
    """A worker process or a cluster failed."""


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f"{purpose} needs the '{extra}' extra. In the kbindex checkout, run: pip install '.[{extra}]'")


def require_extra(extra: str, purpose: str) -> None:
    from importlib.util import find_spec

    if not all(map(find_spec, _EXTRAS[extra])):
        raise missing_extra(extra, purpose)


def require_format(version: int, newest: int, what: object) -> None:
    if version > newest:
        raise StorageError(f"{what} has format {version}, and this kbindex reads up to {newest}. Upgrade kbindex.")
