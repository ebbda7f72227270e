"""Answering a name from a generation's indexes."""

from collections.abc import Collection, Iterator

import msgspec
from msgspec import Struct

from kbindex.names import name_key
from kbindex.records import ANY_LANGUAGE, NAME_SOURCES, WIKIDATA, Translation
from kbindex.results import Candidate, Lookup, verdict
from kbindex.storage.index import (
    BEARER,
    HASH_MASK,
    ID_PREFIX,
    LEFT_OUT,
    MARKER,
    POSTING,
    TOUCHED_PREFIX,
    Index,
    key_hash,
)
from kbindex.storage.manifest import CHANGES, MAIN, Generation

ID, LABEL, DESCRIPTION, POPULARITY, SOURCE, PRIORITY, KIND, CLASSES, TRANSLATIONS, SAME_AS = range(10)
_ALIAS = NAME_SOURCES.index("alias")
_LONGEST_REDIRECT_CHAIN = 10


class Hit(Struct, gc=False):
    number: int
    role: int
    matched_by: str


class Matcher:
    def __init__(self, generation: Generation) -> None:
        self.main = Index(generation.index(MAIN))
        self.changes = Index(generation.index(CHANGES)) if CHANGES in generation.manifest.layers else None
        self.languages = [ANY_LANGUAGE, *generation.manifest.options.languages]

    def lookup(self, name: str, limit: int) -> Lookup:
        """The default rule without filters, in a time that does not depend on the number of bearers."""
        key, index = name_key(name), self.main
        if self.changes and self.changes.find(key_hash(TOUCHED_PREFIX + key) & HASH_MASK):
            return self.filtered(name, limit)
        found = index.find(key_hash(key) & HASH_MASK)
        if found is None:
            status, reason = verdict(0, 0)
            return Lookup(name, status, 0, 0, reason, [])
        start, left_out_at, markers_at, internal_at, _ = found
        running = index.running
        before = running[start] - 1
        listed = running[left_out_at - 1] - before if left_out_at > start else 0
        count = running[markers_at - 1] - before if markers_at > left_out_at else listed
        markers = running[internal_at - 1] - before - count if internal_at > markers_at else 0
        candidates: list[Candidate] = []
        previous, wanted = -1, limit if 0 < limit < listed else listed
        while len(candidates) < wanted:
            number = index.entities[start]
            if number != previous:
                candidates.append(as_candidate(index.card(number), NAME_SOURCES[index.sources[start]]))
            previous, start = number, start + 1
        status, reason = verdict(count, markers, False, count - listed)
        return Lookup(name, status, count, markers, reason, candidates)

    def filtered(
        self,
        name: str,
        limit: int,
        exact: bool = False,
        languages: Collection[str] = (),
        classes: Collection[str] | None = None,
    ) -> Lookup:
        """Any rule, in any layers. Classes narrow the candidates alone, so they never make a name unambiguous."""
        hits = self.hits(name_key(name), name if exact else None, languages)
        left_out = sum(hit.role == LEFT_OUT for hit in hits)
        if exact:
            listed = [hit for hit in hits if hit.role != LEFT_OUT]
            markers = sum(hit.role == MARKER and self.card(hit.number)[KIND] == "disambiguation" for hit in hits)
        else:
            listed = [hit for hit in hits if hit.role == BEARER]
            markers = sum(hit.role == MARKER for hit in hits)
        count = len(listed) + left_out
        status, reason = verdict(count, markers, exact, left_out)
        return Lookup(name, status, count, markers, reason, self.candidates(listed, limit, languages, classes))

    def candidates(
        self, hits: list[Hit], limit: int, languages: Collection[str] = (), classes: Collection[str] | None = None
    ) -> list[Candidate]:
        found: list[Candidate] = []
        for hit in hits:
            card = self.card(hit.number)
            if classes is None or any(name in classes for name in card[CLASSES].split("|")):
                found.append(as_candidate(_translated(card, languages), hit.matched_by))
                if len(found) == limit:
                    break
        return found

    def hits(self, key: str, spelling: str | None = None, languages: Collection[str] = (), most: int = 0) -> list[Hit]:
        """Each entity under a key once, bearers first and best first. `most` bounds the postings read from a layer."""
        wanted = {0, *map(self.languages.index, languages)} if languages else None
        spelled = None if spelling is None else key_hash(spelling) & 0xFFFFFFFF
        found: dict[int, Hit] = {}
        for code, number, _, posted, source, language in self._postings(key, most):
            if (wanted and language not in wanted) or (spelled is not None and (posted != spelled or source > _ALIAS)):
                continue
            if number not in found:
                found[number] = Hit(number, code & 3, NAME_SOURCES[source])
        if self.changes and found:
            return sorted((hit for hit in found.values() if not self.is_shadowed(hit.number)), key=self.rank)
        return list(found.values())

    def card(self, number: int) -> list[str]:
        return (self.changes if self.changes and number >= self.changes.first_number else self.main).card(number)

    def number_of(self, identifier: str) -> int | None:
        """The entity that an id stands for today, through any merges. None if it is not in the KB."""
        for _ in range(_LONGEST_REDIRECT_CHAIN):
            number = next((posting[1] for posting in self._postings(ID_PREFIX + identifier, 1)), None)
            if number is None or (card := self.card(number))[KIND] in ("deleted", "left_out"):
                return None
            if card[KIND] != "redirect":
                return number
            identifier = card[LABEL]
        return None

    def description(self, number: int) -> str:
        """The entity's description, or else its types, or else its label."""
        card = self.card(number)
        if card[DESCRIPTION]:
            return card[DESCRIPTION]
        types = [(name, self.number_of(name)) for name in card[CLASSES].split("|") if name]
        labels = [
            name if found is None else self.card(found)[LABEL]
            for name, found in types
            if found is not None or card[SOURCE]
        ]
        return ", ".join(filter(None, labels)) or card[LABEL] or card[ID]

    def rank(self, hit: Hit) -> tuple[int, int, float]:
        card = self.card(hit.number)
        return hit.role, -int(card[PRIORITY] or 0), -float(card[POPULARITY] or 0)

    def _postings(self, key: str, most: int) -> Iterator[tuple[int, ...]]:
        code = key_hash(key) & HASH_MASK
        for index in (self.changes, self.main):
            if index and (found := index.find(code)):
                end = min(found[-1], found[0] + most) if most else found[-1]
                yield from POSTING.iter_unpack(index.postings[found[0] * POSTING.size : end * POSTING.size])

    def is_shadowed(self, number: int) -> bool:
        if not self.changes or number >= self.changes.first_number:
            return False
        return self.changes.find(key_hash(ID_PREFIX + self.main.card(number)[ID]) & HASH_MASK) is not None


def as_candidate(card: list[str], matched_by: str) -> Candidate:
    identifier, label, description, popularity, source, _, _, classes, _, _ = card
    if source and not description:
        description = classes.replace("|", ", ") or label
    return Candidate(
        identifier, label or identifier, description or None, matched_by, source or WIKIDATA, float(popularity or 0)
    )


def _translated(card: list[str], languages: Collection[str]) -> list[str]:
    if languages and card[TRANSLATIONS]:
        first = next(iter(languages))
        for translation in msgspec.json.decode(card[TRANSLATIONS], type=list[Translation]):
            if translation.lang == first:
                card[LABEL] = translation.label or card[LABEL]
                card[DESCRIPTION] = translation.description or card[DESCRIPTION]
    return card
