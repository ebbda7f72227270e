"""Offline entity disambiguation. Every public name is here, and the heavy ones are imported on first use."""

from typing import TYPE_CHECKING

from kbindex.core.errors import InputError, KbindexError, ModelError, StorageError, WorkerError
from kbindex.core.exports import lazy_exports
from kbindex.kb import KnowledgeBase
from kbindex.results import Candidate, Lookup

if TYPE_CHECKING:
    from embedstore import Corpus, Document, Mention, Store
    from entitylink import Clustering, Describer, Linker, Matcher, evaluate_links, to_frame
else:
    __getattr__ = lazy_exports(
        __name__,
        dict.fromkeys(["Corpus", "Document", "Mention", "Store"], "embedstore")
        | dict.fromkeys(["Clustering", "Describer", "Linker", "Matcher", "evaluate_links", "to_frame"], "entitylink"),
    )

__all__ = [
    "Candidate",
    "Clustering",
    "Corpus",
    "Describer",
    "Document",
    "InputError",
    "KbindexError",
    "KnowledgeBase",
    "Linker",
    "Lookup",
    "Matcher",
    "Mention",
    "ModelError",
    "StorageError",
    "Store",
    "WorkerError",
    "evaluate_links",
    "to_frame",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
