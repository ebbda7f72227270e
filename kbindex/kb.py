"""KnowledgeBase: the package's public face."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import PathLike, folder_bytes
from kbindex.matching import Hit, Matcher
from kbindex.options import BuildOptions, distinct
from kbindex.results import Candidate, Lookup
from kbindex.storage.index import BEARER
from kbindex.storage.manifest import FORMAT, Generation, current_number

if TYPE_CHECKING:
    import pyarrow

    from kbindex.ambiguity import Ambiguity
    from kbindex.building import Update
    from kbindex.entity import Entity
    from kbindex.queries import Queries
    from kbindex.relations import Relations
    from kbindex.sources import SourceLike

Names = str | Iterable[str]


class KnowledgeBase:
    """One generation of a KB. It keeps answering while a writer makes the next; `refreshed` moves on to that."""

    def __init__(self, generation: Generation) -> None:
        self.generation, self.matcher = generation, Matcher(generation)
        self._queries: Queries | None = None
        self._relations: Relations | None = None

    @classmethod
    def open(cls, path: PathLike) -> "KnowledgeBase":
        root = Path(path).absolute()
        generation = Generation.current(root)
        if generation.manifest.format < FORMAT:
            from kbindex.maintenance import migrate

            generation = migrate(root)
        try:
            return cls(generation)
        except StorageError:
            if current_number(root) == generation.manifest.generation:
                raise
            return cls.open(root)  # a writer has just replaced it

    @classmethod
    def build(
        cls,
        sources: "SourceLike",
        path: PathLike,
        *,
        lang: Names = "en",
        all_items: bool = False,
        include_classes: Names = (),
        exclude_classes: Names = (),
        keep_properties: Names = (),
        popularity: PathLike | None = None,
        priorities: Mapping[str, int] | None = None,
        allow_partial: bool = False,
        replace: bool = False,
        workers: int | None = None,
        memory: str | None = None,
        scheduler: str | None = None,
    ) -> "KnowledgeBase":
        """Build from dumps, URLs, the user's own tables or qwikidata items. Called again, it resumes."""
        from kbindex.building import build
        from kbindex.dumps.spooling import Resources

        options = BuildOptions(
            distinct(lang), all_items, distinct(include_classes), distinct(exclude_classes), distinct(keep_properties)
        )
        build(
            Path(path).absolute(),
            sources,
            options,
            Resources.choose(workers, memory, scheduler),
            popularity=popularity,
            priorities=priorities or {},
            allow_partial=allow_partial,
            replace=replace,
        )
        return cls.open(path)

    def update(
        self,
        changes: "SourceLike" = (),
        *,
        dump: "SourceLike" = (),
        remove: Names = (),
        priorities: Mapping[str, int] | None = None,
        allow_partial: bool = False,
        workers: int | None = None,
        memory: str | None = None,
    ) -> "Update":
        """Apply changed items and new versions of own tables, or rebuild from a newer `dump`."""
        from kbindex.building import update
        from kbindex.dumps.spooling import Resources

        resources = Resources.choose(workers, memory)
        report = update(
            self.path,
            changes,
            dump,
            resources,
            remove=distinct(remove),
            priorities=priorities or {},
            allow_partial=allow_partial,
        )
        self._move_on()
        return report

    def refreshed(self) -> "KnowledgeBase":
        """This object, or a newer generation if there is one."""
        return self if current_number(self.path) == self.generation.manifest.generation else self.open(self.path)

    @property
    def path(self) -> Path:
        return self.generation.root

    def lookup(
        self, name: str, *, exact: bool = False, limit: int = 10, lang: Names = (), classes: Names = ()
    ) -> Lookup:
        """A name's status and its candidates, best first. A `limit` of 0 lists all."""
        if exact or lang or classes:
            return self.matcher.filtered(name, limit, exact, self.languages(lang), self._subclasses(classes))
        return self.matcher.lookup(name, limit)

    def lookup_many(self, names: Iterable[str], **options: Any) -> list[Lookup]:
        """`lookup` for each of a list or an Arrow array of names, in order."""
        return list(self._lookups(names, options))

    def lookup_arrow(self, names: Iterable[str], **options: Any) -> "pyarrow.Table":
        from kbindex.arrow_results import lookups_table

        return lookups_table(self._lookups(names, options))

    def _lookups(self, names: Iterable[str], options: dict[str, Any]) -> Iterator[Lookup]:
        listed = (
            names.to_pylist() if hasattr(names, "to_pylist") else distinct(names) if isinstance(names, str) else names
        )
        return (self.lookup(name or "", **options) for name in listed)

    def by_id(self, identifier: str) -> Candidate | None:
        """The entity that an id stands for, following merges."""
        number = self.matcher.number_of(identifier)
        return None if number is None else self.matcher.candidates([Hit(number, BEARER, "id")], 1)[0]

    def current_id(self, identifier: str) -> str | None:
        """What an id has become through merges, or None if the KB no longer has it."""
        found = self.by_id(identifier)
        return found.id if found else None

    def entity(self, identifier: str) -> "Entity":
        """All that is kept on an entity. This reads the tables, so it takes milliseconds."""
        found = self.queries.entities([identifier])
        if not found:
            raise InputError(f"{identifier!r} is not an id in {self.path}. Find ids with `kbindex lookup NAME`.")
        return found[identifier]

    def suggest(self, name: str, *, limit: int = 10, lang: Names = (), classes: Names = ()) -> list[Candidate]:
        """Entities that an unknown name may mean. `matched_by` says how each was found."""
        from kbindex.suggesting import life_years, suggested_hits

        languages = self.languages(lang)
        found = self.matcher.candidates(
            suggested_hits(self.matcher, name, languages), 0, languages, self._subclasses(classes)
        )
        born, died = life_years(name)
        if born and len(found) > 1:
            entities = self.queries.entities([candidate.id for candidate in found])
            found.sort(key=lambda c: (entities[c.id].born != born) + (died is not None and entities[c.id].died != died))
        return found[: limit or None]

    def search(self, prefix: str, *, limit: int = 10, lang: Names = (), classes: Names = ()) -> list[Candidate]:
        """The most popular bearers of names that start with `prefix`."""
        languages = self.languages(lang)
        hits = self.queries.prefix_hits(prefix, languages)
        return self.matcher.candidates(hits, limit, languages, self._subclasses(classes))

    def ambiguity(
        self,
        names: Iterable[str] | Mapping[str, float] | None = None,
        *,
        exact: bool = False,
        lang: Names = (),
        top: int = 10,
    ) -> "Ambiguity":
        """How ambiguous some names are, or all of the KB's. A mapping weights each name by its frequency."""
        from kbindex.ambiguity import measure

        return measure(self, names, exact, self.languages(lang), top)

    def own_names(self, identifier: str, *, exact: bool = False, lang: Names = ()) -> list[str]:
        """The entity's names that belong to it alone."""
        entity, own = self.entity(identifier), []
        for name in distinct(name.name for name in entity.names):
            found = self.lookup(name, exact=exact, lang=lang)
            if found.status == "unambiguous" and [candidate.id for candidate in found.candidates] == [entity.id]:
                own.append(name)
        return own

    def sql(self, query: str, parameters: Iterable[object] = ()) -> "pyarrow.Table":
        """Query the views `entities`, `names` and `statements`."""
        with self.queries.cursor() as cursor:
            return cursor.execute(query, list(parameters)).to_arrow_table()

    def export(self, folder: PathLike) -> None:
        """Write the entities, names and statements as Parquet files in a new folder."""
        from kbindex.exporting import export_parquet

        export_parquet(self.queries.generation, folder)

    def extract(self, path: PathLike, classes: Names) -> "KnowledgeBase":
        """A new, small KB of some classes, in which each of their names is as ambiguous as it is here."""
        from kbindex.exporting import extract

        extract(self.queries.generation, Path(path).absolute(), distinct(classes))
        return self.open(path)

    @staticmethod
    def verify(path: PathLike, *, repair: bool = False) -> None:
        """Raise StorageError if the KB is damaged. With `repair`, derive its index again first."""
        from kbindex.maintenance import verify

        verify(Path(path).absolute(), repair)

    def info(self) -> dict[str, Any]:
        import msgspec

        manifest = self.generation.manifest
        fields = {
            key: value for key, value in msgspec.to_builtins(manifest).items() if key not in ("layers", "options")
        }
        return {
            "path": os.fspath(self.path),
            "entities": manifest.entities,
            "partial": any(source.partial for source in manifest.sources),
            **fields,
            **msgspec.to_builtins(manifest.options),
            "bytes": folder_bytes(self.generation.folder),
        }

    def languages(self, lang: Names) -> tuple[str, ...]:
        chosen = distinct(lang)
        for language in chosen:
            if language not in self.matcher.languages:
                held = ", ".join(self.matcher.languages)
                raise InputError(f"{self.path} holds names in {held}. Build it with --lang {language} to ask in that.")
        return chosen

    @property
    def queries(self) -> "Queries":
        from kbindex.queries import Queries

        while self._queries is None:
            try:
                self._queries = Queries(self.generation, self.matcher)
            except StorageError:
                if self.refreshed() is self:
                    raise
                self._move_on()  # a writer removed this generation before its tables were opened
        return self._queries

    @property
    def relations(self) -> "Relations":
        """Loose name forms and links. Their index is derived on first use."""
        from kbindex.relations import Relations

        if self._relations is None:
            self._relations = Relations.open(self)
        return self._relations

    def _subclasses(self, classes: Names) -> frozenset[str] | None:
        return self.queries.subclasses(distinct(classes)) if classes else None

    def _move_on(self) -> None:
        newer = self.open(self.path)
        self.generation, self.matcher, self._queries = newer.generation, newer.matcher, None
        self._relations = None
