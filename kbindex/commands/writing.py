"""`build` and `update`."""

from pathlib import Path
from typing import Any

import click

from kbindex import KnowledgeBase
from kbindex.core.commandline import (
    PATH,
    examples,
    json_option,
    kb_option,
    layout_options,
    scheduler_option,
    workers_option,
)
from kbindex.core.output import print_json, print_record, printable


def _priorities(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, int]:
    try:
        return {name: int(number) for name, _, number in (entry.rpartition("=") for entry in given)}
    except ValueError:
        raise click.BadParameter("Write it as SOURCE=NUMBER, such as staff=2.") from None


priority_option = click.option(
    "--priority",
    "priorities",
    multiple=True,
    callback=_priorities,
    metavar="SOURCE=N",
    help="Higher comes first. Wikidata has 0, your tables 1.",
)
partial_option = click.option("--allow-partial", is_flag=True, help="Accept a dump that is cut off.")
memory_option = click.option("--memory", metavar="SIZE", help="Limit for all processes. 500MB a core, at least 2GB.")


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
