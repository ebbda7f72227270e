"""`kbindex serve`."""

from typing import Any

import click

from embedstore.commands.options import finder_option
from entitylink.commands.options import model_option, overrides_option
from kbindex.core.commandline import examples, kb_option, store_option
from kbindex.core.errors import missing_extra


@click.command(epilog=examples("serve --kb wikidata", "serve --kb wikidata --store news --port 9000"))
@kb_option()
@store_option(required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a token.")
@click.option("--token", envvar="KBINDEX_TOKEN", help="The secret that clients must send (or KBINDEX_TOKEN).")
@click.option("--allow-origin", "origins", multiple=True, metavar="URL", help="Let this web origin read answers.")
@model_option
@overrides_option
@finder_option
def serve(**options: Any) -> None:
    """Serve a page, an API, OpenRefine's reconciliation at /reconcile and NIF at /nif."""
    try:
        from entitylink.service.app import serve
    except ModuleNotFoundError:
        raise missing_extra("serve", "The HTTP service") from None
    serve(**options)
