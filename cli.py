"""The `kbindex` command. Each subcommand lives with its package and is loaded when asked for."""

import click

from kbindex.core.commandline import LazyGroup, examples

COMMANDS = {
    "build": "kbindex.commands.writing",
    "update": "kbindex.commands.writing",
    "lookup": "kbindex.commands.asking",
    "ambiguity": "kbindex.commands.asking",
    "embed": "embedstore.commands",
    "cluster": "cluster.commands",
    "describe": "cluster.commands",
    "report": "cluster.commands",
    "nearest": "embedstore.commands",
    "remove": "embedstore.commands",
}


@click.group(cls=LazyGroup, modules=COMMANDS, epilog=examples("demo", "lookup Paris --kb wikidata"))
@click.version_option(package_name="kbindex", prog_name="kbindex")
def main() -> None:
    """Offline entity disambiguation, with no labelled data."""
