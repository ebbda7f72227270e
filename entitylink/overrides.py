"""The user's own decisions, in a CSV: always link this name to that entity, or never."""

from dataclasses import dataclass, field

from kbindex.core.errors import InputError
from kbindex.core.files import PathLike
from kbindex.core.progress import notice
from kbindex.core.tables.reading import open_table
from kbindex.core.tables.table import Row
from kbindex.identifiers import plain_id
from kbindex.kb import KnowledgeBase
from kbindex.names import name_key

NULL = "null"


@dataclass
class Overrides:
    """By the name's key. In `always`, None means that the name is never linked."""

    always: dict[str, str | None] = field(default_factory=dict)
    never: dict[str, set[str]] = field(default_factory=dict)
    unused: dict[str, str] = field(default_factory=dict)  # the names that no mention has had yet

    @classmethod
    def read(cls, path: PathLike, kb: KnowledgeBase) -> Overrides:
        """Ids are followed through merges, so the file outlives updates. A row with no rule is passed over."""
        overrides = cls()
        with open_table(path, ["name", "entity|id", "rule"], "Add a header line.") as table:
            for row in table:
                overrides._add(row, kb)
        if not (overrides.always or overrides.never):
            notice(f"{path} has no rule, so it changes nothing. Write always or never in its column 'rule'.")
        return overrides

    def _add(self, row: Row, kb: KnowledgeBase) -> None:
        name, rule, given = row["name"], row["rule"].lower(), plain_id(row["entity"])
        if rule not in ("always", "never", ""):
            raise InputError(f"{row.place}: the rule {rule!r} is unknown. Write always or never.")
        if not rule:
            return
        if not (key := name_key(name)):
            raise InputError(f"{row.place}: the rule has no name. Fill in the name, or remove the row.")
        is_null = given.lower() in ("", NULL)
        found = None if is_null else kb.current_id(given)
        self.unused.setdefault(key, name)
        if rule == "never" and not is_null:
            self.never.setdefault(key, set()).add(found or given)
        elif self.always.setdefault(key, found) != found:
            raise InputError(f"{row.place}: {name!r} already has another rule. Keep one of them.")
        if not (found or is_null):
            outcome = f"{name!r} stays unlinked" if rule == "always" else "the rule matches nothing"
            notice(f"{row.place}: {given} is not in the KB, so {outcome}.")

    def report_unused(self) -> None:
        if names := list(self.unused.values()):
            listed = ", ".join(map(repr, names[:5])) + f" and {len(names) - 5:,} more" * (len(names) > 5)
            notice(f"The overrides for {listed} matched no mention.")
