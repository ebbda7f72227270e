"""Whether what a row says of a name agrees with what the KB says of an entity."""

import re
from collections.abc import Iterable

from kbindex.catalogue.codes import BORN, DIED, value_key
from kbindex.entity import Entity
from kbindex.identifiers import plain_id
from kbindex.names import loose_words
from kbindex.snapshot import Snapshot

type Wanted = dict[str, set[str]]  # each property's acceptable values, in their comparable form

AUTHORITIES, YEARS = ("P214", "P227", "P244"), (BORN, DIED)
_IN_EVERY_KB = ("description", "wikipedia", "P31", *YEARS, *AUTHORITIES)
_MISSING = re.compile(r"\W*(n\.? ?/? ?a|n\.? ?d|null|none|nan|unknown|not known|tb[acd])?\W*", re.IGNORECASE)
_YEAR = re.compile(r"(^-|(?<!\d))(\d{3,4}|\d{1,2}(?= ?(?:b\.? ?c|a\.? ?d|c\.? ?e))|(?<=ad )\d{1,2})(?!\d)")
_BEFORE_CHRIST = re.compile(r"(?<![a-z])(b\.? ?c|v\. ?chr|av\. ?j)")


def is_missing(cell: str) -> bool:
    """Whether a cell is blank, or says that it is."""
    return len(cell) < 20 and bool(_MISSING.fullmatch(cell))


def wanted_values(given: Iterable[tuple[str, str]]) -> Wanted:
    wanted: Wanted = {}
    for name, cell in given:
        if not is_missing(cell) and (value := comparable(name, cell)):
            wanted.setdefault(name, set()).add(value)
    return wanted


def comparable(name: str, value: str) -> str:
    key = value_key(plain_id(value))
    if name in AUTHORITIES:  # as a URL, or in MARC's form: (DE-588)118559230
        return re.sub(r"^\(.*?\)|\s", "", key.strip("/ ").rpartition("/")[2])
    if name in YEARS and (year := _YEAR.search(key) or re.fullmatch(r"(-?)(\d\d?)", key)):
        return str(int(year[2]) * (-1 if year[1] or _BEFORE_CHRIST.search(key) else 1))
    return "" if name in YEARS else key


def is_held(kb: Snapshot, name: str) -> bool:
    """Whether the KB keeps a property, so that a value for it can be checked."""
    return name in _IN_EVERY_KB or name in kb.properties


def values_of(entity: Entity, name: str) -> list[str]:
    single = {"description": entity.description, "wikipedia": entity.wikipedia, BORN: entity.born, DIED: entity.died}
    if name in single:
        return [] if single[name] is None else [str(single[name])]
    return entity.classes if name == "P31" else entity.properties.get(name) or entity.statements.get(name, [])


def compare(kb: Snapshot, number: int, wanted: Wanted) -> tuple[set[str], set[str]]:
    """The properties on which an entity agrees, and those on which it clashes."""
    agreeing, clashing = set[str](), set[str]()
    entity = kb.entity(number, with_names=False) if wanted else None
    for name, values in wanted.items():
        held = values_of(entity, name) if entity else []
        items = kb.entities(held).values() if name == "P31" or (entity and name in entity.statements) else ()
        if values & {comparable(name, value) for value in [*held, *(n.name for item in items for n in item.names)]}:
            agreeing.add(name)
        elif held:
            clashing.add(name)
    return agreeing, clashing


def may_be_named(kb: Snapshot, number: int, name: str) -> bool:
    """Whether a name could be one of the entity's: the shorter one's words all begin as the longer one's do."""
    ours = {word for word in loose_words(name) if not word.isdigit()}
    for other in kb.entity(number).names if ours else ():
        shorter, longer = sorted([ours, set(loose_words(other.name))], key=len)
        if shorter & longer and all(any(a.startswith(b[:3]) or b.startswith(a) for b in longer) for a in shorter):
            return True
    return not ours
