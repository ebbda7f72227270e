"""`kbindex link`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import entitylink
from embedstore.commands.options import corpus_options, finder_option, take_corpus, text_or_file
from entitylink.commands.options import model_option, overrides_option
from kbindex.core.commandline import PATH, at_most_one, examples, json_option, kb_option, refuse, store_option
from kbindex.core.output import print_json, print_record, print_table, printable

if TYPE_CHECKING:
    from entitylink.results import Linked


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
@click.option(
    "--threshold", type=click.FloatRange(0, 1), help="Link from this confidence up, likelier than null or not."
)
@click.option("--explain", is_flag=True, help="Say why, for each candidate.")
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
    from entitylink.outputs import nif, table
    from entitylink.outputs.review import Review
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
    if stored:
        print_record({"linked": linker.link_stored(stored, explain=explain)}, as_json)
        return
    doubts = Review()
    if as_csv and file:
        table.write_linked_table(linker.link_corpus, file, corpus.options, sys.stdout.buffer)
    else:
        documents = (
            linker.link_corpus(corpus, explain=explain) if text is None else [linker.link(text, explain=explain)]
        )
        watched = doubts.watch(documents) if sheet else documents
        if as_nif:
            sys.stdout.writelines(nif.as_nif(watched))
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
            rows += [
                ("", c.id, f"{c.confidence:.2f}", c.label, " ".join(c.reasons or ())) for c in m.candidates if explain
            ]
        print_table(rows, indent="  ")
