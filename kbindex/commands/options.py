"""The options that `lookup` and `ambiguity` share, and those of `build` and `update`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kbindex.core.commandline import (
    PATH,
)
from kbindex.core.tables.layout import Layout

if TYPE_CHECKING:
    from kbindex.query.name_lists import NameList


file_option = click.option("--file", type=PATH, help="Names, one a line or in a table. - is standard input.")
column_option = click.option("--column", help="The table's column of names. 'name' by default.")
exact_option = click.option("--exact", is_flag=True, help="Match only the same string as a label or alias.")
lang_option = click.option("--lang", multiple=True, help="Match names in this language only; repeatable.")
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Write CSV instead of a table.")


def names_in(
    file: Path, column: str | None, layout: dict[str, Any], frequency: str | None = None
) -> AbstractContextManager["NameList"]:
    from kbindex.query.name_lists import open_names

    return open_names(file, column, Layout(**layout), frequency)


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
memory_option = click.option(
    "--memory", metavar="SIZE", help="Limit for all processes. 2GB, or to read a dump 500MB a core if more."
)
