"""Mentions without a model: the KB's own names, where they are written as names."""

import re
from collections.abc import Sequence

from embedstore.documents import Span
from embedstore.finding.ordinary import ordinary_words
from embedstore.words import CALENDAR_WORDS, FUNCTION_WORDS
from kbindex.snapshot import Snapshot

LONGEST_NAME = 8
_WORD = re.compile(r"(?:[^\W\d]\.){2,}|\w[\w\u0300-\u036f]*(?:['’](?!s\b)\w+)?")
_JOINT = re.compile(r"\s+|[-‐–]|\s*&\s*|\.\s+|['’]s?\s+")


class NameSpotter:
    def __init__(self, kb: Snapshot) -> None:
        self._kb, self._ordinary = kb, ordinary_words(kb)

    def find(self, documents: Sequence[Sequence[str]]) -> list[list[list[Span]]]:
        found = []
        for sentences in documents:
            lower = {word for sentence in sentences for word in _WORD.findall(sentence) if word.islower()}
            found.append([self._spans(sentence, lower) for sentence in sentences])
        return found

    def _spans(self, sentence: str, lower_in_document: set[str]) -> list[Span]:
        words, spans, at = list(_WORD.finditer(sentence)), [], 0
        # In a headline every word has a capital, so capitals say nothing.
        long_words = [word[0] for word in words if len(word[0]) > 3]
        headline = len(long_words) > 1 and not any(word.islower() for word in long_words)
        while at < len(words):
            last = at if _may_be_name(words[at][0]) else at - 1
            while at <= last < min(at + LONGEST_NAME, len(words)) - 1 and _JOINT.fullmatch(
                sentence, words[last].end(), words[last + 1].start()
            ):
                last += 1
            for end in range(last, at - 1, -1):
                span = words[at].start(), words[end].end()
                uninformed = headline or at == 0 or sentence[: span[0]].rstrip()[-1:] in '"“:'
                parts = [word[0] for word in words[at : end + 1]]
                if self._is_name(sentence[span[0] : span[1]], parts, uninformed, lower_in_document):
                    spans.append(span)
                    at = end
                    break
            at += 1
        return spans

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
