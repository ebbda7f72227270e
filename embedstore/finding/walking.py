"""The KB's names that begin at a place in a text."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from embedstore.documents import Span
from embedstore.sentences import HTML_ENTITY
from embedstore.words import FUNCTION_WORDS
from kbindex.names import loose_words
from kbindex.relations.forms import LONGEST_PART

_LONGEST_NAME, _LONGEST_UNSPACED = 10, 24  # words, and letters
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # scripts that run their words together
_LETTERS = rf"[^\W_²³¹⁰-⁹{_UNSPACED}]"
UNSPACED_RUN = re.compile(rf"[{_UNSPACED}]+")
WORD = re.compile(rf"{_LETTERS}+(?:['’](?!s\b){_LETTERS}+)*(?:[+#]+\B)?")
_NEXT_WORD = re.compile(rf"(?:{HTML_ENTITY.pattern}|(?!\n\s*\n)[^\w;|\[\]<>{{}}=\t]){{1,4}}({WORD.pattern})")
_POSSESSIVE = re.compile(r" ?['’]s\b")


class Walker:
    def __init__(self, probe: Callable[[str], tuple[bool, bool]]) -> None:
        """`probe` says whether a form is a name, and whether it opens one."""
        self._probe = lru_cache(100_000)(probe)

    def names_from(self, text: str, start: int) -> Iterator[Span]:
        """Shortest first. The index knows the first words of its names, so the walk ends as soon as no name goes on."""
        found, form, size = WORD.match(text, start), "", 0
        while found and size < _LONGEST_NAME:
            word, end, size = found[found.lastindex or 0], found.end(), size + 1
            form += form_of(word)
            is_whole, opens = self._probe(form)
            if is_whole and not (word.lower() in FUNCTION_WORDS and (size == 1 or word.islower())):
                yield start, end + (text[end : end + 1] == "." and len(word) == 1 and word != "s" and size > 1)
            goes_on = opens or size > LONGEST_PART or _POSSESSIVE.match(text, end)
            found = _NEXT_WORD.match(text, end) if goes_on else None

    def unspaced_names(self, text: str) -> Iterator[Span]:
        """The longest from the left, of two letters or more, in scripts without spaces."""
        for run in UNSPACED_RUN.finditer(text):
            start = run.start()
            while start < run.end() - 1:
                ends = range(min(run.end(), start + _LONGEST_UNSPACED), start + 1, -1)
                if end := next((end for end in ends if self._probe(form_of(text[start:end]))[0]), 0):
                    yield start, end
                start = end or start + 1


def form_of(text: str) -> str:
    return text.lower() if text.isascii() and text.isalnum() else "".join(loose_words(HTML_ENTITY.sub(" ", text)))
