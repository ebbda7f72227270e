"""What the linker knows of an entity, worked out once and remembered for a while."""

import math
import re
from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cluster.phrases import content_words
from kbindex import KnowledgeBase
from kbindex.matching import CLASSES, DESCRIPTION, ID, LABEL, POPULARITY, SAME_AS, SOURCE
from kbindex.names import loose_words
from kbindex.records import WIKIDATA
from kbindex.storage.index import HASH_MASK, ID_PREFIX, key_hash
from kbindex.storage.relations_writer import PERSON_CLASSES

_REMEMBERED = 100_000
_MOST_LINKS = 2000
_LINKS_IN_TEXT = 6
_QUALIFIER = re.compile(r" \((.*)\)$")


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
    is_newcomer: bool = False
    is_person: bool = False
    is_common_noun: bool = False
    code: int = 0
    links: NDArray[np.uint64] = np.empty(0, np.uint64)
    link_inlinks: NDArray[np.uint32] = np.empty(0, np.uint32)


def _label_fields(label: str) -> tuple[str, tuple[str, ...], bool]:
    bare = _QUALIFIER.sub("", label)
    return label, tuple(loose_words(bare)), bare != label or ", " in label


@lru_cache(_REMEMBERED)
def given_profile(identifier: str, title: str) -> Profile:
    return Profile(-1, identifier, *_label_fields(title), frozenset(content_words(title)))


class Profiles:
    def __init__(self, kb: KnowledgeBase) -> None:
        self.relations = kb.relations
        self.matcher = self.relations.matcher
        self._beside_wikidata = any(source.name == WIKIDATA for source in kb.generation.manifest.sources)
        self.get = lru_cache(_REMEMBERED)(self._profile)

    def text(self, profile: Profile) -> str:
        """What the KB says of the entity, for the entity encoder."""
        card = self.matcher.card(profile.number)
        qualifier = _QUALIFIER.search(profile.label)
        classes = ((name, self.matcher.number_of(name)) for name in profile.classes[:3])
        kinds = [
            self.matcher.card(found)[LABEL] if found is not None else card[SOURCE] and name for name, found in classes
        ]
        facts = [
            qualifier and qualifier[1],
            card[DESCRIPTION][:300],
            *kinds,
            *self.linked_labels(profile, _LINKS_IN_TEXT),
        ]
        return f"{profile.label[:200]}: {', '.join(dict.fromkeys(filter(None, facts)))}"

    def linked_labels(self, profile: Profile, most: int) -> list[str]:
        """Links to much-linked entities come first, since they say the most about what kind of thing it is."""
        linked = map(self.relations.target, profile.links[np.argsort(~profile.link_inlinks)[:most]].tolist())
        return [self.matcher.card(number)[LABEL] for number in linked if number is not None]

    def _profile(self, number: int) -> Profile:
        card = self.matcher.card(number)
        links, link_inlinks = self.relations.links(number)
        label, popularity = card[LABEL] or card[ID], float(card[POPULARITY] or 0)
        inlinks = self.relations.inlinks(number)
        classes = tuple(filter(None, card[CLASSES].split("|")))
        described = content_words(card[DESCRIPTION])
        is_person = any(name in PERSON_CLASSES for name in classes) or (
            not classes and " " in label and not self.relations.person_words.isdisjoint(described)
        )
        return Profile(
            number,
            card[ID],
            *_label_fields(label),
            terms=frozenset(described + content_words(label)),
            classes=classes,
            fame=math.log1p(popularity + inlinks + len(links) / 4),
            degree=inlinks + len(links),
            is_newcomer=self._beside_wikidata and bool(card[SOURCE]) and not popularity,
            is_person=is_person,
            is_common_noun=not card[SOURCE] and label.islower(),
            code=key_hash(ID_PREFIX + (card[SAME_AS] or card[ID])) & HASH_MASK,
            links=links[:_MOST_LINKS],
            link_inlinks=link_inlinks[:_MOST_LINKS],
        )
