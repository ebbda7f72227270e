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
    number: int
    id: str
    label: str
    label_words: tuple[str, ...]
    qualified: bool
    terms: frozenset[str]
    classes: tuple[str, ...]
    fame: float
    is_newcomer: bool
    is_person: bool
    is_common_noun: bool
    code: int
    links: NDArray[np.uint64]
    link_inlinks: NDArray[np.uint32]


class Profiles:
    def __init__(self, kb: KnowledgeBase) -> None:
        self.relations = kb.relations
        self.matcher = self.relations.matcher
        self._beside_wikidata = any(source.name == WIKIDATA for source in kb.generation.manifest.sources)
        self.get = lru_cache(_REMEMBERED)(self._profile)

    def texts(self, profile: Profile) -> tuple[str, str]:
        """The entity in words: with its name, and without, since a namesake's differs only there."""
        card = self.matcher.card(profile.number)
        qualifier = _QUALIFIER.search(profile.label)
        classes = (self.matcher.number_of(name) or name for name in profile.classes[:3])
        kinds = [self.matcher.card(c)[LABEL] if isinstance(c, int) else c if card[SOURCE] else "" for c in classes]
        # Links to much-linked entities say the most about what kind of thing it is.
        linked = map(self.relations.target, profile.links[np.argsort(~profile.link_inlinks)[:_LINKS_IN_TEXT]].tolist())
        labels = [self.matcher.card(number)[LABEL] for number in linked if number is not None]
        facts = ", ".join(dict.fromkeys(filter(None, [qualifier and qualifier[1], card[DESCRIPTION][:300], *kinds, *labels])))
        return f"{profile.label[:200]}: {facts}", facts

    def _profile(self, number: int) -> Profile:
        card = self.matcher.card(number)
        links, link_inlinks = self.relations.links(number)
        label, popularity = card[LABEL] or card[ID], float(card[POPULARITY] or 0)
        bare = _QUALIFIER.sub("", label)
        classes = tuple(filter(None, card[CLASSES].split("|")))
        described = content_words(card[DESCRIPTION])
        is_person = any(name in PERSON_CLASSES for name in classes) or (
            not classes and " " in bare and not self.relations.person_words.isdisjoint(described)
        )
        return Profile(
            number=number,
            id=card[ID],
            label=label,
            label_words=tuple(loose_words(bare)),
            qualified=bare != label or ", " in label,
            terms=frozenset(described + content_words(label)),
            classes=classes,
            fame=math.log1p(popularity + self.relations.inlinks(number) + len(links) / 4),
            is_newcomer=self._beside_wikidata and bool(card[SOURCE]) and not popularity,
            is_person=is_person,
            is_common_noun=not card[SOURCE] and label.islower(),
            code=key_hash(ID_PREFIX + (card[SAME_AS] or card[ID])) & HASH_MASK,
            links=links[:_MOST_LINKS],
            link_inlinks=link_inlinks[:_MOST_LINKS],
        )
