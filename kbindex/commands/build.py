"""`kbindex build`."""

import shutil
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
    refuse,
    scheduler_option,
    workers_option,
)
from kbindex.core.output import print_json, print_table, printable
from kbindex.kb import KnowledgeBase

_ESTIMATED = ("lang", "all_items", "keep_properties", "linking", "workers", "memory")


@click.command(epilog=examples("build latest-all.json.gz --kb wikidata", "build staff.csv --kb staff"))
@click.argument("sources", nargs=-1, required=True)
@kb_option(required=False)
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
@click.option("--estimate", is_flag=True, help="Only say what download, time and disk it would take.")
@workers_option
@memory_option
@scheduler_option
@json_option
def build(sources: tuple[str, ...], kb: Path | None, estimate: bool, as_json: bool, **options: Any) -> None:
    """Build a KB from Wikidata dumps and your own tables.

    A source is a file, an http(s) URL, or - for standard input. Run again, the command resumes.
    """
    if estimate:
        _print_estimate(sources, kb, as_json, options)
        return
    if kb is None:
        raise click.UsageError("Missing option '--kb'.")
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


def _print_estimate(sources: tuple[str, ...], kb: Path | None, as_json: bool, options: dict[str, Any]) -> None:
    refuse("with --estimate, which cannot tell its effect", *sorted(options.keys() - _ESTIMATED))
    found = KnowledgeBase.estimate(sources, **{name: options[name] for name in _ESTIMATED})
    if as_json:
        print_json([found])
        return
    folder = (kb or Path()).absolute()
    free = shutil.disk_usage(next(filter(Path.exists, [folder, *folder.parents]))).free
    download = f"{_size(found.download_bytes)}, in about {_duration(found.download_seconds)}"
    rows = [
        ("items", f"about {found.items:,}"),
        ("download", download if found.download_bytes else "none"),
        ("time in all", f"about {_duration(found.seconds)}"),
        ("disk", f"about {_size(found.kb_bytes)}, and {_size(found.peak_bytes)} at the peak; {_size(free)} is free"),
    ]
    print_table(rows)


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _duration(seconds: int) -> str:
    return (
        f"{seconds / 3600:.1f} hours"
        if seconds > 5400
        else f"{seconds / 60:.0f} minutes"
        if seconds > 90
        else f"{seconds} s"
    )
