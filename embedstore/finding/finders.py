"""Choosing a mention finder, and running those other than the built-in model, which read a sentence at a time."""

import re
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from msgspec import Struct

from embedstore.documents import Span
from embedstore.finding.spotting import NameSpotter
from embedstore.finding.tagging import NOT_NAMES, Tagger
from embedstore.models import hub
from embedstore.models.builtin import files
from embedstore.sentences import View, sentence_spans
from kbindex.core.errors import InputError, ModelError, missing_extra
from kbindex.snapshot import Snapshot

NAMES, SPACY = "names", "spacy:"

_HANDLE = re.compile(r"(?<![\w@/.])@(\w*[^\W\d]\w*)")
_HASHTAG = re.compile(r"(?<![\w#&/])#(?=[^\W\d])")
_URL = re.compile(r"https?://\S+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_loading = threading.Lock()


class FinderSpec(Struct, frozen=True):
    name: str
    revision: str = ""

    @classmethod
    def resolve(cls, name: str | None) -> FinderSpec:
        if name is None or name == files.NAME:
            return cls(files.NAME, files.revision())
        return cls(name) if name == NAMES or name.startswith(SPACY) else cls(*hub.resolve(name))


class Finder(Protocol):
    def find(self, documents: Sequence[Sequence[str]]) -> list[list[list[Span]]]:
        """The spans in each sentence of each document."""
        ...


class SpacyFinder:
    def __init__(self, pipeline: str) -> None:
        try:
            import spacy
        except ImportError:
            raise missing_extra("spacy", "A spaCy finder") from None
        try:
            self._nlp = spacy.load(pipeline)
        except OSError:
            raise ModelError(f"spaCy has no pipeline {pipeline!r}. Run: python -m spacy download {pipeline}") from None
        self._lock = threading.Lock()

    def find(self, documents: Sequence[Sequence[str]]) -> list[list[list[Span]]]:
        with self._lock:
            parsed = iter(list(self._nlp.pipe(sentence for sentences in documents for sentence in sentences)))
        return [
            [[(e.start_char, e.end_char) for e in next(parsed).ents if e.label_ not in NOT_NAMES] for _ in sentences]
            for sentences in documents
        ]


@lru_cache(maxsize=2)
def _cached_model(spec: FinderSpec, workers: int) -> Finder:
    if spec.name.startswith(SPACY):
        return SpacyFinder(spec.name.removeprefix(SPACY))
    return Tagger(spec.name, spec.revision, workers)


def load_finder(spec: FinderSpec, kb: Snapshot | None, workers: int) -> Finder:
    with _loading:
        if spec.name != NAMES:
            return _cached_model(spec, workers)
        if kb is None:
            raise InputError("The finder 'names' spots a KB's names. Give one with --kb.")
        return NameSpotter(kb)


def find_mentions(finder: Finder, texts: Sequence[str]) -> list[list[Span]]:
    """Each text's mentions, in order and not overlapping. An @handle is always one."""
    views = [[_for_finding(View(text, span)) for span in sentence_spans(text)] for text in texts]
    found = finder.find([[view.text for view in sentences] for sentences in views])
    mentions = []
    for text, sentences, spans in zip(texts, views, found, strict=True):
        handles = [match.span(1) for match in _HANDLE.finditer(text)]
        named = [view.in_document(span) for view, inner in zip(sentences, spans, strict=True) for span in inner]
        kept: list[Span] = []
        for start, end in sorted(handles + named, key=lambda span: (span[0], -span[1])):
            if not kept or start >= kept[-1][1]:
                kept.append((start, end))
        mentions.append(kept)
    return mentions


def _for_finding(view: View) -> View:
    """Without links and handles, and with #CamelCase as words."""
    if "://" in view.text:
        view.rewrite(_URL, lambda _: "")
    if "@" in view.text:
        view.rewrite(_HANDLE, lambda _: "@")
    if "#" in view.text:
        tags = [(tag.start(), tag.end()) for tag in re.finditer(_HASHTAG.pattern + r"\w+", view.text)]
        view.rewrite(_CAMEL_HUMP, lambda hump: " " * any(start < hump.start() < end for start, end in tags))
        view.rewrite(_HASHTAG, lambda _: "")
    return view
