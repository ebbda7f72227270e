"""The `kbindex` command. Each subcommand lives with its package and is loaded when asked for."""

import click

from kbindex.core.commandline import LazyGroup, examples

COMMANDS = {
    "demo": "entitylink.commands.showing",
    "build": "kbindex.commands.writing",
    "update": "kbindex.commands.writing",
    "lookup": "kbindex.commands.asking",
    "ambiguity": "kbindex.commands.asking",
    "embed": "embedstore.commands",
    "nearest": "embedstore.commands",
    "remove": "embedstore.commands",
    "cluster": "cluster.commands",
    "describe": "cluster.commands",
    "report": "cluster.commands",
    "train": "entitylink.commands.linking",
    "link": "entitylink.commands.linking",
    "evaluate": "entitylink.commands.judging",
    "serve": "entitylink.commands.showing",
    "info": "entitylink.commands.keeping",
    "verify": "entitylink.commands.keeping",
    "export": "entitylink.commands.keeping",
}


@click.group(cls=LazyGroup, modules=COMMANDS, epilog=examples("demo", "lookup Paris --kb wikidata"))
@click.version_option(package_name="kbindex", prog_name="kbindex")
def main() -> None:
    """Offline entity disambiguation, with no labelled data."""
