"""Answering a name from a generation's indexes."""

from collections.abc import Collection, Iterator

import msgspec

from kbindex.names import format_1_key, name_key
from kbindex.records import ANY_LANGUAGE, NAME_SOURCES, WIKIDATA, Translation
from kbindex.results import BEARER, LEFT_OUT, MARKER, Candidate, Card, Hit, Lookup, verdict
from kbindex.storage.generations import Generation
from kbindex.storage.index import HASH_MASK, ID_PREFIX, POSTING, TOUCHED_PREFIX, Index, key_hash
from kbindex.storage.manifest import CHANGES, MAIN

_ID, _LABEL, _DESCRIPTION, _POPULARITY, _SOURCE, _PRIORITY, _KIND, _CLASSES, _TRANSLATIONS, _SAME_AS = range(10)
_ALIAS = NAME_SOURCES.index("alias")
_LONGEST_REDIRECT_CHAIN = 10


class Matcher:
    def __init__(self, generation: Generation) -> None:
        self.main = Index(generation.index(MAIN))
        self.changes = Index(generation.index(CHANGES)) if CHANGES in generation.manifest.layers else None
        self.languages = [ANY_LANGUAGE, *generation.manifest.options.languages]
        self.key = name_key if generation.manifest.format > 1 else format_1_key  # one that could not be upgraded

    def lookup(self, name: str, limit: int) -> Lookup:
        """The default rule without filters, in a time that does not depend on the number of bearers."""
        key, index = self.key(name), self.main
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
                candidates.append(_as_candidate(index.fields(number), NAME_SOURCES[index.sources[start]]))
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
        hits = self.hits(self.key(name), name if exact else None, languages)
        left_out = sum(hit.role == LEFT_OUT for hit in hits)
        if exact:
            listed = [hit for hit in hits if hit.role != LEFT_OUT]
            markers = sum(hit.role == MARKER and self._fields(hit.number)[_KIND] == "disambiguation" for hit in hits)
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
            card = self._fields(hit.number)
            if classes is None or any(name in classes for name in card[_CLASSES].split("|")):
                found.append(_as_candidate(_translated(card, languages), hit.matched_by))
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

    def card(self, number: int) -> Card:
        identifier, label, description, popularity, source, _, _, classes, _, same_as = self._fields(number)
        types = tuple(filter(None, classes.split("|")))
        return Card(identifier, label, description, float(popularity or 0), bool(source), types, same_as)

    def candidate(self, number: int, matched_by: str) -> Candidate:
        return _as_candidate(self._fields(number), matched_by)

    def target(self, code: int) -> int | None:
        """The entity whose id has this code, through any merges."""
        for index in (self.changes, self.main):
            if index and (found := index.find(code)):
                fields = index.fields(number := index.entities[found[0]])
                return self.number_of(fields[_ID]) if fields[_KIND] else number
        return None

    def is_bearer(self, number: int) -> bool:
        return not self._fields(number)[_KIND]

    def number_of(self, identifier: str) -> int | None:
        """The entity that an id stands for today, through any merges. None if it is not in the KB."""
        for _ in range(_LONGEST_REDIRECT_CHAIN):
            number = next((posting[1] for posting in self._postings(ID_PREFIX + identifier, 1)), None)
            if number is None or (card := self._fields(number))[_KIND] in ("deleted", "left_out"):
                return None
            if card[_KIND] != "redirect":
                return number
            identifier = card[_LABEL]
        return None

    def description(self, number: int) -> str:
        """The entity's description, or else its types, or else its label."""
        card = self._fields(number)
        if card[_DESCRIPTION]:
            return card[_DESCRIPTION]
        types = [(name, self.number_of(name)) for name in card[_CLASSES].split("|") if name]
        labels = [
            name if found is None else self._fields(found)[_LABEL]
            for name, found in types
            if found is not None or card[_SOURCE]
        ]
        return ", ".join(filter(None, labels)) or card[_LABEL] or card[_ID]

    def rank(self, hit: Hit) -> tuple[int, int, float]:
        card = self._fields(hit.number)
        return hit.role, -int(card[_PRIORITY] or 0), -float(card[_POPULARITY] or 0)

    def _fields(self, number: int) -> list[str]:
        return (self.changes if self.changes and number >= self.changes.first_number else self.main).fields(number)

    def _postings(self, key: str, most: int) -> Iterator[tuple[int, ...]]:
        code = key_hash(key) & HASH_MASK
        for index in (self.changes, self.main):
            if index and (found := index.find(code)):
                end = min(found[-1], found[0] + most) if most else found[-1]
                yield from POSTING.iter_unpack(index.postings[found[0] * POSTING.size : end * POSTING.size])

    def is_shadowed(self, number: int) -> bool:
        if not self.changes or number >= self.changes.first_number:
            return False
        return self.changes.find(key_hash(ID_PREFIX + self.main.fields(number)[_ID]) & HASH_MASK) is not None


def _as_candidate(card: list[str], matched_by: str) -> Candidate:
    identifier, label, description, popularity, source, _, _, classes, _, _ = card
    if source and not description:
        description = classes.replace("|", ", ") or label
    return Candidate(
        identifier, label or identifier, description or None, matched_by, source or WIKIDATA, float(popularity or 0)
    )


def _translated(card: list[str], languages: Collection[str]) -> list[str]:
    if languages and card[_TRANSLATIONS]:
        first = next(iter(languages))
        for translation in msgspec.json.decode(card[_TRANSLATIONS], type=list[Translation]):
            if translation.lang == first:
                card[_LABEL] = translation.label or card[_LABEL]
                card[_DESCRIPTION] = translation.description or card[_DESCRIPTION]
    return card
