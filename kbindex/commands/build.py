"""`kbindex build`."""

from pathlib import Path
from typing import Any

import click

from kbindex.commands.options import memory_option, partial_option, priority_option
from kbindex.core.commandline import (
    PATH,
    examples,
    json_option,
    kb_option,
    layout_options,
    scheduler_option,
    workers_option,
)
from kbindex.core.output import print_json, printable
from kbindex.kb import KnowledgeBase


@click.command(epilog=examples("build latest-all.json.gz --kb wikidata", "build staff.csv --kb staff"))
@click.argument("sources", nargs=-1, required=True)
@kb_option()
@click.option("--lang", multiple=True, default=["en"], help="A language to keep; repeatable. en by default.")
@click.option("--all-items", is_flag=True, help="Keep scholarly articles too.")
@click.option("--include-class", "include_classes", multiple=True, metavar="ID", help="Keep only these classes.")
@click.option("--exclude-class", "exclude_classes", multiple=True, metavar="ID", help="Leave these classes out.")
@click.option("--keep-property", "keep_properties", multiple=True, metavar="ID", help="Keep this property's values.")
@click.option("--popularity", type=PATH, help="A QRank-style CSV of ids and their popularity.")
@priority_option
@partial_option
@layout_options
@click.option("--replace", is_flag=True, help="Build anew, even if that drops sources, updates or languages.")
@click.option(
    "--no-linking", "linking", flag_value=False, default=True, help="Leave out the index that only linking needs."
)
@workers_option
@memory_option
@scheduler_option
@json_option
def build(sources: tuple[str, ...], kb: Path, as_json: bool, **options: Any) -> None:
    """Build a KB from Wikidata dumps and your own tables.

    A source is a file, an http(s) URL, or - for standard input. Run again, the command resumes.
    """
    built = KnowledgeBase.build(sources, kb, **options)
    if as_json:
        print_json([built.info()])
        return
    manifest = built.snapshot.generation.manifest
    print(f"{kb}: {manifest.entities:,} entities, {manifest.names:,} names.")
    for source in manifest.sources:
        counts = source.passed_over | ({"malformed lines": source.skipped_lines} if source.skipped_lines else {})
        if counts:
            passed = ", ".join(f"{count:,} {what}" for what, count in counts.items())
            print(printable(f"Passed over in {source.location}: {passed}."))
