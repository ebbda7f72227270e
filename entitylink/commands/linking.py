"""`train` and `link`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import entitylink
from embedstore.commands import CORPUS_OPTIONS, corpus_options, finder_option, take_corpus, text_or_file
from kbindex.core.commandline import PATH, at_most_one, examples, json_option, kb_option, refuse, store_option
from kbindex.core.output import print_json, print_record, print_table, printable

if TYPE_CHECKING:
    from entitylink.linker import Linked

model_option = click.option(
    "--model", metavar="NAME", help="label-free (the default), prior, local, sgl-rel, sgl-norm, mul-rel or supervised."
)
overrides_option = click.option("--overrides", type=PATH, help="A CSV of name, entity and rule (always or never).")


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
    print_record(
        {"model": trained.model, "examples": trained.examples, "validation_accuracy": trained.accuracy}, as_json
    )


@click.command(
    epilog=examples(
        "link 'Woods is returning to the East Coast.' --kb wikidata --store news",
        "link --file new.jsonl --json --review doubts.csv --kb wikidata --store news",
        "link --stored links.jsonl --kb wikidata --store news",
    )
)
@text_or_file
@click.option("--stored", type=PATH, metavar="OUTPUT", help="Bring this file up to date with the store's documents.")
@kb_option(required=False)
@store_option(required=False)
@model_option
@overrides_option
@click.option("--threshold", type=click.FloatRange(0, 1), help="Answer null below this confidence.")
@click.option("--explain", is_flag=True, help="Show what each kind of evidence gave.")
@click.option("--review", type=PATH, metavar="OUTPUT", help="Also write the doubtful links, by name, to this CSV.")
@finder_option
@corpus_options
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Write the input table as CSV, with ids and descriptions added.")
@click.option("--nif", "as_nif", is_flag=True, help="Write NIF in Turtle.")
def link(
    text: str | None,
    file: Path | None,
    stored: Path | None,
    kb: Path | None,
    store: Path | None,
    explain: bool,
    review: Path | None,
    as_json: bool,
    as_csv: bool,
    as_nif: bool,
    **options: Any,
) -> None:
    """Link the mentions in a text to entities."""
    from entitylink import writers
    from kbindex.core.progress import notice
    from kbindex.core.publish import new_output, staged
    from kbindex.core.tables.writing import FOR_EXCEL, write_csv

    at_most_one("as_json", "as_csv", "as_nif")
    if stored:
        refuse("with --stored", "text", "file", "review", "finder", "as_csv", "as_nif")
    if as_csv or as_nif:
        refuse("with --csv or --nif", "explain")
    if as_csv:
        refuse("with --csv, which adds columns to a table given as --file", "text", "review")
    corpus, sheet = take_corpus([file] if file else [], options), review and new_output(review)
    linker = entitylink.Linker.open(kb, store, **options)
    if kb and not linker.is_trained:
        notice("Linking by names, popularity and coherence. `kbindex embed` and `kbindex train` would add context.")
    if stored:
        print_record({"linked": linker.link_stored(stored, explain=explain)}, as_json)
        return
    doubts = writers.Review()
    if as_csv and file:
        writers.write_linked_table(linker, file, corpus.options, sys.stdout.buffer)
    else:
        documents = (
            linker.link_corpus(corpus, explain=explain) if text is None else [linker.link(text, explain=explain)]
        )
        watched = doubts.watch(documents) if sheet else documents
        if as_nif:
            sys.stdout.writelines(writers.as_nif(watched))
        elif as_json:
            print_json(watched)
        else:
            _show(watched, explain)
    linker.overrides.report_unused()
    if sheet:
        with staged(sheet) as draft, draft.open("wb") as opened:
            write_csv(doubts.rows(), opened, FOR_EXCEL)


def _show(documents: Iterable["Linked"], explain: bool) -> None:
    for document in documents:
        for text, mention in document.segments():
            shown = "\n".join(map(printable, text.split("\n")))
            if mention:
                shown = click.style(shown, bold=True) + click.style(f" [{printable(mention.entity or '?')}]", fg="cyan")
            click.echo(shown, nl=False)
        print()
        rows: list[tuple[object, ...]] = []
        for m in document.mentions:
            rows.append(
                (m.text, m.entity, f"{m.confidence:.2f}", m.label, f"guess: {m.guess}" if m.guess else m.description)
            )
            rows += [("", c.id, f"{c.confidence:.2f}", c.label, c.evidence or None) for c in m.candidates if explain]
        print_table(rows, indent="  ")
