"""What the linker knows of an entity, worked out once and remembered for a while."""

import math
from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from embedstore.words import content_words
from kbindex.names import loose_words, split_qualifier
from kbindex.records import WIKIDATA
from kbindex.relations.policy import PERSON_CLASSES
from kbindex.snapshot import Snapshot

_REMEMBERED = 100_000
_MOST_LINKS = 2000
_LINKS_IN_TEXT = 6


class Profile(Struct, gc=False):
    """`number` is -1 for a candidate that came with its mention, and not from a KB."""

    number: int
    id: str
    label: str
    label_words: tuple[str, ...]
    qualified: bool
    terms: frozenset[str]
    classes: tuple[str, ...] = ()
    fame: float = 0
    degree: int = 0
    has_popularity: bool = False
    is_person: bool = False
    is_common_noun: bool = False
    code: int = 0
    links: NDArray[np.uint64] = np.empty(0, np.uint64)
    link_inlinks: NDArray[np.uint32] = np.empty(0, np.uint32)


def _label_fields(label: str) -> tuple[str, tuple[str, ...], bool]:
    bare = split_qualifier(label)[0]
    return label, tuple(loose_words(bare)), bare != label or ", " in label


@lru_cache(_REMEMBERED)
def given_profile(identifier: str, title: str) -> Profile:
    return Profile(-1, identifier, *_label_fields(title), frozenset(content_words(title)))


class Profiles:
    def __init__(self, kb: Snapshot) -> None:
        self.kb = kb
        self._person_words = kb.person_words
        self.get = lru_cache(_REMEMBERED)(self._profile)
        self._class_label = lru_cache(_REMEMBERED)(self._label_of_id)
        self._target_label = lru_cache(_REMEMBERED)(self._label_of_code)

    def fields(self, profile: Profile) -> tuple[str, str, str]:
        """What the KB says of the entity: its label, what it is, and what it links to."""
        card = self.kb.card(profile.number)
        kinds = [self._class_label(name) or name * card.is_own for name in profile.classes[:3]]
        facts = dict.fromkeys(filter(None, [split_qualifier(profile.label)[1], card.description[:300], *kinds]))
        linked = dict.fromkeys(
            label for label in self.linked_labels(profile, _LINKS_IN_TEXT) if label and label not in facts
        )
        return profile.label[:200], ", ".join(facts), ", ".join(linked)

    def text(self, profile: Profile) -> str:
        """The fields as one text, for the entity encoder."""
        label, *facts = self.fields(profile)
        return f"{label}: {', '.join(filter(None, facts))}"

    def linked_labels(self, profile: Profile, most: int) -> list[str]:
        """Links to much-linked entities come first, since they say the most about what kind of thing it is."""
        if not len(profile.links):
            return []
        return list(
            filter(None, map(self._target_label, profile.links[(~profile.link_inlinks).argsort()[:most]].tolist()))
        )

    def _label_of_id(self, identifier: str) -> str:
        return "" if (number := self.kb.number_of(identifier)) is None else self.kb.card(number).label

    def _label_of_code(self, code: int) -> str:
        return "" if (number := self.kb.target(code)) is None else self.kb.card(number).label

    def _profile(self, number: int) -> Profile:
        card, (links, link_inlinks), inlinks = self.kb.card(number), self.kb.links(number), self.kb.inlinks(number)
        label, described = card.label or card.id, content_words(card.description)
        is_person = any(name in PERSON_CLASSES for name in card.classes) or (
            not card.classes and " " in label and not self._person_words.isdisjoint(described)
        )
        return Profile(
            number,
            card.id,
            *_label_fields(label),
            terms=frozenset(described + content_words(label)),
            classes=card.classes,
            fame=math.log1p(card.popularity + inlinks + len(links) / 4),
            degree=inlinks + len(links),
            has_popularity=card.popularity > 0 or (card.is_own and WIKIDATA in self.kb.sources),
            is_person=is_person,
            is_common_noun=not card.is_own and label.islower(),
            code=self.kb.link_code(card.same_as or card.id),
            links=links[:_MOST_LINKS],
            link_inlinks=link_inlinks[:_MOST_LINKS],
        )
