"""Static word vectors: fastText with its subwords, word2vec in text or binary, and GloVe."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedstore.models.hub import require_unchanged
from kbindex.core.errors import ModelError, require_extra
from kbindex.core.files import open_bytes

WORD = re.compile(r"\w+")
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


class WordVectors:
    def __init__(self, keyed: Any) -> None:
        self._keyed, self.dimensions = keyed, int(keyed.vector_size)

    @staticmethod
    @lru_cache(maxsize=2)
    def load(path: str, revision: str) -> "WordVectors":
        require_extra("vectors", "A file of word vectors")
        from gensim.models import KeyedVectors
        from gensim.models.fasttext import load_facebook_vectors

        require_unchanged(Path(path), revision)
        with open_bytes(path) as stream:
            first, second = stream.readline(1 << 16), stream.read(1 << 12)
        counted = re.fullmatch(rb"\d+ \d+\s*", first) is not None
        binary = counted and re.search(rb"[\x00-\x08]", second) is not None
        try:
            if first.startswith(_FASTTEXT_MAGIC):
                keyed = load_facebook_vectors(path)
            else:
                keyed = KeyedVectors.load_word2vec_format(path, binary=binary, no_header=not counted)
            if keyed.vector_size < 2 or not np.isfinite(keyed.vectors).all():
                raise ValueError("some values are not numbers")
        except Exception as error:  # gensim raises whatever its parsing meets
            raise ModelError(
                f"{path} is not a usable fastText, word2vec or GloVe file ({str(error)[:150]}). Each line needs a "
                "word and the same number of values."
            ) from None
        return WordVectors(keyed)

    def get(self, word: str) -> NDArray[np.float32] | None:
        spelling = next((form for form in (word, word.lower()) if form in self._keyed.key_to_index), word)
        # fastText has a vector for any word, from its subwords.
        return self._keyed.get_vector(spelling) if spelling in self._keyed else None
