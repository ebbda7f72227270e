"""From the teacher's names and the editors' links to examples: mentions with a type and, if known, an entity."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from embedstore.models.builtin.tokens import TYPES
from embedstore.words import CALENDAR_WORDS, FUNCTION_WORDS
from kbindex.names import split_qualifier
from kbindex.snapshot import Snapshot
from training.encoder.passages import Link, Passage

UNKNOWN, NOT_IN_KB = -1, -2
PERSON, PLACE, ORGANISATION, OTHER = range(len(TYPES))
_TYPE_OF = {"PER": PERSON, "LOC": PLACE, "ORG": ORGANISATION, "MISC": OTHER}
_USUAL_SHARE, _USUAL_COUNT = 0.8, 3
_LONGEST_JOIN = 4  # of the teacher's names
_JOINT = re.compile(r"[-–'’&.]|\. | | & | (?:of|of the|de|for|and|the|von|van|al|bin) ")
_INITIALS = re.compile(r"(?:[A-Z]\.? ?)+")


class Label(Struct):
    """A link on a common noun has an entity, but is no name. `is_linked` tells an editor's link from our inference."""

    start: int
    end: int
    type: int = UNKNOWN
    entity: int = UNKNOWN
    is_name: bool = True
    is_linked: bool = False


class Example(Struct):
    text: str
    labels: list[Label]


def make_examples(passages: Sequence[Passage], kb: Snapshot) -> list[Example]:
    titles = _Titles(kb)
    anchors: defaultdict[str, Counter[int]] = defaultdict(Counter)
    in_article: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for passage in passages:
        if passage.article:
            in_article[passage.article][split_qualifier(passage.article)[0]] = titles.entity(passage.article)
        for link in passage.links:
            anchors[passage.text[link.start : link.end]][titles.entity(link.title)] += 1
            in_article[passage.article].setdefault(passage.text[link.start : link.end], titles.entity(link.title))
    examples = [Example(passage.text, _labels(passage, titles, anchors.keys(), kb)) for passage in passages]
    usual = {
        anchor: entity
        for anchor, targets in anchors.items()
        for entity, count in targets.most_common(1)
        if count >= _USUAL_COUNT and count >= _USUAL_SHARE * targets.total()
    }
    for passage, example in zip(passages, examples, strict=True):
        _infer_entities(example, in_article[passage.article] if passage.article else {}, usual, kb)
    _type_by_class(examples, kb)
    return examples


class _Titles:
    def __init__(self, kb: Snapshot) -> None:
        self._kb = kb
        self._known: dict[str, int] = dict(
            kb.select(
                "SELECT wikipedia, number FROM entities WHERE wikipedia IS NOT NULL AND kind = 'entity' ORDER BY 2"
            )
        )

    def entity(self, title: str) -> int:
        """A page may have moved since the dump, so a title that is a name in the KB is never called missing."""
        if title not in self._known:
            bearers = [hit.number for hit in self._kb.hits(title, 5) if hit.is_bearer]
            self._known[title] = bearers[0] if len(bearers) == 1 else UNKNOWN if bearers else NOT_IN_KB
        return self._known[title]


def _labels(passage: Passage, titles: _Titles, anchors: Iterable[str], kb: Snapshot) -> list[Label]:
    text = passage.text
    names = [Label(name.start, name.end, _TYPE_OF[name.kind]) for name in passage.names]
    labels = [
        name
        for name in _mended(text, names, anchors, kb)
        if text[name.start : name.end].isupper() or text[name.start : name.end].lower() not in FUNCTION_WORDS
    ]
    for link in passage.links:
        if (
            not any(map(str.isalpha, text[link.start : link.end]))
            or text[link.start : link.end].split()[0].lower() in CALENDAR_WORDS
        ):
            continue
        touched = [label for label in labels if label.start < link.end and link.start < label.end]
        linked = Label(link.start, link.end, UNKNOWN, titles.entity(link.title), is_linked=True)
        if _overrules(text, link, touched):
            if len({label.type for label in touched}) == 1:
                linked.type = touched[0].type
            labels = [label for label in labels if label not in touched] + [linked]
        elif not touched and linked.entity >= 0:
            linked.is_name = False
            labels.append(linked)
        elif touched and text[link.start : link.end].startswith(text[touched[0].start : touched[0].end] + ", "):
            touched[0].entity, touched[0].is_linked = linked.entity, True  # [[Paris, Texas]] is two names
    return sorted(labels, key=lambda label: label.start)


