"""Mentions without a model: the KB's own names, where they are written as names."""

import re
from collections.abc import Sequence

from embedstore.documents import Span
from embedstore.finding.ordinary import ordinary_words
from embedstore.finding.own_names import OwnNames
from embedstore.finding.walking import WORD, Walker
from embedstore.words import CALENDAR_WORDS, FUNCTION_WORDS
from kbindex.snapshot import Snapshot

_WORD = re.compile(r"(?:[^\W\d]\.){2,}|\w[\w\u0300-\u036f]*(?:['’](?!s\b)\w+)?")


class NameSpotter:
    def __init__(self, kb: Snapshot) -> None:
        self._kb, self._ordinary = kb, ordinary_words(kb)
        self._walker, self._own_names = Walker(kb.probe), OwnNames.of(kb)

    def find(self, documents: Sequence[Sequence[str]]) -> list[list[list[Span]]]:
        found = []
        for sentences in documents:
            lower = {word for sentence in sentences for word in _WORD.findall(sentence) if word.islower()}
            found.append([self._spans(sentence, lower) for sentence in sentences])
        return found

    def _spans(self, sentence: str, lower_in_document: set[str]) -> list[Span]:
        spans, done = list(self._walker.unspaced_names(sentence)), 0
        words = list(WORD.finditer(sentence))
        # In a headline every word has a capital, so capitals say nothing.
        long_words = [word[0] for word in words if len(word[0]) > 3]
        headline = len(long_words) > 1 and not any(word.islower() for word in long_words)
        for word in (word for word in words if _may_be_name(word[0])):
            uninformed = headline or word is words[0] or sentence[: word.start()].rstrip()[-1:] in '"“:'
            names = self._walker.names_from(sentence, word.start()) if word.start() >= done else ()
            for start, end in reversed(list(names)):
                name = sentence[start:end]
                if self._is_name(name, _WORD.findall(name.removesuffix("'s")), uninformed, lower_in_document):
                    spans.append((start, done := end))
                    break
        return spans + (self._own_names.find(sentence) if self._own_names else [])

    def _is_name(self, text: str, words: list[str], case_is_uninformative: bool, lower_in_document: set[str]) -> bool:
        if len(text) < 2 or not (_may_be_name(words[-1]) or words[-1][0].isdigit()):
            return False
        if not self._kb.lookup(text).count:
            return False
        lowered = [word.lower() for word in words]
        content = [word for word in lowered if word not in FUNCTION_WORDS]
        if text.isupper() and not case_is_uninformative:
            return len(words) > 1 or self._kb.lookup(text, exact=True).count > 0 or not self._is_ordinary(lowered[0])
        if not content or (len(content) == 1 and content[0] in CALENDAR_WORDS):
            return False
        if case_is_uninformative:
            if len(content) > 1:
                return not self._kb.lookup(text.lower(), exact=True).count
            return content[0] not in lower_in_document and not self._is_ordinary(content[0])
        if len(words) == 1 and self._is_ordinary(lowered[0]):
            # A capital in mid-sentence makes it a name only if the KB's best reading has one too.
            return self._kb.lookup(text, exact=True).count > 0
        return True

    def _is_ordinary(self, word: str) -> bool:
        stems = (word.removesuffix(ending) for ending in ("", "s", "es", "ed", "d", "ing", "ly"))
        return word in FUNCTION_WORDS or any(stem in self._ordinary for stem in stems if len(stem) > 2 or stem == word)


def _may_be_name(word: str) -> bool:
    """It has a capital, or its script has none."""
    return not word.islower() and any(map(str.isalpha, word))
