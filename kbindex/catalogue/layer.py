"""One layer's catalogue. A row is an entity's place in the layer."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np
from msgspec import Struct

from kbindex.catalogue.codes import fact_code
from kbindex.core.arrays import Array, ArrayFolder, Ints, Lists, Texts
from kbindex.records import ANY_LANGUAGE, NAME_SOURCES, WIKIDATA, Fact, Kind, Record, Translation, keyed_names
from kbindex.storage.generations import Generation
from kbindex.storage.index import FIELD_SEPARATOR, Index

KINDS: tuple[Kind, ...] = get_args(Kind.__value__)
SUMMARY_FILE = "summary.json"
DIFFERENT_FROM = 1889  # a property that joins namesakes, which is the opposite of a link
NAMES_IN_BLOCK = 256
ROLE_SHIFT = 4  # a name's tag has its entity's role above its source

# Fame is stored as a byte: its logarithm in steps of this size.
FAME_STEP = 1 / 12
NEWCOMER = 255  # one of the user's entities beside Wikidata's, with no popularity to show

# A bearer's standing has, from the top: a set bit, its priority, its popularity and its fame. Others have 0.
PRIORITY_SHIFT, POPULARITY_SHIFT = 47, 16


class Summary(Struct):
    """The counts are what the layer adds, less what it replaces."""

    kinds: dict[str, int]
    names: int
    own_types: list[str]
    properties: list[str]  # of statements and of facts


class Layer:
    def __init__(self, generation: Generation, name: str, folder: Path) -> None:
        manifest, arrays = generation.manifest, ArrayFolder(folder).all()

        def lists(of: str) -> Lists:
            return Lists(arrays[f"{of}_ends"], arrays[of])

        self.name, self.stamp, self.index = name, manifest.stamps[name], Index(generation.index(name))
        self.first, self.end = generation.first_number(name), manifest.layers[name]
        self.summary = msgspec.json.decode((folder / SUMMARY_FILE).read_bytes(), type=Summary)
        self.languages = [ANY_LANGUAGE, *manifest.options.languages]
        self.standings, self.fames, self.fame_counts = arrays["standings"], arrays["fames"], arrays["fame_counts"]
        self.links, self.properties = lists("links"), arrays["properties"]  # 0 for a link of the user's
        self.targets, self.inlinks = arrays["targets"], arrays["inlinks"]  # less those of replaced entities
        self.classes, self.used_classes = lists("classes"), arrays["used_classes"]
        self.parents, self.children, self.child_numbers = arrays["parents"], arrays["children"], arrays["child_numbers"]
        self.ranked, self.ranks = arrays["ranked"], arrays["ranks"]
        self.shadowed, self.shadowed_names = arrays["shadowed"], arrays["shadowed_names"]
        self._facts, self._details = arrays["facts"], Texts(lists("details"))
        # Names are in the order of their keys. An entity's are a chain, in which 0 is the end and n is name n - 1.
        self.names, self.name_entities = Texts(lists("names")), arrays["name_entities"]
        self.name_tags, self.name_languages = arrays["name_tags"], arrays["name_languages"]
        self.last_names, self.earlier_names = arrays["last_names"], arrays["earlier_names"]
        self.best_standings = arrays["best_standings"]  # of each block of names

    def holders(self, name: str, value: str) -> Array:
        """In order, the entities that have a fact, and a few that only share its code."""
        code = np.uint64(fact_code(name, value) << 32)
        facts = self._facts[self._facts.searchsorted(code) : self._facts.searchsorted(code | 0xFFFFFFFF)]
        return facts.astype(np.uint32)

    def linked(self, numbers: Ints) -> Array:
        """The target of each of the entities' links."""
        _, places = self.links.places(numbers - self.first)
        return np.asarray(self.links.values[places[self.properties[places] != DIFFERENT_FROM]], np.uint64)

    def names_of(self, number: int) -> Iterator[int]:
        following = self.last_names.item(number - self.first)
        while following:
            yield following - 1
            following = self.earlier_names.item(following - 1)

    def record(self, number: int, with_names: bool = True) -> Record:
        row, card = number - self.first, self.index.fields(number)
        identifier, label, description, popularity, source, _, kind, classes, translations, same_as = card
        lang, sitelinks, born, died, parents, links, facts, title = self._details[row].split(FIELD_SEPARATOR, 7)
        span = self.links.span(row)
        is_statement = self.properties[span] > 0
        names = sorted(
            ((self.names[at], self.languages[self.name_languages[at]]), self.name_tags.item(at) % (1 << ROLE_SHIFT))
            for at in (self.names_of(number) if with_names else ())
        )
        return Record(
            identifier,
            KINDS[KINDS.index(kind or "entity")],
            label if label and kind != "redirect" else None,
            description or None,
            lang or None,
            title or None,
            int(sitelinks),
            float(popularity or 0),
            keyed_names({name: NAME_SOURCES[tag] for name, tag in names}),
            classes.split("|") if classes else [],
            _listed(parents, list[str]),
            self.properties[span][is_statement].tolist(),
            self.links.values[span][is_statement].tolist(),
            _listed(links, list[str]),
            int(born) if born else None,
            int(died) if died else None,
            _listed(facts, list[Fact]),
            _listed(translations, list[Translation]),
            same_as or None,
            source or WIKIDATA,
        )


def _listed[Item](json: str, kind: type[list[Item]]) -> list[Item]:
    return msgspec.json.decode(json, type=kind) if json else []
