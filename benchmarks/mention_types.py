"""How often a rightly linked mention's type is that of its entity's classes, which are told by their labels' words."""

import re
from pathlib import Path

import click

from benchmarks.linking import linker_with, weights_option
from kbindex import Corpus, KnowledgeBase
from kbindex.core.output import print_table

CLASS_WORDS = {
    "person": "^human$",
    "place": "country|state|city|town|village|municipality|commune|county|province|region|continent|island|capital",
    "organisation": "organization|company|business|enterprise|club|team|party|agency|bank|university|airline|band",
}


def type_of(kb, entity):
    """None unless the classes point to just one type."""
    classes = (kb.by_id(name) for name in kb.snapshot.card(kb.snapshot.number_of(entity)).classes)
    heads = [re.split(" (?:of|in|with) ", found.label or "")[0] for found in classes if found]
    types = {kind for kind, words in CLASS_WORDS.items() for head in heads if re.search(rf"\b({words})$", head)}
    return types.pop() if len(types) == 1 else None


@click.command(help=__doc__)
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("labelled", nargs=-1, type=click.Path(exists=True, path_type=Path))
@weights_option
def main(kb, labelled, weights):
    opened, rows = KnowledgeBase.open(kb), []
    for path in labelled:
        documents = list(Corpus(path, labels=True))
        agree = [
            mention.type == kind
            for document, linked in zip(documents, linker_with(opened, weights).link_corpus(documents), strict=True)
            for gold, mention in zip(document.mentions, linked.mentions, strict=True)
            if mention.entity and mention.entity == gold.entity and (kind := type_of(opened, mention.entity))
        ]
        rows.append((path.name, len(agree), 100 * sum(agree) / len(agree)))
    print_table(rows, ["", "mentions", "agree, %"])


if __name__ == "__main__":
    main()
