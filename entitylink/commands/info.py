"""`kbindex info`, for a KB, a store or both."""

from pathlib import Path
from typing import Any

import click

import embedstore
from entitylink.commands.options import chosen_folders
from kbindex.core.commandline import examples, json_option, kb_option, store_option
from kbindex.core.output import print_record
from kbindex.kb import optional_kb


@click.command(epilog=examples("info --kb wikidata", "info --store news --json"))
@kb_option(required=False)
@store_option(required=False)
@json_option
def info(kb: Path | None, store: Path | None, as_json: bool) -> None:
    """Say what a KB or a store holds, and how it was made."""
    kb, store = chosen_folders(kb, store)
    opened = optional_kb(kb)
    facts: dict[str, Any] = opened.info() if opened else {}
    if store:
        from cluster import saved
        from entitylink import rankers

        held = embedstore.Store.open(store)
        made = {
            "clusterings": saved.clusterings(held).summaries(opened, held.manifest),
            "models": rankers.rankers(held).summaries(opened, held.manifest),
        }
        facts = held.info() | ({"entities": facts["entities"]} if facts else {}) | made
        for kind, each in {} if as_json else made.items():
            facts[kind] = [name + " (stale)" * summary["stale"] for name, summary in each.items()]
    print_record(facts, as_json)
