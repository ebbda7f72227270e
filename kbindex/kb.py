"""KnowledgeBase: the package's public face."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kbindex.core.arguments import as_path, require_text
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, folder_bytes
from kbindex.core.tables.layout import Layout
from kbindex.options import BuildOptions, distinct, parse_memory
from kbindex.results import BEARER, Candidate, Estimate, Hit, Lookup, Test, Update, verdict
from kbindex.snapshot import Snapshot
from kbindex.storage.derived import derived_folders
from kbindex.storage.generations import Generation, current_number
from kbindex.storage.manifest import FORMAT

if TYPE_CHECKING:
    import pyarrow

    from kbindex.building.sources import SourceLike
    from kbindex.catalogue.prefixes import Prefixed
    from kbindex.entity import Entity
    from kbindex.query.ambiguity import Ambiguity

type Names = str | Iterable[str]
type KnowledgeBaseLike = "KnowledgeBase | PathLike"


class KnowledgeBase:
    """An alias table. It answers from the generation that it opened, whatever other writers do meanwhile."""

    def __init__(self, snapshot: Snapshot) -> None:
        if not isinstance(snapshot, Snapshot):
            raise InputError("Open a KB with KnowledgeBase.open(path), or make one with KnowledgeBase.build.")
        self.snapshot = snapshot

    def __repr__(self) -> str:
        entities = self.snapshot.generation.manifest.entities
        return f"<KnowledgeBase {self.path}: {entities:,} entities, generation {self.snapshot.number}>"

    @classmethod
    def open(cls, path: PathLike) -> "KnowledgeBase":
        """The current generation of the KB in a folder. One of an older format is upgraded first, if it can be."""
        root = as_path(path, "The KB")
        if (generation := Generation.current(root)).manifest.format < FORMAT:
            from kbindex.building.upgrade import upgrade_if_possible

            upgrade_if_possible(root)
            generation = Generation.current(root)
        return cls(Snapshot(generation))

    @classmethod
    def of(cls, kb: KnowledgeBaseLike) -> "KnowledgeBase":
        """A KB, or the one at a path, as an object of its own that the given one's `update` does not move."""
        return cls(kb.snapshot) if isinstance(kb, KnowledgeBase) else cls.open(kb)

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
        linking: bool = True,
        sheet: str | None = None,
        header_row: int | None = None,
        encoding: str | None = None,
        workers: int | None = None,
        memory: str | None = None,
        scheduler: str | None = None,
    ) -> "KnowledgeBase":
        """Build from dumps, URLs, the user's own tables or qwikidata items. Called again, it resumes."""
        from kbindex.building.build import build
        from kbindex.dumps.spooling import Resources

        options = BuildOptions(
            distinct(lang), all_items, distinct(include_classes), distinct(exclude_classes), distinct(keep_properties)
        )
        build(
            as_path(path, "The KB"),
            sources,
            options,
            Resources.choose(workers, memory, scheduler),
            layout=Layout(sheet, header_row, encoding),
            popularity=popularity,
            priorities=priorities or {},
            allow_partial=allow_partial,
            replace=replace,
            linking=linking,
        )
        return cls.open(path)

    @staticmethod
    def estimate(
        sources: "SourceLike",
        *,
        lang: Names = "en",
        all_items: bool = False,
        keep_properties: Names = (),
        linking: bool = True,
        workers: int | None = None,
        memory: str | None = None,
    ) -> Estimate:
        """The download, time and disk that `build` would take, from a trial of some seconds."""
        from kbindex.building.estimate import estimate
        from kbindex.building.sources import identify
        from kbindex.dumps.spooling import Resources

        options = BuildOptions(distinct(lang), all_items, keep_properties=distinct(keep_properties))
        return estimate(identify(sources, Layout()), options, Resources.choose(workers, memory), linking)

    def update(
        self,
        changes: "SourceLike" = (),
        *,
        dump: "SourceLike" = (),
        remove: Names = (),
        priorities: Mapping[str, int] | None = None,
        allow_partial: bool = False,
        sheet: str | None = None,
        header_row: int | None = None,
        encoding: str | None = None,
        workers: int | None = None,
        memory: str | None = None,
    ) -> Update:
        """Apply changed items and new versions of own tables, or rebuild from a newer `dump`.

        This object moves on to the new generation. A Linker or Describer that is open keeps the one it has.
        """
        from kbindex.building.update import update
        from kbindex.dumps.spooling import Resources

        report = update(
            self.path,
            changes,
            dump,
            Resources.choose(workers, memory),
            layout=Layout(sheet, header_row, encoding),
            remove=distinct(remove),
            priorities=priorities or {},
            allow_partial=allow_partial,
        )
        self.snapshot = self.open(self.path).snapshot
        return report

    def refreshed(self) -> "KnowledgeBase":
        """This object, or a newer generation if there is one."""
        return self if current_number(self.path) == self.snapshot.number else self.open(self.path)

    @property
    def path(self) -> Path:
        return self.snapshot.path

    def lookup(
        self, name: str, *, exact: bool = False, limit: int = 10, lang: Names = (), classes: Names = ()
    ) -> Lookup:
        """A name's status and its candidates, best first. A `limit` of 0 lists all. `classes` narrow only the list."""
        if type(name) is not str:
            require_text(name, "A name", "For several, use lookup_many.")
        if exact or lang or classes:
            return self.snapshot.matcher.filtered(name, limit, exact, self.languages(lang), self._class_test(classes))
        return self.snapshot.matcher.lookup(name, limit)

    def lookup_many(
        self, names: Names, *, exact: bool = False, limit: int = 10, lang: Names = (), classes: Names = ()
    ) -> list[Lookup]:
        """`lookup` for each of a list, a pandas Series or an Arrow array, in order. A missing value is unknown."""
        return list(self._lookups(names, exact, limit, lang, classes))

    def lookup_arrow(
        self, names: Names, *, exact: bool = False, limit: int = 10, lang: Names = (), classes: Names = ()
    ) -> "pyarrow.Table":
        """`lookup_many` as a table with a row a name, without holding an object for each."""
        from kbindex.query.arrow_results import lookups_table

        return lookups_table(self._lookups(names, exact, limit, lang, classes))

    def lookup_prefix(self, prefix: str, *, limit: int = 10, lang: Names = (), classes: Names = ()) -> Lookup:
        """`search` with a status and a count, which are those of all names that start with `prefix`."""
        candidates = self.search(prefix, limit=limit, lang=lang, classes=classes)
        count, markers = self._prefixed(prefix, lang).counts()
        status, reason = verdict(count, markers)
        return Lookup(prefix, status, count, markers, f"by prefix: {reason}", candidates)

    def by_id(self, identifier: str) -> Candidate | None:
        """The entity that an id stands for, following merges."""
        number = self.snapshot.number_of(require_text(identifier, "An id"))
        return None if number is None else self.snapshot.candidate(number, "id")

    def current_id(self, identifier: str) -> str | None:
        """What an id has become through merges, or None if the KB no longer has it."""
        found = self.by_id(identifier)
        return found.id if found else None

    def entity(self, identifier: str) -> "Entity":
        """All that is kept on an entity."""
        found = self.snapshot.entities([require_text(identifier, "An id", "An unlinked mention has no entity.")])
        if not found:
            raise InputError(f"{identifier!r} is not an id in {self.path}. Find ids with `kbindex lookup NAME`.")
        return found[identifier]

    def suggest(self, name: str, *, limit: int = 10, lang: Names = (), classes: Names = ()) -> list[Candidate]:
        """Entities that an unknown name may mean. `matched_by` says how each was found."""
        from kbindex.query.suggesting import life_years, suggestions

        matcher, languages, test = self.snapshot.matcher, self.languages(lang), self._class_test(classes)
        find = suggestions(matcher, require_text(name, "A name"), languages, test)
        if not (years := life_years(name)):
            return matcher.candidates(find(test), limit, languages)
        from kbindex.query.agreeing import by_agreement

        return matcher.candidates(by_agreement(matcher, self.snapshot.catalogue, find, test, years), limit, languages)

    def search(self, prefix: str, *, limit: int = 10, lang: Names = (), classes: Names = ()) -> list[Candidate]:
        """The most popular bearers of names that start with `prefix`."""
        numbers = self._prefixed(prefix, lang).best(max(0, limit), self._class_test(classes))
        return self.snapshot.matcher.candidates(
            (Hit(each, BEARER, "prefix") for each in numbers), 0, self.languages(lang)
        )

    def ambiguity(
        self,
        names: Names | Mapping[str, float] | None = None,
        *,
        exact: bool = False,
        lang: Names = (),
        top: int = 10,
        memory: str | None = None,
    ) -> "Ambiguity":
        """How ambiguous some names are, or all of the KB's. A mapping weights each name by its frequency."""
        from kbindex.query.ambiguity import measure

        chosen = names if names is None or isinstance(names, Mapping) else each_name(names)
        matcher, generation = self.snapshot.matcher, self.snapshot.generation
        return measure(matcher, generation, chosen, exact, self.languages(lang), top, parse_memory(memory))

    def own_names(self, identifier: str, *, exact: bool = False, lang: Names = ()) -> list[str]:
        """The entity's names that belong to it alone."""
        entity, own = self.entity(identifier), []
        for name in distinct(name.name for name in entity.names):
            found = self.lookup(name, exact=exact, lang=lang)
            if found.status == "unambiguous" and [candidate.id for candidate in found.candidates] == [entity.id]:
                own.append(name)
        return own

    def sql(self, query: str, parameters: Iterable[object] = ()) -> "pyarrow.Table":
        """Query the views `entities`, `names` and `statements`. Each `?` takes one of the parameters."""
        with self.snapshot.queries.cursor() as cursor:
            return cursor.execute(query, list(parameters)).to_arrow_table()

    def export(self, folder: PathLike, *, memory: str | None = None) -> None:
        """Write the entities, names and statements as Parquet files in a new folder."""
        from kbindex.building.export import export_parquet

        export_parquet(self.snapshot.generation, folder, parse_memory(memory))

    def extract(self, path: PathLike, classes: Names, *, memory: str | None = None) -> "KnowledgeBase":
        """A new, small KB of some classes, in which each of their names is as ambiguous as it is here."""
        from kbindex.building.export import extract

        extract(
            self.snapshot.generation, as_path(path, "The new KB"), self.known_classes(classes), parse_memory(memory)
        )
        return self.open(path)

    @staticmethod
    def verify(path: KnowledgeBaseLike, *, repair: bool = False, memory: str | None = None) -> None:
        """Raise StorageError if any of the KB's files is damaged. With `repair`, first remake those that can be."""
        from kbindex.building.maintenance import verify

        verify(path.path if isinstance(path, KnowledgeBase) else as_path(path, "The KB"), repair, parse_memory(memory))

    def info(self) -> dict[str, Any]:
        """What `kbindex info --json` prints: counts, sources and the options of the build."""
        import msgspec

        generation = self.snapshot.generation
        manifest = generation.manifest
        fields = {
            key: value for key, value in msgspec.to_builtins(manifest).items() if key not in ("layers", "options")
        }
        return {
            "path": os.fspath(self.path),
            "entities": manifest.entities,
            "partial": any(source.partial for source in manifest.sources),
            **fields,
            **msgspec.to_builtins(manifest.options),
            "bytes": sum(map(folder_bytes, [generation.folder, *derived_folders(generation)])),
        }

    def _lookups(self, names: Names, exact: bool, limit: int, lang: Names, classes: Names) -> Iterator[Lookup]:
        lang, classes = distinct(lang), distinct(classes)
        return (self.lookup(name, exact=exact, limit=limit, lang=lang, classes=classes) for name in each_name(names))

    def languages(self, lang: Names) -> tuple[str, ...]:
        """The given language codes, if the KB holds names in each."""
        chosen, held = distinct(lang), self.snapshot.matcher.languages
        if lacking := next((language for language in chosen if language not in held), None):
            from kbindex.languages import require_language

            require_language(lacking)
            raise InputError(
                f"{self.path} holds names in {', '.join(held)}. Build it with --lang {lacking} to ask in that."
            )
        return chosen

    def known_classes(self, classes: Names) -> tuple[str, ...]:
        """The given classes, if the KB knows each."""
        for name in (chosen := distinct(classes)):
            if not self.snapshot.has_class(name):
                raise InputError(f"The class {name!r} is no id or type in {self.path}. Give an id like Q5.")
        return chosen

    def _class_test(self, classes: Names) -> Test | None:
        return self.snapshot.catalogue.of_classes(self.known_classes(classes)) if classes else None

    def _prefixed(self, prefix: str, lang: Names) -> "Prefixed":
        from kbindex.catalogue.prefixes import Prefixed

        snapshot = self.snapshot
        return Prefixed(
            snapshot.catalogue, snapshot.matcher.key, require_text(prefix, "A prefix"), self.languages(lang)
        )


def optional_kb(kb: "KnowledgeBaseLike | None") -> KnowledgeBase | None:
    return None if kb is None else KnowledgeBase.of(kb)


def each_name(names: Any) -> Iterator[str]:
    if hasattr(names, "columns") or not hasattr(names, "__iter__"):
        raise InputError(f"Names are a list or one column of a table, not {type(names).__name__}.")
    if hasattr(names, "fillna"):
        names = names.astype(object).fillna("")
    listed = [names] if isinstance(names, str) else names.to_pylist() if hasattr(names, "to_pylist") else names
    return (name or "" for name in listed)
