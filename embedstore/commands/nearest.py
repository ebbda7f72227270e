"""`kbindex nearest`."""

from pathlib import Path

import click

import embedstore
from kbindex.core.commandline import (
    examples,
    json_option,
    store_option,
)
from kbindex.core.output import print_json, print_table


@click.command(epilog=examples("nearest Jaguar 'He parked the Jaguar outside.' --store news"))
@click.argument("phrase")
@click.argument("text", required=False)
@store_option()
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Mentions to list.")
@click.option("--exact", is_flag=True, help="Scan every mention, where the index may miss a few.")
@json_option
def nearest(phrase: str, text: str | None, store: Path, limit: int, exact: bool, as_json: bool) -> None:
    """List the stored mentions most like PHRASE as TEXT uses it."""
    found = embedstore.Store.open(store).nearest(text or phrase, phrase, limit, exact=exact)
    if as_json:
        print_json(found)
    else:
        print_table([(n.similarity, n.text, n.sentence) for n in found], ["similarity", "mention", "sentence"])
