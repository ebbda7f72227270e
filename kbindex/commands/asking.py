"""`lookup` and `ambiguity`."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from kbindex import Candidate, KnowledgeBase, Lookup
from kbindex.core.commandline import (
    LAYOUT_OPTIONS,
    PATH,
    at_most_one,
    examples,
    json_option,
    kb_option,
    layout_options,
    refuse,
)
from kbindex.core.output import print_json, print_table, printable
from kbindex.core.tables.layout import Layout
from kbindex.core.text import is_unicode
from kbindex.results import verdict

if TYPE_CHECKING:
    from kbindex.name_lists import NameList

file_option = click.option("--file", type=PATH, help="Names, one a line or in a table. - is standard input.")
column_option = click.option("--column", help="The table's column of names. 'name' by default.")
exact_option = click.option("--exact", is_flag=True, help="Match only the same string as a label or alias.")
lang_option = click.option("--lang", multiple=True, help="Match names in this language only; repeatable.")
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Write CSV instead of a table.")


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
    from kbindex.name_lists import with_ids

    if not file:
        rows = with_ids(["name"], (([name], name) for name in names), answer, suggestions if suggest else None)
        return write_csv(rows, sys.stdout.buffer)
    with _open_names(file, column, layout) as listed:
        if not as_csv:
            return show(answer(name) for _, name in listed)
        header, cells = listed.table.header, ((row.cells, name) for row, name in listed)
        rows = with_ids(header, cells, answer, suggestions if suggest else None)
        return write_csv(rows, sys.stdout.buffer, listed.table.grid.style, passed_through=len(header))


def _open_names(
    file: Path, column: str | None, layout: dict[str, Any], frequency: str | None = None
) -> AbstractContextManager["NameList"]:
    from kbindex.name_lists import open_names

    return open_names(file, column, Layout(**layout), frequency)


def _print_lookup(found: Lookup, suggestions: list[Candidate]) -> None:
    print(f"{printable(found.name)}: {found.status} ({found.reason})")
    if suggestions:
        print("  Perhaps:")
    listed = found.candidates or suggestions
    print_table([(c.id, c.label, c.description, c.matched_by, c.source) for c in listed], indent="  ")
    if 0 < len(found.candidates) < found.count:
        print(f"  and {found.count - len(found.candidates):,} more")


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
    as_json: bool,
    as_csv: bool,
    **layout: Any,
) -> None:
    """Measure the ambiguity of a list of names, or of the whole KB."""
    from kbindex.core.tables.writing import write_csv
    from kbindex.name_lists import name_frequencies

    at_most_one("as_json", "as_csv")
    if sum(map(bool, (names, file, entity))) > 1:
        raise click.UsageError("Give names, --file or --entity, and only one of them.")
    if not file:
        refuse("without --file", "column", "frequency", *LAYOUT_OPTIONS)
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
            with _open_names(file, column, layout, frequency) as listed:
                chosen = name_frequencies(listed, frequency)
        result = figures = opened.ambiguity(chosen, exact=exact, lang=lang, top=top)
        header, rows = ["section", "key", "value"], list(figures.rows())
    if as_json:
        print_json([result])
    elif as_csv:
        write_csv([header, *rows], sys.stdout.buffer)
    else:
        print_table(rows, header)
