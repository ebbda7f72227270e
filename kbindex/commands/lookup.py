"""`kbindex lookup`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import msgspec

from kbindex.commands.options import column_option, csv_option, exact_option, file_option, lang_option, names_in
from kbindex.core.commandline import (
    LAYOUT_OPTIONS,
    at_most_one,
    examples,
    json_option,
    kb_option,
    layout_options,
    refuse,
)
from kbindex.core.output import print_json, print_table, printable
from kbindex.core.text import is_unicode
from kbindex.kb import KnowledgeBase
from kbindex.results import Candidate, Lookup, verdict


@click.command(
    epilog=examples(
        "lookup Paris 'Douglas Adams' --kb wikidata",
        "lookup --file authors.csv --column author --csv --kb wikidata",
        "lookup --id Q42 --kb wikidata",
    )
)
@click.argument("names", nargs=-1)
@file_option
@column_option
@layout_options
@kb_option()
@exact_option
@click.option("--limit", type=click.IntRange(0), default=10, show_default=True, help="Candidates to list; 0 for all.")
@lang_option
@click.option("--class", "classes", multiple=True, metavar="ID", help="List only this class and its subclasses.")
@click.option("--id", "by_id", is_flag=True, help="The arguments are ids.")
@click.option("--prefix", is_flag=True, help="List the bearers of names that start so.")
@click.option("--suggest/--no-suggest", default=None, help="Suggest entities for unknown names. Off for --file.")
@json_option
@csv_option
def lookup(
    names: tuple[str, ...],
    file: Path | None,
    column: str | None,
    kb: Path,
    exact: bool,
    limit: int,
    lang: tuple[str, ...],
    classes: tuple[str, ...],
    by_id: bool,
    prefix: bool,
    suggest: bool | None,
    as_json: bool,
    as_csv: bool,
    **layout: Any,
) -> None:
    """Say how ambiguous names are, and who bears them."""
    if bool(names) == bool(file):
        raise click.UsageError("Give names, or --file.")
    if not all(map(is_unicode, names)):
        raise click.UsageError("A name is not UTF-8 text.")
    at_most_one("as_json", "as_csv")
    at_most_one("by_id", "prefix", "exact")
    if not file:
        refuse("without --file", "column", *LAYOUT_OPTIONS)
    if by_id:
        refuse("with --id", "lang", "classes")
    if suggest and (by_id or prefix):
        refuse("with --id or --prefix", "suggest")
    opened = KnowledgeBase.open(kb)
    suggest = not (file or as_csv) if suggest is None else suggest

    def answer(name: str) -> Lookup:
        if by_id:
            found = list(filter(None, [opened.by_id(name)]))
            return Lookup(name, verdict(len(found), 0)[0], len(found), 0, f"{len(found)} found by id", found)
        if prefix:
            return opened.lookup_prefix(name, limit=limit, lang=lang, classes=classes)
        return opened.lookup(name, exact=exact, limit=limit, lang=lang, classes=classes)

    def suggestions(found: Lookup) -> list[Candidate]:
        wanted = suggest and not found.count and not (by_id or prefix)
        return opened.suggest(found.name, limit=limit, lang=lang, classes=classes) if wanted else []

    def show(answers: Iterable[Lookup]) -> None:
        if as_json and suggest:
            print_json(msgspec.structs.asdict(found) | {"suggestions": suggestions(found)} for found in answers)
        elif as_json:
            print_json(answers)
        else:
            for found in answers:
                _print_lookup(found, suggestions(found))

    if not (file or as_csv):
        return show(map(answer, names))
    from kbindex.core.tables.writing import write_csv
    from kbindex.query.name_lists import with_ids

    if not file:
        rows = with_ids(["name"], (([name], name) for name in names), answer, suggestions if suggest else None)
        return write_csv(rows, sys.stdout.buffer)
    with names_in(file, column, layout) as listed:
        if not as_csv:
            return show(answer(name) for _, name in listed)
        header, cells = listed.table.header, ((row.cells, name) for row, name in listed)
        rows = with_ids(header, cells, answer, suggestions if suggest else None)
        return write_csv(rows, sys.stdout.buffer, listed.table.grid.style, passed_through=len(header))


def _print_lookup(found: Lookup, suggestions: list[Candidate]) -> None:
    print(f"{printable(found.name)}: {found.status} ({found.reason})")
    if suggestions:
        print("  Perhaps:")
    listed = found.candidates or suggestions
    print_table([(c.id, c.label, c.description, c.matched_by, c.source) for c in listed], indent="  ")
    if 0 < len(found.candidates) < found.count:
        print(f"  and {found.count - len(found.candidates):,} more")
