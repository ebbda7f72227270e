"""The click group's machinery and the options that commands share."""

import atexit
import errno
import gc
import importlib
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from kbindex.core.errors import KbindexError

PATH = click.Path(path_type=Path)
LAYOUT_OPTIONS = ("sheet", "header_row", "encoding")


class LazyGroup(click.Group):
    """Imports a command's module when it is asked for, and turns expected failures into one line."""

    def __init__(self, *args: Any, packages: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.packages = packages

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.packages)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        package = self.packages.get(cmd_name)
        return getattr(importlib.import_module(f"{package}.commands.{cmd_name}"), cmd_name) if package else None

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        # This spares a last search of every module for garbage, without which DuckDB aborts the process.
        atexit.register(lambda: None if "_duckdb" in sys.modules else gc.freeze())
        try:
            return super().invoke(ctx)
        except KbindexError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            remedy = (
                "Free some space" if error.errno in (errno.ENOSPC, errno.EFBIG) else "Check the path and its rights"
            )
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}. {remedy}, then run it again.") from None


def examples(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  kbindex {command}" for command in commands)


def kb_option[Function: Callable[..., Any]](required: bool = True) -> Callable[[Function], Function]:
    return click.option(
        "--kb",
        type=PATH,
        envvar="KBINDEX_KB",
        required=required,
        metavar="DIR",
        help="The KB's folder (or KBINDEX_KB).",
    )


def store_option[Function: Callable[..., Any]](required: bool = True) -> Callable[[Function], Function]:
    return click.option(
        "--store",
        type=PATH,
        envvar="KBINDEX_STORE",
        required=required,
        metavar="DIR",
        help="The store's folder (or KBINDEX_STORE).",
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON Lines instead of a table.")
workers_option = click.option("--workers", type=click.IntRange(1), help="Cores to use. All of them by default.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run the tasks on this Dask cluster.")


def layout_options[Function: Callable[..., Any]](command: Function) -> Function:
    for option in (
        click.option("--encoding", metavar="NAME", help="For text that is not UTF-8, UTF-16 or Windows-1252."),
        click.option("--header-row", type=click.IntRange(0), metavar="N", help="A table's header row; 0 for none."),
        click.option("--sheet", metavar="NAME", help="A workbook's sheet."),
    ):
        command = option(command)
    return command


def typed(*names: str) -> list[str]:
    """Those of the command's parameters that the user typed, as they are written on the command line."""
    context = click.get_current_context()
    return [
        parameter.opts[0] if isinstance(parameter, click.Option) else parameter.human_readable_name
        for parameter in context.command.params
        if parameter.name in names
        and context.get_parameter_source(parameter.name or "") == click.core.ParameterSource.COMMANDLINE
    ]


def refuse(circumstance: str, *names: str) -> None:
    """Stop if the user typed any of these parameters, since the command would ignore it."""
    if unused := typed(*names):
        raise click.UsageError(f"{unused[0]} has no use {circumstance}. Leave it out.")


def at_most_one(*names: str) -> None:
    if len(given := typed(*names)) > 1:
        raise click.UsageError(f"{given[0]} and {given[1]} do not go together. Choose one.")
