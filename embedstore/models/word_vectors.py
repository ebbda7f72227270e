"""Static word vectors: fastText with its subwords, word2vec in text or binary, and GloVe."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from embedstore.models.hub import require_unchanged
from embedstore.vectors import Floats
from kbindex.core.errors import ModelError
from kbindex.core.files import Stream, head_of, open_bytes

WORD = re.compile(r"\w+")
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_COUNTED = re.compile(rb"(\d+) (\d+)\s*?\n")


@dataclass
class WordVectors:
    """In a fastText model the rows after the words' are buckets of their character n-grams."""

    words: dict[str, int]
    rows: Floats
    buckets: int = 0
    gram_sizes: range = range(0)

    @property
    def dimensions(self) -> int:
        return int(self.rows.shape[1])

    @staticmethod
    @lru_cache(maxsize=2)
    def load(path: str, revision: str) -> WordVectors:
        require_unchanged(Path(path), revision)
        with open_bytes(path) as stream:
            try:
                vectors = _fasttext(stream) if head_of(stream).startswith(_FASTTEXT_MAGIC) else _listed(stream)
                if vectors.dimensions < 2 or not np.isfinite(vectors.rows.sum(dtype=np.float64)):
                    raise ValueError("some values are not numbers")
            except (ValueError, MemoryError, struct.error) as error:
                raise ModelError(
                    f"{path} is not a usable fastText, word2vec or GloVe file ({str(error)[:150]}). Each line needs a "
                    "word and the same number of values."
                ) from None
        return vectors

    def get(self, word: str) -> Floats | None:
        spelling = next((form for form in (word, word.lower()) if form in self.words), word)
        rows = [self.words[spelling]] if spelling in self.words else []
        if not self.buckets:
            return self.rows[rows[0]] if rows else None
        marked = f"<{spelling}>"
        grams = (marked[at : at + size] for size in self.gram_sizes for at in range(len(marked) - size + 1))
        rows += [_fnv(gram) % self.buckets - self.buckets for gram in grams if gram not in ("<", ">")]
        return np.asarray(self.rows[rows].sum(0) / max(1, len(rows)), np.float32)


def _fnv(gram: str) -> int:
    """FNV-1a as fastText has it, over signed bytes."""
    code = 2166136261
    for byte in memoryview(gram.encode("utf-8", "surrogatepass")).cast("b"):
        code = (code ^ byte) * 16777619 & 0xFFFFFFFF
    return code


def _unpacked(stream: Stream, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))


def _word(stream: Stream, end: bytes) -> str:
    letters = bytearray()
    while (letter := stream.read(1)) != end:
        if not letter:
            raise ValueError("it is cut off")
        letters += letter
    return letters.lstrip(b"\n").decode("utf-8", "backslashreplace")


def _fasttext(stream: Stream) -> WordVectors:
    *_, buckets, shortest, longest = _unpacked(stream, "<13i12x")
    entries, word_count, _, _, pruned = _unpacked(stream, "<3i2q")
    words = []
    for _ in range(entries):
        words.append(_word(stream, b"\0"))
        stream.read(9)  # its count and kind
    is_quantised, *shape = _unpacked(stream, "<?2q")
    if is_quantised or pruned > 0:
        raise ValueError("it is quantised")
    rows = np.empty(shape, "<f4")
    if stream.readinto(rows.data) < rows.nbytes or len(rows) != word_count + buckets:
        raise ValueError("it is cut off")
    numbered = {word: row for row, word in enumerate(words[:word_count])}
    return WordVectors(numbered, rows, buckets, range(max(1, shortest), longest + 1))


def _listed(stream: Stream) -> WordVectors:
    head = head_of(stream)[: 1 << 12]
    if not (counted := _COUNTED.match(head)):
        first = stream.readline()
        return _gathered(_lines(chain([first], stream), len(first.split()) - 1))
    stream.readline()
    count, size = map(int, counted.groups())
    if re.search(rb"[\x00-\x08]", head):
        vectors = _gathered((_word(stream, b" "), np.frombuffer(stream.read(4 * size), "<f4")) for _ in range(count))
    else:
        vectors = _gathered(_lines(stream, size))
    if vectors.rows.shape != (count, size):
        raise ValueError(f"its first line promises {count:,} words with {size:,} values each")
    return vectors


def _lines(lines: Iterable[bytes], size: int) -> Iterator[tuple[str, Floats]]:
    """A word may hold spaces, as some of GloVe's do."""
    for line in filter(bytes.strip, lines):
        word, *values = line.rstrip().rsplit(b" ", size)
        yield word.decode("utf-8-sig", "backslashreplace"), np.array(values, np.float32)


def _gathered(entries: Iterable[tuple[str, Floats]]) -> WordVectors:
    words: dict[str, int] = {}
    values, size = bytearray(), 0
    for row, (word, vector) in enumerate(entries):
        if len(vector) != (size := size or len(vector)) or not size:
            raise ValueError(f"word {row + 1:,} has {len(vector):,} values")
        words.setdefault(word, row)
        values += vector.data
    return WordVectors(words, np.frombuffer(values, np.float32).reshape(-1, size or 1))
