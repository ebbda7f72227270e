"""`kbindex verify`, for a KB, a store or both."""

from pathlib import Path

import click

import embedstore
from entitylink.commands.options import chosen_folders
from kbindex.commands.options import memory_option
from kbindex.core.commandline import examples, kb_option, refuse, store_option
from kbindex.kb import KnowledgeBase


@click.command(epilog=examples("verify --kb wikidata --repair", "verify --store news"))
@kb_option(required=False)
@store_option(required=False)
@click.option("--repair", is_flag=True, help="Make again whatever is damaged and can be made again.")
@memory_option
def verify(kb: Path | None, store: Path | None, repair: bool, memory: str | None) -> None:
    """Check a KB or a store for damage."""
    kb, store = chosen_folders(kb, store)
    if not kb:
        refuse("without --kb", "memory")
    if kb:
        KnowledgeBase.verify(kb, repair=repair, memory=memory)
        print(f"{kb} is sound.")
    if store:
        embedstore.Store.verify(store, repair=repair)
        print(f"{store} is sound.")
