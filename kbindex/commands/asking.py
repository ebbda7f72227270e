"""`lookup` and `ambiguity`."""

import sys
from collections.abc import Iterable
from pathlib import Path

import click
import msgspec

from kbindex import Candidate, KnowledgeBase, Lookup
from kbindex.core.commandline import PATH, examples, json_option, kb_option
from kbindex.core.files import is_unicode
from kbindex.core.output import print_json, print_table, printable, write_csv
from kbindex.results import verdict

file_option = click.option("--file", type=PATH, help="Names, one a line or in a CSV. - is standard input.")
column_option = click.option("--column", help="The CSV's column of names. 'name' by default.")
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
) -> None:
    """Say how ambiguous names are, and who bears them."""
    if bool(names) == bool(file):
        raise click.UsageError("Give names, or --file.")
    if not all(map(is_unicode, names)):
        raise click.UsageError("A name is not UTF-8 text.")
    opened = KnowledgeBase.open(kb)
    suggest = not file if suggest is None else suggest

    def answer(name: str) -> Lookup:
        if by_id or prefix:
            found = [opened.by_id(name)] if by_id else opened.search(name, limit=limit, lang=lang, classes=classes)
            candidates = list(filter(None, found))
            reason = f"{len(candidates)} found by {'id' if by_id else 'prefix'}"
            return Lookup(name, verdict(len(candidates), 0)[0], len(candidates), 0, reason, candidates)
        return opened.lookup(name, exact=exact, limit=limit, lang=lang, classes=classes)

    def suggestions(found: Lookup) -> list[Candidate]:
        wanted = suggest and not found.count and not (by_id or prefix)
        return opened.suggest(found.name, limit=limit, lang=lang, classes=classes) if wanted else []

    if as_csv:
        from kbindex.name_lists import name_rows, with_ids

        header, rows = name_rows(file, column) if file else (["name"], (([name], name) for name in names))
        write_csv(with_ids(header, rows, answer), sys.stdout)
    elif as_json:
        answers = map(answer, _names(names, file, column))
        print_json(
            (msgspec.structs.asdict(a) | {"suggestions": suggestions(a)} for a in answers) if suggest else answers
        )
    else:
        for found in map(answer, _names(names, file, column)):
            _print_lookup(found, suggestions(found))


def _names(names: tuple[str, ...], file: Path | None, column: str | None) -> Iterable[str]:
    if not file:
        return names
    from kbindex.name_lists import name_rows

    return (name for _, name in name_rows(file, column)[1])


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
@click.option("--frequency", metavar="COLUMN", help="The CSV's column that weights each name.")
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
) -> None:
    """Measure the ambiguity of a list of names, or of the whole KB."""
    from kbindex.name_lists import name_frequencies

    opened = KnowledgeBase.open(kb)
    result: object
    rows: list[tuple[object, ...]]
    if entity:
        own = opened.own_names(entity, exact=exact, lang=lang)
        result, header, rows = {"entity": entity, "own_names": own}, ["own name"], [(name,) for name in own]
    else:
        chosen = name_frequencies(file, column, frequency) if file else names or None
        result = figures = opened.ambiguity(chosen, exact=exact, lang=lang, top=top)
        header, rows = ["section", "key", "value"], list(figures.rows())
    if as_json:
        print_json([result])
    elif as_csv:
        write_csv([header, *rows], sys.stdout)
    else:
        print_table(rows, header)
