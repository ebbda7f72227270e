"""The options that choose among a store's clusterings."""

import click

clustering_option = click.option(
    "--clustering", default="default", metavar="NAME", help="Which of the store's clusterings."
)
clusterings_option = click.option(
    "--clustering",
    "clusterings",
    multiple=True,
    default=["default"],
    metavar="NAME",
    help="Clusterings to search; repeatable.",
)
