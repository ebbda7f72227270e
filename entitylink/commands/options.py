"""The options that several of these commands share."""

from pathlib import Path

import click

from kbindex.core.commandline import PATH, typed

model_option = click.option(
    "--model", metavar="NAME", help="label-free (the default), prior, local, sgl-rel, sgl-norm, mul-rel or supervised."
)
overrides_option = click.option("--overrides", type=PATH, help="A CSV of name, entity and rule (always or never).")


def chosen_folders(kb: Path | None, store: Path | None) -> tuple[Path | None, Path | None]:
    """A folder named on the command line outranks the other kind named only in the environment."""
    if not (kb or store):
        raise click.UsageError("Give --kb or --store.")
    return kb, None if typed("kb", "store") == ["--kb"] else store
