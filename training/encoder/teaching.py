"""Shards of passages, with the names that a larger tagger finds in them. A finished shard is not tagged again."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from embedstore.finding.finders import FinderSpec
from embedstore.finding.tagging import Tagger
from embedstore.sentences import sentence_spans
from kbindex.core.progress import notice
from kbindex.core.publish import write_atomically
from kbindex.core.tasks import core_count
from training.encoder.passages import Name, Passage, plain_passages, wiki_passages

TEACHER = "dslim/bert-base-NER"
SHARD_CHARS = 500_000


def make_shards(
    folder: Path, dumps: Sequence[Path], texts: Sequence[Path], held_out: frozenset[str], shards: int, seed: int
) -> list[Path]:
    paths = [folder / f"shard-{number:04}.jsonl" for number in range(shards)]
    if all(path.exists() for path in paths):
        return paths
    passages = [passage for dump in dumps for passage in wiki_passages(dump, lambda title: title not in held_out)]
    passages += [passage for text in texts for passage in plain_passages(text, held_out)]
    random.Random(seed).shuffle(passages)
    notice(f"{len(passages):,} passages, {sum(len(passage.text) for passage in passages) / 1e6:.1f} MB.")
    teacher = FinderSpec.resolve(TEACHER)
    tagger = Tagger(teacher.name, teacher.revision, core_count())
    for path, shard in zip(paths, _in_shards(passages), strict=False):
        if not path.exists():
            _tag(tagger, shard)
            write_atomically(path, msgspec.json.Encoder().encode_lines(shard))
            notice(f"Tagged {path.name}.")
    return [path for path in paths if path.exists()]


def read_shards(paths: Sequence[Path]) -> list[Passage]:
    decoder = msgspec.json.Decoder(Passage)
    return [passage for path in paths for passage in decoder.decode_lines(path.read_bytes())]


def _in_shards(passages: list[Passage]) -> Iterator[list[Passage]]:
    shard, chars = list[Passage](), 0
    for passage in passages:
        shard.append(passage)
        chars += len(passage.text)
        if chars >= SHARD_CHARS or passage is passages[-1]:
            yield shard
            shard, chars = [], 0


def _tag(tagger: Tagger, passages: list[Passage]) -> None:
    sentences = [(passage, start, end) for passage in passages for start, end in sentence_spans(passage.text)]
    found = tagger.tag([passage.text[start:end] for passage, start, end in sentences])
    for (passage, offset, _), names in zip(sentences, found, strict=True):
        passage.names += [Name(offset + start, offset + end, kind) for start, end, kind in names]
