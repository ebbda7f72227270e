"""Matcher: each of a list of names, exact or not, with its entity or null."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import batched, chain, pairwise
from math import exp, inf

import numpy as np
from msgspec import Struct

from embedstore.vectors import Floats, Ints
from entitylink.evidence import likeness
from entitylink.evidence.matches import NONE
from entitylink.matching.values import (
    AUTHORITIES,
    YEARS,
    Wanted,
    compare,
    is_held,
    is_missing,
    may_be_named,
    wanted_values,
)
from kbindex.core import tasks
from kbindex.core.arrays import Flags, is_first, place_in_run
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike
from kbindex.core.tables.layout import Layout
from kbindex.kb import KnowledgeBase, KnowledgeBaseLike, Names, each_name
from kbindex.names import name_key
from kbindex.options import distinct
from kbindex.query.suggesting import life_years, without_life_years

type Row = tuple[str, Wanted]

_AT_ONCE, _WITH_EVERY_BEARER = 1000, 50  # names
_SURE, _FEWEST_SURE, _USUAL_SHARE, _MINORITY = 0.9, 5, 0.7, 0.03
_COMPARED = 12  # of a row's candidates are read for clashes
# In log-odds. A year or an authority's id tells more than a city.
_AGREES, _IDENTIFIES, _CLASHES, _UNUSUAL = 2.5, 6.0, -4.0, -4.5


class MatchCandidate(Struct, gc=False):
    id: str
    label: str
    description: str | None
    confidence: float


class Match(Struct, gc=False):
    """`confidence` is that of the answer, null included. `candidates` come best first."""

    name: str
    entity: str | None
    confidence: float
    candidates: list[MatchCandidate]


class Matcher:
    """Matches names that stand alone, as in a column, to one generation of a KB. Make one with `Matcher.open`."""

    def __init__(self, kb: KnowledgeBase, classes: tuple[str, ...], limit: int) -> None:
        self.kb, self._classes, self._limit = kb, classes, limit
        self._described = lru_cache(100_000)(lambda number: kb.snapshot.candidate(number, ""))

    def __repr__(self) -> str:
        return f"<Matcher to {self.kb.path}>"

    @classmethod
    def open(cls, kb: KnowledgeBaseLike, *, classes: Names = (), limit: int = 5) -> "Matcher":
        """Only entities of `classes` match, if any are given. Each name gets up to `limit` candidates."""
        if limit < 1:
            raise InputError(f"A limit of {limit} would list no candidate. Give 1 or more.")
        return cls(opened := KnowledgeBase.of(kb), opened.known_classes(classes), limit)

    def match(self, names: Names, by: Mapping[str, Iterable[object]] | None = None) -> list[Match]:
        """For a list or a column of names. `by` gives a column of values for each property that is evidence."""
        listed, columns = list(each_name(names)), {name: list(each_name(cells)) for name, cells in (by or {}).items()}
        if uneven := next((name for name, cells in columns.items() if len(cells) != len(listed)), None):
            raise InputError(f"There are {len(listed):,} names, and {len(columns[uneven]):,} values of {uneven!r}.")
        rows = (
            (str(name), [str(cells[at]).removesuffix(".0") for cells in columns.values()])
            for at, name in enumerate(listed)
        )
        return list(self.stream(rows, list(columns)))

    def match_one(self, name: str, wanted: Wanted) -> Match:
        """For a name with the acceptable values of its properties, as `wanted_values` gives them."""
        return self._match((), [(name, wanted)])[0]

    def match_table(
        self,
        table: PathLike,
        output: PathLike,
        *,
        column: str | None = None,
        by: Names = (),
        sheet: str | None = None,
        header_row: int | None = None,
        encoding: str | None = None,
    ) -> tuple[int, int]:
        """Write a copy of a CSV or a workbook with columns added. Returns the rows that matched, and all rows."""
        from entitylink.matching.tables import write_matched

        return write_matched(self.stream, table, output, column, distinct(by), Layout(sheet, header_row, encoding))

    def stream(self, rows: Iterable[tuple[str, Sequence[str]]], properties: Sequence[str] = ()) -> Iterator[Match]:
        """`match` for each name with its values of the properties, in order and as they are asked for."""
        for name in properties:
            if not is_held(self.kb.snapshot, name):
                own = ", ".join(sorted(filter(str.islower, self.kb.snapshot.properties))[:20])
                raise InputError(
                    f"{self.kb.path} has no property {name!r}{f', but has {own}' * bool(own)}. Name one, as in "
                    "--by born=P569, or build the KB with --keep-property."
                )
        given = ((name, wanted_values(zip(properties, cells, strict=True))) for name, cells in rows)
        batches: Iterator[Sequence[Row]] = batched(given, _AT_ONCE, strict=False)
        first = next(batches, ())
        plain = self._match((), first) if not self._classes and len(first) > _FEWEST_SURE else []
        usual = self._usual_classes(plain)
        if plain and not usual:
            yield from plain
        else:
            batches = chain([first], batches)
        with tasks.threads(tasks.core_count()) as runner:
            for _, matches in runner.map(partial(self._match, usual), batches):
                yield from matches

    def _usual_classes(self, matches: list[Match]) -> tuple[str, ...]:
        """If most of the sure entities share a class: that, and any other that several of them have."""
        kb = self.kb.snapshot
        sure = {kb.number_of(each.entity) for each in matches if each.entity and each.confidence > _SURE}
        typed = [classes for number in sure if number is not None and (classes := kb.card(number).classes)]
        counts = Counter(chain.from_iterable(map(set, typed)))
        if max(counts.values(), default=0) < max(_FEWEST_SURE, _USUAL_SHARE * len(typed)):
            return ()
        return tuple(sorted(name for name, count in counts.items() if count >= max(3, _MINORITY * len(typed))))

    def _match(self, usual: tuple[str, ...], given: Sequence[Row]) -> list[Match]:
        rows = [_with_life_years(*row) for row in given]
        is_wide = self._classes or usual or any(wanted for _, wanted in rows)
        step = _WITH_EVERY_BEARER if is_wide and self.kb.snapshot.likeness.most_bearers > _AT_ONCE else _AT_ONCE
        ranked = (each for part in batched(rows, step, strict=False) for each in self._ranked(part, usual))
        return [self._answer(name, row, *found) for (name, _), row, found in zip(given, rows, ranked, strict=True)]

    def _ranked(self, rows: Sequence[Row], usual: tuple[str, ...]) -> Iterator[tuple[Ints, Floats]]:
        """Each row's entities, NONE among them, and their scores."""
        kb, classes = self.kb.snapshot, self._classes or usual
        most = [likeness.EVERY_BEARER if wanted or classes else likeness.MOST_BEARERS for _, wanted in rows]
        names = ["" if is_missing(name) and not kb.lookup(name, exact=True).count else name for name, _ in rows]
        owners, starts, entities, features = likeness.weigh(
            kb, names, np.array(most), partial(self._sieve, rows, classes)
        )
        scores, is_entity = likeness.shipped_network()(features), entities != NONE
        scores[is_entity & (features[:, likeness.CODES_AGREE] == 0)] = -inf
        if usual:
            unusual = np.flatnonzero(is_entity)[~kb.are_of(entities[is_entity], classes)]
            unusual = unusual[kb.has_classes(entities[unusual])]
            scores[unusual] = np.minimum(scores[unusual], scores[~is_entity][owners[unusual]] + 4) + _UNUSUAL
        return ((entities[start:end], scores[start:end]) for start, end in pairwise([*starts.tolist(), len(owners)]))

    def _sieve(
        self, rows: Sequence[Row], classes: Sequence[str], owners: Ints, entities: Ints, spellings: Ints
    ) -> Flags:
        """Of any number of namesakes, the few that are of the class and agree with the most."""
        kb = self.kb.snapshot
        is_of_class = kb.are_of(entities, classes) if classes else np.ones(len(entities), bool)
        merits = is_of_class.astype(np.int64)
        if any(wanted for _, wanted in rows):
            order = np.argsort(owners, stable=True)
            for (_, wanted), own in zip(
                rows, np.split(order, owners[order].searchsorted(range(1, len(rows)))), strict=True
            ):
                merits[own] += 2 * kb.agreements(entities[own], wanted)
        order, is_kept = np.lexsort((-merits, spellings)), np.empty(len(entities), bool)
        is_kept[order] = place_in_run(is_first(spellings[order])) < likeness.MOST_BEARERS
        return is_kept & is_of_class if self._classes else is_kept

    def _answer(self, given: str, row: Row, entities: Ints, scores: Floats) -> Match:
        name, wanted = row
        odds, barred = dict(zip(entities.tolist(), scores.tolist(), strict=True)), set[int]()
        if (number := self._by_id(given)) is not None:
            odds = {NONE: 0.0, number: max(*odds.values(), 0) + 20}
        if wanted:
            odds, barred = self._with_values(odds, name, wanted, entities)
        top = max(odds.values())
        total = sum(exp(score - top) for score in odds.values())
        best = sorted(
            (number for number in odds if number != NONE and odds[number] > -inf), key=odds.__getitem__, reverse=True
        )
        candidates = [
            MatchCandidate(each.id, each.label, each.description, round(exp(odds[number] - top) / total, 4))
            for number in best[: self._limit]
            for each in [self._described(number)]
        ]
        if best and best[0] not in barred and candidates[0].confidence > 0.5:
            return Match(given, candidates[0].id, candidates[0].confidence, candidates)
        return Match(given, None, round(exp(odds[NONE] - top) / total, 4), candidates)

    def _with_values(
        self, odds: dict[int, float], name: str, wanted: Wanted, entities: Ints
    ) -> tuple[dict[int, float], set[int]]:
        """The odds once a row's other cells are weighed, and the entities that cannot be its answer."""
        kb, odds, barred = self.kb.snapshot, dict(odds), set[int]()
        for number in (n for of in AUTHORITIES for n in kb.holders(of, wanted.get(of, ())) if self._is_allowed(n)):
            is_named = is_missing(name) or may_be_named(kb, number, name)
            odds[number] = max(odds.get(number, -inf), odds[NONE] - (0 if is_named else _IDENTIFIES + 2))
            barred |= set() if is_named or number in entities else {number}
        numbers = np.array([number for number in odds if number != NONE], np.int64)
        hopes = np.array([odds[number] for number in numbers.tolist()]) + _IDENTIFIES * kb.agreements(numbers, wanted)
        odds = {
            number: odds[number]
            for number in [NONE, *numbers[np.argsort(-hopes)[: max(_COMPARED, self._limit)]].tolist()]
        }
        for number in odds.keys() - {NONE}:
            agreeing, clashing = compare(kb, number, wanted)
            odds[number] += _CLASHES * len(clashing)
            odds[number] += sum(_IDENTIFIES if of in (*AUTHORITIES, *YEARS) else _AGREES for of in agreeing)
            barred |= {number} if clashing else set()
        return odds, barred

    def _by_id(self, cell: str) -> int | None:
        """The entity that an id or an address stands for, unless it is also a name."""
        kb, cell = self.kb.snapshot, cell.strip()
        identifier = kb.resolve([cell]).get(cell, "") if cell.startswith(("http://", "https://")) else cell
        number = kb.number_of(identifier) if identifier else None
        return number if number is not None and self._is_allowed(number) and not kb.lookup(cell).count else None

    def _is_allowed(self, number: int) -> bool:
        return not self._classes or bool(self.kb.snapshot.are_of(np.array([number]), self._classes)[0])


def _with_life_years(name: str, wanted: Wanted) -> Row:
    years = life_years(name) if any(map(str.isdigit, name[-20:])) else {}
    return (without_life_years(name_key(name)), years | wanted) if years else (name, wanted)
