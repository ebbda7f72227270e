"""The `kbindex` command. Each subcommand lives with its package and is loaded when asked for."""

import click

from kbindex.core.commandline import LazyGroup, examples

# Each command, in the order of --help, and the package whose `commands` folder has a module of its name.
COMMANDS = {
    "demo": "entitylink",
    "build": "kbindex",
    "update": "kbindex",
    "lookup": "kbindex",
    "ambiguity": "kbindex",
    "embed": "embedstore",
    "nearest": "embedstore",
    "remove": "embedstore",
    "cluster": "cluster",
    "describe": "cluster",
    "report": "cluster",
    "train": "entitylink",
    "link": "entitylink",
    "match": "entitylink",
    "evaluate": "entitylink",
    "serve": "entitylink",
    "info": "entitylink",
    "verify": "entitylink",
    "export": "entitylink",
}


@click.group(cls=LazyGroup, packages=COMMANDS, epilog=examples("demo", "lookup Paris --kb wikidata"))
@click.version_option(package_name="kbindex", prog_name="kbindex")
def main() -> None:
    """Offline entity disambiguation, with no labelled data."""
