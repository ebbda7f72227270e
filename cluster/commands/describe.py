"""`kbindex describe`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from cluster.commands.options import clusterings_option
from embedstore.commands.options import corpus_options, finder_option, take_corpus, text_or_file
from kbindex.core.commandline import PATH, examples, json_option, kb_option, store_option
from kbindex.core.output import print_json, print_table, printable
from kbindex.kb import optional_kb


@click.command(
    epilog=examples(
        "describe 'The Jaguar sped down the highway.' --kb wikidata --store news",
        "describe --file new.jsonl --json --kb wikidata --store news",
    )
)
@text_or_file
@kb_option(required=False)
@store_option()
@clusterings_option
@click.option("--other-store", "other_stores", multiple=True, type=PATH, help="Search this store's clusters too.")
@finder_option
@corpus_options
@json_option
def describe(text: str | None, file: Path | None, kb: Path | None, store: Path, as_json: bool, **options: Any) -> None:
    """Guess what kind of thing each mention in a text is, from the clusters alone."""
    from cluster.describer import Describer

    corpus = take_corpus([file] if file else [], options)
    describer = Describer.open(optional_kb(kb), store, **options)
    documents: Iterable[Any] = [describer.describe(text)] if text is not None else describer.describe_corpus(corpus)
    if as_json:
        print_json(documents)
        return
    for document in documents:
        if file:
            print(printable(f"{document.id or document.text[:70]}:"))
        rows = [
            (mention.text, "; ".join([mention.caption(), *mention.descriptions[1:3]])) for mention in document.mentions
        ]
        print_table(rows or [("No mentions found.", "")], indent="  " * bool(file))
