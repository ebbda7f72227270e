"""The user's own decisions, in a CSV: always link this name to that entity, or never."""

from dataclasses import dataclass, field

from kbindex import KnowledgeBase
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, read_lines
from kbindex.core.progress import notice
from kbindex.core.tables import Table
from kbindex.names import name_key
from kbindex.own_tables import plain_id

NULL = "null"


@dataclass
class Overrides:
    """By the name's key. In `always`, None means that the name is never linked."""

    always: dict[str, str | None] = field(default_factory=dict)
    never: dict[str, set[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: PathLike, kb: KnowledgeBase) -> "Overrides":
        """Ids are followed through merges, so the file outlives updates. A row with no rule is passed over."""
        overrides = cls()
        for line, row in Table(read_lines(path), path, ["name", "entity|id", "rule"], "Add a header line."):
            key, rule, given = name_key(row["name"]), row["rule"].strip().lower(), plain_id(row["entity"])
            if rule not in ("always", "never", ""):
                raise InputError(f"{path}, line {line}: the rule {rule!r} is unknown. Write always or never.")
            if not rule:
                continue
            if not key:
                raise InputError(f"{path}, line {line}: the rule has no name. Fill in the name, or remove the row.")
            is_null = given.lower() in ("", NULL)
            found = None if is_null else kb.current_id(given)
            if rule == "never" and not is_null:
                overrides.never.setdefault(key, set()).add(found or given)
            elif overrides.always.setdefault(key, found) != found:
                raise InputError(f"{path}, line {line}: {row['name']!r} already has another rule. Keep one of them.")
            elif not (found or is_null):
                notice(f"{path}, line {line}: {given} is not in the KB, so {row['name']!r} stays unlinked.")
        return overrides
