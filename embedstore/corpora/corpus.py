"""Corpus: files and folders as a stream of checked Documents."""

import io
import random
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from os import PathLike as OsPathLike
from pathlib import Path
from typing import IO, Any, Literal

from msgspec import UNSET

from embedstore.corpora.base import Entry, Opened, ReadOptions
from embedstore.corpora.formats import READERS, detect_format, require_used
from embedstore.corpora.records import record_document
from embedstore.documents import Document, as_document
from kbindex.core.errors import InputError
from kbindex.core.files import STDIN, PathLike, open_bytes, require_file
from kbindex.core.progress import progress
from kbindex.core.rejects import Rejects
from kbindex.core.tables.layout import Layout

_SURVEY_SAMPLE = 300


@dataclass
class Survey:
    """A corpus's size, projected where it was not read to the end, and a random sample of it."""

    chars: int
    documents: int
    sample: list[Document]


class Corpus:
    """Files and folders of documents, read as they are needed.

    Gold labels are dropped unless `labels` is set. A document's source is its file, or the given `source`.
    """

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        format: str | None = None,
        text_field: str = "text",
        id_field: str | None = None,
        split: Literal["block", "line", "file"] | None = None,
        source: str | None = None,
        labels: bool = False,
        sheet: str | None = None,
        header_row: int | None = None,
        encoding: str | None = None,
    ) -> None:
        if format is not None and format not in READERS:
            raise InputError(f"There is no format {format!r}. Choose one of {', '.join(READERS)}.")
        self.paths = [Path(paths)] if isinstance(paths, str | OsPathLike) else [Path(path) for path in paths]
        self.options = ReadOptions(format, text_field, id_field, split, labels, Layout(sheet, header_row, encoding))
        self.source, self._formats = source, set[str]()
        for path in self.paths:
            if not path.is_dir():
                require_file(path)
        self.skipped = 0
        self._bytes_before = 0
        self._raw: IO[bytes] = io.BytesIO()

    def __repr__(self) -> str:
        return f"<Corpus {', '.join(map(str, self.paths))}>"

    def __iter__(self) -> Iterator[Document]:
        return self._documents(quiet=False)

    @property
    def can_be_read_twice(self) -> bool:
        return all(str(path) != STDIN and (path.is_file() or path.is_dir()) for path in self.paths)

    def survey(self, seconds: float) -> Survey | None:
        """Read ahead for a while, which also finds most faults before long work starts."""
        if not self.can_be_read_twice:
            return None
        survey, chooser, deadline = Survey(0, 0, []), random.Random(0), time.monotonic() + seconds
        with closing(self._documents(quiet=True)) as documents:  # type: ignore[type-var]
            for document in documents:
                survey.chars += len(document.text)
                survey.documents += 1
                if len(survey.sample) < _SURVEY_SAMPLE:
                    survey.sample.append(document)
                elif (slot := chooser.randrange(survey.documents)) < _SURVEY_SAMPLE:
                    survey.sample[slot] = document
                if time.monotonic() > deadline:
                    total = sum(file.stat().st_size for path in self.paths for file in _files(path))
                    scale = total / max(1, self._bytes_before + self._raw.tell())
                    return Survey(int(survey.chars * scale), int(survey.documents * scale), survey.sample)
        return survey

    def _documents(self, quiet: bool) -> Iterator[Document]:
        self._bytes_before = self.skipped = 0
        for path in self.paths:
            rejects = Rejects(str(path), quiet=quiet)
            for file in _files(path):
                source = self.source or (STDIN if str(file) == STDIN else str(file.resolve()))
                for place, entry in self._entries(file, in_folder=file != path):
                    problem = entry if isinstance(entry, str) else entry.problem()
                    if isinstance(entry, str) or problem:
                        self.skipped += 1
                        rejects.add(place if file == path else f"{file.relative_to(path)}, {place}", problem or "")
                        continue
                    rejects.good += 1
                    entry.source = source
                    for mention in [] if self.options.labels else entry.mentions or []:
                        mention.entity = UNSET
                    yield entry
            rejects.finish()
            if not rejects.good:
                raise InputError(f"{path} holds no documents. Check that it is the right file.")
        require_used(self.options, self._formats, ", ".join(map(str, self.paths[:3])))

    def _entries(self, file: Path, in_folder: bool) -> Iterator[Entry]:
        options = replace(self.options, split=self.options.split or ("file" if in_folder else "block"))
        with ExitStack() as stack:
            raw = stack.enter_context(file.open("rb")) if file.is_file() and str(file) != STDIN else None
            self._raw = raw or io.BytesIO()
            try:
                with open_bytes(file, raw) as stream:
                    opened = Opened(file, stream, options)
                    self._formats.add(name := options.format or detect_format(opened))
                    if self.paths == [file]:  # of several files, a later one may use the option
                        require_used(self.options, [name], file)
                    yield from READERS[name](opened)
            except InputError as error:
                if not in_folder:
                    raise
                yield "unreadable", str(error).removeprefix(str(file)).lstrip(", ").rstrip(".")
            self._bytes_before += file.stat().st_size if raw else 0


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    holds_wned = (path / "RawText").is_dir() and any(path.glob("*.xml"))
    for entry in sorted(path.iterdir()):
        companion = "_neel.gs" in entry.name or (holds_wned and entry.name == "RawText")
        if not entry.name.startswith(".") and not companion and (entry.is_file() or not entry.is_symlink()):
            yield from _files(entry)


# Paths, a Corpus, a DataFrame with a column "text", or texts, Documents and records that are already in Python.
type CorpusLike = PathLike | Corpus | Iterable[Document | str | Mapping[str, Any]] | Iterable[Path]


def as_documents(corpus: CorpusLike, labels: bool = False) -> Iterable[Document]:
    """`labels` says whether files are read with theirs."""
    given: Any = corpus
    if isinstance(given, Corpus):
        return given
    is_list = isinstance(given, list | tuple)
    if isinstance(given, str | OsPathLike) or (
        is_list and given and all(isinstance(each, OsPathLike) for each in given)
    ):
        return Corpus(given, labels=labels)
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        given = given.astype(object).where(given.notna(), None).to_dict("records")
    elif hasattr(given, "to_pylist"):
        given = given.to_pylist()
    if isinstance(given, Document | Mapping):
        given = [given]
    if not isinstance(given, Iterable):
        raise InputError(f"A corpus is a path, or some texts or documents, not {type(given).__name__}.")
    return map(_as_document, given)


def _as_document(given: Document | str | Mapping[str, Any]) -> Document:
    if not isinstance(given, Mapping):
        return as_document(given)
    if "text" not in given:
        raise InputError(
            f"A record needs the field 'text', and has {', '.join(map(repr, given))}. Rename the right one."
        )
    document = record_document(dict(given), ReadOptions())
    if isinstance(document, str):
        raise InputError(f"Cannot use a record: {document}.")
    return as_document(document)


def with_progress(documents: Iterable[Document], description: str) -> Iterator[Document]:
    survey = documents.survey(1) if isinstance(documents, Corpus) else None
    with progress(description, survey.chars if survey else None, " chars") as bar:
        for document in documents:
            yield document
            bar.update(len(document.text))
