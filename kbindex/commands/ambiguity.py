"""`kbindex ambiguity`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from kbindex.commands.options import (
    column_option,
    csv_option,
    exact_option,
    file_option,
    lang_option,
    memory_option,
    names_in,
)
from kbindex.core.commandline import (
    LAYOUT_OPTIONS,
    at_most_one,
    examples,
    json_option,
    kb_option,
    layout_options,
    refuse,
)
from kbindex.core.output import print_json, print_table
from kbindex.kb import KnowledgeBase


@click.command(
    epilog=examples(
        "ambiguity --kb wikidata",
        "ambiguity --file names.csv --frequency count --csv --kb wikidata",
        "ambiguity --entity Q42 --kb wikidata",
    )
)
@click.argument("names", nargs=-1)
@file_option
@column_option
@layout_options
@click.option("--frequency", metavar="COLUMN", help="The table's column that weights each name.")
@click.option("--entity", metavar="ID", help="List this entity's names that belong to it alone.")
@kb_option()
@exact_option
@lang_option
@click.option(
    "--top", type=click.IntRange(0, 10_000), default=10, show_default=True, help="Most ambiguous names to list."
)
@memory_option
@json_option
@csv_option
def ambiguity(
    names: tuple[str, ...],
    file: Path | None,
    column: str | None,
    frequency: str | None,
    entity: str | None,
    kb: Path,
    exact: bool,
    lang: tuple[str, ...],
    top: int,
    memory: str | None,
    as_json: bool,
    as_csv: bool,
    **layout: Any,
) -> None:
    """Measure the ambiguity of a list of names, or of the whole KB."""
    from kbindex.core.tables.writing import write_csv
    from kbindex.query.name_lists import name_frequencies

    at_most_one("as_json", "as_csv")
    if sum(map(bool, (names, file, entity))) > 1:
        raise click.UsageError("Give names, --file or --entity, and only one of them.")
    if not file:
        refuse("without --file", "column", "frequency", *LAYOUT_OPTIONS)
    if names or file or entity:
        refuse("but for the whole KB", "memory")
    if entity:
        refuse("with --entity", "top")
    opened = KnowledgeBase.open(kb)
    result: object
    rows: list[tuple[object, ...]]
    if entity:
        own = opened.own_names(entity, exact=exact, lang=lang)
        result, header, rows = {"entity": entity, "own_names": own}, ["own name"], [(name,) for name in own]
    else:
        chosen: Iterable[str] | None = names or None
        if file:
            with names_in(file, column, layout, frequency) as listed:
                chosen = name_frequencies(listed, frequency)
        result = figures = opened.ambiguity(chosen, exact=exact, lang=lang, top=top, memory=memory)
        header, rows = ["section", "key", "value"], list(figures.rows())
    if as_json:
        print_json([result])
    elif as_csv:
        write_csv([header, *rows], sys.stdout.buffer)
    else:
        print_table(rows, header)
