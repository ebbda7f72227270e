"""Answering a name from a generation's indexes."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, takewhile

import msgspec

from kbindex.names import format_1_key, name_key
from kbindex.records import ANY_LANGUAGE, NAME_SOURCES, WIKIDATA, Translation
from kbindex.results import BEARER, LEFT_OUT, MARKER, Candidate, Card, Hit, Lookup, Test, verdict
from kbindex.storage.generations import Generation
from kbindex.storage.index import HASH_MASK, POSTING, TOUCHED_PREFIX, Index, key_hash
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
        code = key_hash(key) & HASH_MASK
        if self.changes and (self.changes.find(code) or self.changes.find(key_hash(TOUCHED_PREFIX + key) & HASH_MASK)):
            return self.filtered(name, limit)
        found = index.find(code)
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
        self, name: str, limit: int, exact: bool = False, languages: Collection[str] = (), test: Test | None = None
    ) -> Lookup:
        """Any rule, in any layers. A test narrows the candidates alone, so it never makes a name unambiguous."""
        key, spelling = self.key(name), name if exact else None
        if exact or languages or self.key is format_1_key:  # format 1 has no counts of what was replaced
            hits = list(self.hits(key, spelling, languages))
            roles = Counter(hit.role for hit in hits)
            count, left_out, markers = roles[BEARER] + roles[LEFT_OUT], roles[LEFT_OUT], roles[MARKER]
            if exact:
                kinds = (self._fields(hit.number)[_KIND] for hit in hits if hit.role == MARKER)
                count, markers = len(hits), sum(kind == "disambiguation" for kind in kinds)
        else:
            listable, left_out, markers, _ = self._counts(key)
            count = listable + left_out
        passing = self.hits(key, spelling, languages, test)
        listed = (hit for hit in passing if hit.role != LEFT_OUT) if exact else bearers_among(passing)
        status, reason = verdict(count, markers, exact, left_out)
        return Lookup(name, status, count, markers, reason, self.candidates(listed, limit, languages))

    def candidates(self, hits: Iterable[Hit], limit: int, languages: Collection[str] = ()) -> list[Candidate]:
        chosen = islice(hits, limit if limit > 0 else None)
        return [_as_candidate(_translated(self._fields(hit.number), languages), hit.matched_by) for hit in chosen]

    def hits(
        self, key: str, spelling: str | None = None, languages: Collection[str] = (), test: Test | None = None
    ) -> Iterator[Hit]:
        """Each entity under a key once, bearers first and best first. They are read as they are taken."""
        code = key_hash(key) & HASH_MASK
        layers = [(index, found) for index in (self.changes, self.main) if index and (found := index.find(code))]
        each = [self._hits(index, range(found[0], found[-1]), spelling, languages, test) for index, found in layers]
        return heapq.merge(*each, key=self.rank) if len(each) > 1 else each[0] if each else iter(())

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

    def row_of(self, identifier: str) -> int | None:
        """The id's own number, even if that is a redirect's or a deletion's."""
        number = self.changes.number_of(identifier) if self.changes else None
        return self.main.number_of(identifier) if number is None else number

    def fate(self, identifier: str) -> tuple[str, str]:
        """The id's own kind, and what it is the same as."""
        card = None if (number := self.row_of(identifier)) is None else self._fields(number)
        return (card[_KIND] or "entity", card[_SAME_AS]) if card else ("deleted", "")

    def number_of(self, identifier: str) -> int | None:
        """The entity that an id stands for today, through any merges. None if it is not in the KB."""
        for _ in range(_LONGEST_REDIRECT_CHAIN):
            number = self.row_of(identifier)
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

    def _hits(
        self, index: Index, span: range, spelling: str | None, languages: Collection[str], test: Test | None
    ) -> Iterator[Hit]:
        wanted = {0, *map(self.languages.index, languages)} if languages else None
        spelled, previous = None if spelling is None else key_hash(spelling) & 0xFFFFFFFF, -1
        for at in _passing(index, span, test) if test else span:
            code, number, _, posted, source, language = POSTING.unpack_from(index.postings, at * POSTING.size)
            if (wanted and language not in wanted) or (spelled is not None and (posted != spelled or source > _ALIAS)):
                continue
            if number != previous and not self.is_shadowed(number):
                yield Hit(number, code & 3, NAME_SOURCES[source])
            previous = number

    def _counts(self, key: str) -> Iterable[int]:
        """The entities of each role."""
        code = key_hash(key) & HASH_MASK
        if not self.changes:
            return self.main.counts(code)
        replaced = self.changes.counts(key_hash(TOUCHED_PREFIX + key) & HASH_MASK)
        counts = zip(self.main.counts(code), self.changes.counts(code), replaced, strict=True)
        return (held + added - gone for held, added, gone in counts)

    def is_shadowed(self, number: int) -> bool:
        if not self.changes or number >= self.changes.first_number:
            return False
        return self.changes.number_of(self.main.fields(number)[_ID]) is not None


def bearers_among(hits: Iterator[Hit]) -> Iterator[Hit]:
    return takewhile(lambda hit: hit.role == BEARER, hits)


def _passing(index: Index, span: range, test: Test) -> Iterator[int]:
    """Tested in growing parts, since the first few mostly hold all that is wanted."""
    size = 256
    while part := span[:size]:
        yield from (part.start + test(index.entities[part.start : part.stop]).nonzero()[0]).tolist()
        span, size = span[size:], 4 * size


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
