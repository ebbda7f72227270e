"""An embedding run: skipping what is stored, and committing the rest a batch at a time."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from embedstore.corpora.corpus import Corpus, CorpusLike, as_documents
from embedstore.documents import Document, Mention
from embedstore.finding.finders import FinderSpec
from embedstore.models import hub
from embedstore.models.builtin.files import NAME as BUILTIN
from embedstore.models.encoders import EncoderSpec, Pooling
from embedstore.pipeline import Pipeline
from embedstore.storage.blocks import Blocks
from embedstore.storage.folder import existing_blocks
from embedstore.storage.layout import Identity, StoreManifest, digest
from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import STDIN
from kbindex.core.progress import progress
from kbindex.core.publish import sole_writer
from kbindex.snapshot import Snapshot

_SURVEY_SECONDS = 3
_ESTIMATE_CHARS = 60_000


@dataclass(frozen=True)
class Settings:
    """None means what the store has, or the default for a new store."""

    kb: Snapshot | None = None
    encoder: str | None = None
    layer: int | None = None
    pooling: Pooling | None = None
    window: int | None = None
    finder: str | None = None
    only: str | None = None
    workers: int | None = None


class Embedded(Struct):
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    malformed: int = 0
    documents: int = 0
    mentions: int = 0


class Estimate(Struct):
    documents: int
    mentions: int
    seconds: int
    bytes: int


def document_key(source: str, identifier: str | int) -> bytes:
    return digest(source, str(identifier))


def embed(corpus: CorpusLike, folder: Path, settings: Settings, scheduler: str | None) -> Embedded:
    documents, report = as_documents(corpus), Embedded()
    survey = documents.survey(_SURVEY_SECONDS) if isinstance(documents, Corpus) else None
    with sole_writer(folder, "store"):
        blocks = existing_blocks(folder)
        manifest, pipeline = _plan(blocks, folder, settings)
        identities: dict[int, Identity] = {}

        def pending() -> Iterator[Document]:
            for identity, document in _identified(documents, pipeline):
                place = blocks and blocks.locate(identity.key)
                if identity.digest == b"" or (place and place[1] == identity.digest):
                    report.unchanged += 1
                    bar.update(len(document.text))
                else:
                    identities[id(document)] = identity
                    yield document

        with progress("Embedding", survey.chars if survey else None, " chars") as bar:
            for batch in pipeline.stream(pending(), scheduler):
                blocks = blocks or Blocks(folder)
                if any(encoded.document.mentions is None for encoded in batch):
                    manifest.finder = pipeline.finder_spec()
                replaced = blocks.commit(manifest, [(identities.pop(id(e.document)), e) for e in batch])
                report.replaced += replaced
                report.added += len(batch) - replaced
                bar.update(sum(len(encoded.document.text) for encoded in batch))
    if not manifest.mentions:
        raise InputError("No mentions were given or found, so the store has no vectors. Check the corpus and --finder.")
    report.malformed = documents.skipped if isinstance(documents, Corpus) else 0
    report.documents, report.mentions = manifest.documents, manifest.mentions
    return report


def estimate(corpus: CorpusLike, folder: Path, settings: Settings) -> Estimate:
    documents = as_documents(corpus)
    survey = documents.survey(5 * _SURVEY_SECONDS) if isinstance(documents, Corpus) else None
    if survey is None:
        raise InputError("An estimate needs files, since a stream's size is unknown. Save the corpus first.")
    manifest, pipeline = _plan(existing_blocks(folder), folder, settings)
    # The same share of every sampled document, so that long and short ones weigh as they do in the corpus.
    share = min(1, _ESTIMATE_CHARS / max(1, sum(len(document.text) for document in survey.sample)))
    if share * survey.chars / survey.documents < 300:
        sample = survey.sample[: max(1, round(share * len(survey.sample)))]
        share = min(1, _ESTIMATE_CHARS / max(1, sum(len(document.text) for document in sample)))
    else:
        sample = survey.sample
    sample = [_middle(document, share) for document in sample]
    pipeline(
        [Document("Ada.", mentions=[Mention(0, 3)]), *([Document("Ada.")] * any(d.mentions is None for d in sample))]
    )
    start = time.perf_counter()
    mentions = sum(len(spans) for spans, *_ in pipeline(sample))
    scale = survey.chars / max(1, sum(len(document.text) for document in sample))
    size = mentions * scale * (2 * manifest.encoder.dimensions + 50) + survey.chars / 2 + 100 * survey.documents
    return Estimate(
        survey.documents, round(mentions * scale), round((time.perf_counter() - start) * scale), round(size)
    )


def _middle(document: Document, share: float) -> Document:
    start = int(len(document.text) * (1 - share) / 2)
    end = len(document.text) - start
    inside = [Mention(s - start, e - start) for s, e in document.spans or [] if start <= s and e <= end]
    return Document(document.text[start:end], mentions=None if document.mentions is None else inside)


def _plan(blocks: Blocks | None, folder: Path, settings: Settings) -> tuple[StoreManifest, Pipeline]:
    if blocks:
        manifest = blocks.manifest()
        require_same_encoder(manifest.encoder, folder, settings)
    else:
        spec = EncoderSpec.resolve(settings.encoder, settings.layer, settings.pooling, settings.window)
        manifest = StoreManifest(os.urandom(16).hex(), spec)
    if settings.only not in (None, "all", "unambiguous"):
        raise InputError(f"--only takes 'unambiguous' or 'all', not {settings.only!r}.")
    if settings.only:
        manifest.only_unambiguous = settings.only == "unambiguous"
    if manifest.only_unambiguous and not settings.kb:
        raise InputError("--only unambiguous asks a KB which mentions are so. Give one with --kb.")
    finder = FinderSpec.resolve(settings.finder) if settings.finder else manifest.finder
    pipeline = Pipeline(manifest.encoder, finder, settings.kb, manifest.only_unambiguous, settings.workers)
    return manifest, pipeline


def require_same_encoder(pinned: EncoderSpec, folder: Path, settings: Settings) -> None:
    model = settings.encoder or pinned.model
    same = model == pinned.model
    if not same and not pinned.is_builtin and model != BUILTIN:  # the same files may go by another name
        same = hub.resolve(model)[1] == pinned.revision
    layer = settings.layer
    if same and layer is not None and layer < 0:
        layer = EncoderSpec.resolve(model, layer).layer
    asked = {"layer": layer, "pooling": settings.pooling, "window": settings.window}
    if not same or any(value not in (None, getattr(pinned, name)) for name, value in asked.items()):
        raise StorageError(
            f"{folder} was made with the encoder {pinned.model} (layer {pinned.layer}, {pinned.pooling} pooling, "
            f"window {pinned.window}), and other vectors would not compare. "
            "Leave those options out, or use a new store."
        )


def _identified(documents: Iterable[Document], pipeline: Pipeline) -> Iterator[tuple[Identity, Document]]:
    """Each document with its identity. An exact repeat within the run gets an empty digest."""
    with closing(sqlite3.connect("")) as seen:  # a temporary file, so that memory stays flat
        seen.execute("CREATE TABLE seen (key BLOB PRIMARY KEY, digest BLOB) WITHOUT ROWID")
        for given in documents:
            document = Document(given.text, given.id, given.mentions, given.source)
            content = digest(document.text, document.spans)
            version = digest(content, pipeline.how_chosen(document), size=8)
            if document.id is None:
                key = digest(document.text) if document.mentions is None else content
            elif document.source in ("", STDIN):  # nothing tells two streams apart, so their ids may clash
                key = digest(str(document.id), content)
            else:
                key = document_key(document.source, document.id)
            earlier = seen.execute("SELECT digest FROM seen WHERE key = ?", [key]).fetchone()
            if earlier and earlier[0] != version:  # another document under the same id: keep both
                key = digest(key, content)
                earlier = seen.execute("SELECT digest FROM seen WHERE key = ?", [key]).fetchone()
            if not earlier:
                seen.execute("INSERT INTO seen VALUES (?, ?)", [key, version])
            yield Identity(key, b"" if earlier else version), document
