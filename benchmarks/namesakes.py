"""How often `link` answers null once the gold people are taken out of the KB and namesakes are left in."""

import random
import shutil
import tempfile
from pathlib import Path

import click
from msgspec.structs import replace

from benchmarks.linking import linker_with, weights_option
from embedstore import Corpus
from entitylink.evidence.profiles import Profiles
from kbindex import KnowledgeBase
from kbindex.core.output import print_table
from kbindex.names import loose_words


def without_people(kb, documents, folder, strangers):
    """A copy of the KB without the gold people. With `strangers`, a random other person takes each one's names."""
    profiles = Profiles(kb.snapshot)
    golds = sorted({m.entity for d in documents for m in d.mentions if m.entity and kb.by_id(m.entity)})
    people = [gold for gold in golds if profiles.get(kb.snapshot.number_of(gold)).is_person]
    changes = [{"id": person, "missing": ""} for person in people]
    if strangers:
        pool = kb.sql("SELECT id FROM entities WHERE list_contains(classes, 'Q5') ORDER BY id")["id"].to_pylist()
        chosen = random.Random(0).sample(sorted(set(pool) - set(golds)), len(people))
        entities = kb.snapshot.entities(people + chosen)
        for person, stranger in zip(people, chosen, strict=True):
            named = replace(entities[stranger], names=entities[person].names, wikipedia=None)
            changes.append(named.to_wikidata_item())
    copy = KnowledgeBase.open(shutil.copytree(kb.path, folder))
    copy.update(changes)
    return copy, set(people), Profiles(copy.snapshot)


def has_namesake(profiles, name):
    """Whether a person bears the name, or one that begins or ends with it."""
    return any(profiles.get(form.entity).is_person for form in profiles.kb.forms(loose_words(name), 30))


@click.command(help=__doc__)
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("labelled", type=click.Path(exists=True, path_type=Path))
@weights_option
def main(kb, labelled, weights):
    documents, rows = list(Corpus(labelled, labels=True)), []
    for strangers in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            copy, people, profiles = without_people(KnowledgeBase.open(kb), documents, Path(scratch, "kb"), strangers)
            nulls = [
                answer.entity is None
                for document, linked in zip(documents, linker_with(copy, weights).link_corpus(documents), strict=True)
                for gold, answer in zip(document.mentions, linked.mentions, strict=True)
                if gold.entity in people and has_namesake(profiles, answer.text)
            ]
        rows.append(
            (
                "a stranger with the same names" if strangers else "the KB's own",
                len(nulls),
                100 * sum(nulls) / len(nulls),
            )
        )
    print_table(rows, ["namesake", "mentions", "% null"])


if __name__ == "__main__":
    main()
