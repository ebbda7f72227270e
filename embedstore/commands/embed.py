"""`kbindex embed`."""

from pathlib import Path
from typing import Any

import click

import embedstore
from embedstore.commands.options import corpus_options, finder_option, take_corpus
from kbindex.core.commandline import (
    PATH,
    examples,
    json_option,
    kb_option,
    refuse,
    scheduler_option,
    store_option,
    workers_option,
)
from kbindex.core.output import print_record


@click.command(
    epilog=examples(
        "embed news.jsonl.gz --kb wikidata --store news",
        "embed reviews.csv --text-field body --store reviews --estimate",
    )
)
@click.argument("corpus", nargs=-1, required=True, type=PATH)
@kb_option(required=False)
@store_option()
@click.option(
    "--encoder", metavar="NAME", help="builtin (the default), a Hugging Face model, a folder or word vectors."
)
@click.option("--layer", type=int, help="Another encoder's layer, from 1. The last by default.")
@click.option("--pooling", type=click.Choice(["mean", "first", "last"]), help="Which pieces make a mention's vector.")
@click.option("--window", type=int, help="The most tokens that another encoder reads. 256 by default.")
@finder_option
@click.option("--only", type=click.Choice(["unambiguous", "all"]), help="Which mentions to keep. All by default.")
@corpus_options
@click.option("--source", metavar="NAME", help="Know the documents by this name instead of their file's path.")
@click.option("--estimate", is_flag=True, help="Give time and disk from a sample, and write nothing.")
@workers_option
@scheduler_option
@json_option
def embed(
    corpus: tuple[Path, ...],
    kb: Path | None,
    store: Path,
    source: str | None,
    estimate: bool,
    scheduler: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find a corpus's mentions and store their vectors.

    A corpus is a file, a folder, or - for standard input. Run again, the command resumes.
    """
    documents = take_corpus(corpus, options, source=source)
    options["kb"] = kb
    if estimate:
        refuse("with --estimate", "scheduler")
        print_record(embedstore.Store.estimate(documents, store, **options), as_json)
    else:
        print_record(embedstore.Store.embed(documents, store, scheduler=scheduler, **options), as_json)
