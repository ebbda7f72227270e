"""`kbindex remove`."""

from pathlib import Path

import click

import embedstore
from kbindex.core.commandline import (
    examples,
    json_option,
    store_option,
)
from kbindex.core.output import print_record


@click.command(epilog=examples("remove d17 d18 --store news", "remove --source old.jsonl --store news"))
@click.argument("ids", nargs=-1)
@store_option()
@click.option("--source", metavar="FILE", help="The documents' file. With no ids, all of its documents go.")
@json_option
def remove(ids: tuple[str, ...], store: Path, source: str | None, as_json: bool) -> None:
    """Remove documents from a store."""
    print_record({"removed": embedstore.Store.open(store).remove(ids, source)}, as_json)
