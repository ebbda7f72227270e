"""The user's own names in a text, in any case and script: terms and codes too, which no tagger takes for names."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from embedstore.documents import Span
from embedstore.finding.walking import WORD, Walker, form_of
from embedstore.models.builtin import files
from embedstore.words import CALENDAR_WORDS, FUNCTION_WORDS
from kbindex.legal_forms import LEGAL_FORMS
from kbindex.names import loose_words, split_qualifier
from kbindex.records import WIKIDATA
from kbindex.relations.forms import Match
from kbindex.snapshot import Snapshot

_DEFINED = re.compile(r" ?\( ?((?=(?:[^A-Z)]*[A-Z]){2})[\w-]{2,10}) ?\)")
_CODE = re.compile(r"\b([A-Za-z]{1,5})-\d{3,}\b")  # whole, even if it is unknown, so that no part of it is linked
_CLAUSE_END = re.compile(r"[.,:!?()]\s")
_HEADED = 8  # a word that ends the names of so many entities is a term for their kind, as "cancer" is


class OwnNames:
    def __init__(self, kb: Snapshot) -> None:
        self._kb, self._walker = kb, Walker(self._probe)
        self._is_name, self._spellings = lru_cache(100_000)(self._judge), lru_cache(10_000)(self._spellings_of)

    @classmethod
    def of(cls, kb: Snapshot) -> "OwnNames | None":
        return cls(kb) if kb.sources - {WIKIDATA} else None

    def find(self, text: str) -> list[Span]:
        """The longest from the left, and every use of an abbreviation that the text gives one. They may overlap."""
        spans, done = [span for span in self._walker.unspaced_names(text) if self._spellings(text[slice(*span)])], 0
        for word in WORD.finditer(text):
            if word.start() >= done:
                longest_first = reversed(list(self._walker.names_from(text, word.start())))
                if span := next((each for each in longest_first if self._is_name(text[slice(*each)])), None):
                    start, done = span
                    has_stop = text[done : done + 1] == "." and self._ends_in_stop(text[start:done])
                    if text[done : done + 1] != "-" or " " in text[start:done]:  # "post-" is a prefix
                        spans.append((start, done + has_stop))
        spans += [code.span() for code in _CODE.finditer(text) if self._kb.probe(code[1].lower(), own=True)[1]]
        short = {found[1] for _, end in spans if (found := _DEFINED.match(text, end))}
        uses = re.finditer(rf"(?<!\w)(?:{'|'.join(sorted(short, key=len, reverse=True))})(?!\w)", text) if short else ()
        return sorted({*spans, *(use.span() for use in uses)})

    def _probe(self, form: str) -> tuple[bool, bool]:
        is_whole, opens = self._kb.probe(form, own=True)
        others = [*_other_numbers(form), *(form + legal for legal in LEGAL_FORMS if opens)]
        return is_whole or any(self._kb.probe(other, own=True)[0] for other in others), opens

    def _ends_in_stop(self, name: str) -> bool:
        return any(spelling.endswith(".") and form_of(spelling) == form_of(name) for spelling in self._spellings(name))

    def _spellings_of(self, name: str) -> list[str]:
        """How the user writes this name."""
        forms = [form := form_of(name), *_other_numbers(form), *(form + legal for legal in LEGAL_FORMS if " " in name)]
        wholes = self._kb.many_forms(
            forms, np.broadcast_to(4 * np.equal(list(Match), Match.WHOLE), (len(forms), len(Match)))
        )
        own = (self._kb.entity(number) for number in set(wholes.entities.tolist()) if self._kb.card(number).is_own)
        return [each.name for entity in own for each in entity.names if form_of(split_qualifier(each.name)[0]) in forms]

    def _judge(self, name: str) -> bool:
        words, spellings = loose_words(name), self._spellings(name)
        is_idle = all(word in FUNCTION_WORDS or word in CALENDAR_WORDS or word.isdigit() for word in words)
        if is_idle or len(name) < 2:
            return False
        if _CLAUSE_END.search(name):  # the walk ignores punctuation, so the name has to have it
            return any(_CLAUSE_END.search(spelling) for spelling in spellings)
        if len(words) > 1 or any(map(str.isdigit, name)):
            return bool(spellings)
        if name.isupper() and name in spellings:
            return True
        spellings = [each for each in spellings if not (each.isupper() and len(each) < 7)]  # "gas" is not GAS
        if not spellings or any(map(str.islower, spellings)) or not _is_ordinary(words[0]):
            return bool(spellings)
        return (
            name.islower() and sum(each.match == Match.LAST_WORDS for each in self._kb.forms(words, _HEADED)) >= _HEADED
        )


def _other_numbers(form: str) -> Iterator[str]:
    """The singular of a plural, and the plural of a singular."""
    if len(form) > 3 and form[-3:].isalpha():
        yield from (
            (form[:-1], form[:-2], form[:-3] + "y")[: 1 + form.endswith("es") + form.endswith("ies")]
            if form[-1] == "s"
            else ()
        )
        yield form[:-1] + "ies" if form[-1] == "y" else form + "s"


def _is_ordinary(word: str) -> bool:
    """The built-in model has a piece of its own for each usual word."""
    return any(files.tokenizer().token_to_id(each) is not None for each in (word, word.removesuffix("s")))
