"""The alias table: build it from Wikidata or your own entities, look names up, and measure their ambiguity."""

from kbindex.core.errors import InputError, KbindexError, ModelError, StorageError, WorkerError
from kbindex.kb import KnowledgeBase
from kbindex.results import Candidate, Lookup

__all__ = [
    "Candidate",
    "InputError",
    "KbindexError",
    "KnowledgeBase",
    "Lookup",
    "ModelError",
    "StorageError",
    "WorkerError",
]
