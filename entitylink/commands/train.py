"""`kbindex train`."""

from pathlib import Path
from typing import Any

import click

import entitylink
from embedstore.commands.options import CORPUS_OPTIONS, corpus_options, take_corpus
from entitylink.commands.options import model_option
from kbindex.core.commandline import PATH, examples, json_option, kb_option, refuse, store_option
from kbindex.core.output import print_record


@click.command(
    epilog=examples(
        "train --kb wikidata --store news",
        "train --model supervised --labelled train.jsonl --validate dev.jsonl --kb wikidata --store news",
    )
)
@kb_option(required=False)
@store_option()
@model_option
@click.option("--priors", type=PATH, help="p(e|m), from a MediaWiki XML dump or a CSV of name, entity and count.")
@click.option("--max-mentions", type=click.IntRange(1), help="Past this many, train on a sample. 100,000 by default.")
@click.option("--entity-encoder", metavar="NAME", help="The model that reads entities' descriptions.")
@click.option("--labelled", multiple=True, type=PATH, help="Gold links for a supervised model; repeatable.")
@click.option("--validate", multiple=True, type=PATH, help="Gold links for early stopping; repeatable.")
@click.option("--epochs", type=click.IntRange(1), help="The most passes over the labels.")
@click.option("--word-vectors", type=PATH, help="A GloVe, word2vec or fastText file for the slides' models.")
@click.option("--page-text", type=PATH, help="A corpus whose ids are entities', with more words about each.")
@click.option("--encoder", metavar="NAME", help="The encoder of a store that has to be made.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed gives the same model.")
@corpus_options
@json_option
def train(
    kb: Path | None, store: Path, labelled: tuple[Path, ...], validate: tuple[Path, ...], as_json: bool, **options: Any
) -> None:
    """Fit a linker: by default from the KB and the store alone, with no labels."""
    if not (labelled or validate):
        refuse("without --labelled", *CORPUS_OPTIONS)
    validation = take_corpus(validate, dict(options), labels=True)
    training = take_corpus(labelled, options, labels=True)
    trained = entitylink.Linker.train(
        kb,
        store,
        labelled=training if labelled else None,
        validate=validation if validate else None,
        **options,
    )
    record = {"model": trained.model, "examples": trained.examples, "validation_accuracy": trained.accuracy}
    print_record(record | ({"ranker": trained.check.verdict()} if trained.check else {}), as_json)
