"""`kbindex update`."""

from pathlib import Path
from typing import Any

import click

from kbindex.commands.options import memory_option, partial_option, priority_option
from kbindex.core.commandline import (
    examples,
    json_option,
    kb_option,
    layout_options,
    workers_option,
)
from kbindex.core.output import print_record
from kbindex.kb import KnowledgeBase


@click.command(
    epilog=examples("update changed.jsonl staff.csv --kb wikidata", "update --dump latest-all.json.gz --kb wikidata")
)
@click.argument("changes", nargs=-1)
@kb_option()
@click.option(
    "--dump", multiple=True, metavar="SOURCE", help="Rebuild from this newer dump, with the recorded options."
)
@click.option("--remove", multiple=True, metavar="SOURCE", help="Take one of your tables out.")
@priority_option
@partial_option
@layout_options
@workers_option
@memory_option
@json_option
def update(changes: tuple[str, ...], kb: Path, as_json: bool, **options: Any) -> None:
    """Apply changed, merged or deleted items, or a new version of your table.

    Readers keep answering meanwhile. The ids that vanish are reported.
    """
    print_record(KnowledgeBase.open(kb).update(changes, **options), as_json)