def _mended(text: str, names: list[Label], anchors: Iterable[str], kb: Snapshot) -> Iterator[Label]:
    """The teacher breaks names at hyphens and initials. Its parts are joined where the whole is known as a name."""
    at = 0
    while at < len(names):
        first, last = names[at], at
        for end, (before, after) in enumerate(pairwise(names[at : at + _LONGEST_JOIN]), at + 1):
            joint = text[before.end : after.start]
            if joint and not _JOINT.fullmatch(joint):
                break
            whole = text[first.start : after.end]
            is_initialled = after.type == PERSON and _INITIALS.fullmatch(text[first.start : after.start])
            is_one_person = (
                last == end - 1 and before.type == after.type == PERSON and joint in ("", "-", " ", "'", "’")
            )
            if is_initialled or is_one_person or whole in anchors or kb.lookup(whole).count:
                last = end
        end = names[last].end
        end = first.start + len(text[first.start : end].rstrip("®™©"))
        if text[end : end + 1] == "." and re.search(r"\.[A-Z]$", text[first.start : end]):  # U.S.
            end += 1
        yield Label(first.start, end, names[last].type)
        at = last + 1


def _overrules(text: str, link: Link, touched: list[Label]) -> bool:
    anchor = text[link.start : link.end]
    words = anchor.split()
    if words[0].islower() or words[-1].islower() or ", " in anchor or "(" in anchor or len(words) > 8:
        return False
    if not touched:  # a capital that opens a sentence, or a whole line, says nothing
        return anchor[0].isupper() and bool(re.search(r"[a-z,] $", text[max(0, link.start - 2) : link.start]))
    return all(link.start <= label.start and label.end <= link.end + 1 for label in touched)


def _infer_entities(example: Example, in_article: dict[str, int], usual: dict[str, int], kb: Snapshot) -> None:
    """Editors link a name once, and news has no links at all."""
    surnames = {
        name.rpartition(" ")[2]: entity
        for name, entity in reversed(in_article.items())
        if " " in name and name.istitle()
    }
    for label in example.labels:
        name = example.text[label.start : label.end]
        if not label.is_linked:
            if name in in_article:
                label.entity = in_article[name]
            elif label.type == PERSON and " " not in name:
                label.entity = surnames.get(name, UNKNOWN)
            elif name in usual:
                label.entity = max(UNKNOWN, usual[name])
            elif " " in name and (found := kb.lookup(name)).status == "unambiguous" and found.candidates:
                number = kb.number_of(found.candidates[0].id)
                label.entity = UNKNOWN if number is None else number
        if label.type == PERSON and " " in name:
            surnames[name.rpartition(" ")[2]] = label.entity


def _type_by_class(examples: list[Example], kb: Snapshot) -> None:
    """An entity gets the type that the teacher mostly gives to the labels of its classes' members."""
    votes: defaultdict[str, Counter[int]] = defaultdict(Counter)
    seen = set()
    for example in examples:
        for label in example.labels:
            if label.entity >= 0 and label.type >= 0 and (label.entity, label.type) not in seen:
                card = kb.card(label.entity)
                if card.label == example.text[label.start : label.end]:
                    seen.add((label.entity, label.type))
                    for name in card.classes:
                        votes[name][label.type] += 1
    for example in examples:
        for label in example.labels:
            if label.entity >= 0 and label.is_name:
                pooled = sum((votes[name] for name in kb.card(label.entity).classes), Counter[int]())
                if pooled.total() >= 5:
                    label.type = pooled.most_common(1)[0][0]
