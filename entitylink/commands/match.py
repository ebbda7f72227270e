"""`kbindex match`."""

from pathlib import Path
from typing import Any

import click

import entitylink
from kbindex.commands.options import column_option, names_in
from kbindex.core.commandline import PATH, at_most_one, examples, json_option, kb_option, layout_options
from kbindex.core.output import print_json, print_table


@click.command(
    epilog=examples(
        "match vendors.csv --column vendor --by city --kb suppliers",
        "match authors.xlsx --column author --by born=P569 --class Q5 --output matched.xlsx --kb wikidata",
    )
)
@click.argument("table", type=PATH)
@column_option
@layout_options
@kb_option()
@click.option("--by", multiple=True, metavar="COLUMN[=PROPERTY]", help="Another column, as evidence; repeatable.")
@click.option("--class", "classes", multiple=True, metavar="ID", help="Match only entities of this class; repeatable.")
@click.option("--limit", type=click.IntRange(1, 100), default=5, show_default=True, help="Candidates for each row.")
@click.option("--output", type=PATH, help="The same kind of file, with columns added. It may be TABLE itself.")
@json_option
def match(
    table: Path,
    column: str | None,
    kb: Path,
    by: tuple[str, ...],
    classes: tuple[str, ...],
    limit: int,
    output: Path | None,
    as_json: bool,
    **layout: Any,
) -> None:
    """Give each name in a column its entity or null, however it is spelled."""
    from entitylink.matching.tables import matched_rows

    at_most_one("as_json", "output")
    matcher = entitylink.Matcher.open(kb, classes=classes, limit=limit)
    if output:
        matched, rows = matcher.match_table(table, output, column=column, by=by, **layout)
        print(f"{output}: {matched:,} of {rows:,} rows matched.")
        return
    with names_in(table, column, layout) as names:
        matches = (match for _, match in matched_rows(matcher.stream, names, by))
        if as_json:
            print_json(matches)
        else:
            print_table(list(map(_line, matches)), ["name", "entity", "confidence", "label"])


def _line(match: Any) -> tuple[object, ...]:
    label = match.candidates[0].label if match.candidates else None
    return match.name, match.entity, match.confidence, label if match.entity or not label else f"perhaps {label}"
