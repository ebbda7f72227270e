"""`embed`, `nearest` and `remove`, and the options of every command that reads a corpus."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import embedstore
from kbindex.core.commandline import (
    LAYOUT_OPTIONS,
    PATH,
    Function,
    examples,
    json_option,
    kb_option,
    layout_options,
    refuse,
    scheduler_option,
    store_option,
    workers_option,
)
from kbindex.core.output import print_json, print_record, print_table

if TYPE_CHECKING:
    from embedstore import Corpus

finder_option = click.option(
    "--finder", metavar="NAME", help="How mentions are found: a Hugging Face NER model, spacy:PIPELINE, or names."
)


CORPUS_OPTIONS = ("split", "id_field", "text_field", "format", *LAYOUT_OPTIONS)


def corpus_options(command: Function) -> Function:
    command = layout_options(command)
    for option in (
        click.option(
            "--split", type=click.Choice(["block", "line", "file"]), help="What a document is, in plain text."
        ),
        click.option("--id-field", metavar="NAME", help="The field or column of ids. 'id' by default, if it is there."),
        click.option("--text-field", metavar="NAME", default="text", help="The field or column of text."),
        click.option("--format", metavar="NAME", help="The corpus's format, where its name and start do not show it."),
    ):
        command = option(command)
    return command


def text_or_file(command: Function) -> Function:
    @functools.wraps(command)
    def checked(text: str | None, file: Path | None, **options: Any) -> Any:
        if text is not None and file:
            raise click.UsageError("Give a text or --file, not both.")
        if text is None and not file and not options.get("stored"):
            raise click.UsageError("Give a text, or a corpus with --file.")
        if not file:
            refuse("without --file", *CORPUS_OPTIONS)
        return command(text=text, file=file, **options)

    with_file = click.option("--file", type=PATH, metavar="CORPUS", help="A corpus; - is standard input.")(checked)
    return click.argument("text", required=False)(with_file)  # type: ignore[return-value]


def take_corpus(paths: Iterable[Path], options: dict[str, Any], **more: Any) -> "Corpus":
    """The corpus that `corpus_options` describe. They are taken out of `options`."""
    return embedstore.Corpus(paths, **{key: options.pop(key) for key in CORPUS_OPTIONS}, **more)


@click.command(
    epilog=examples(
        "embed news.jsonl.gz --kb wikidata --store news",
        "embed reviews.csv --text-field body --store reviews --estimate",
    )
)
@click.argument("corpus", nargs=-1, required=True, type=PATH)
@kb_option(required=False)
@store_option()
@click.option("--encoder", metavar="NAME", help="A Hugging Face model, a folder, or a file of word vectors.")
@click.option("--layer", type=int, help="The encoder's layer, from 1. The last by default.")
@click.option("--pooling", type=click.Choice(["mean", "first", "last"]), help="Which pieces make a mention's vector.")
@click.option("--window", type=int, help="The most tokens read at once. 256 by default.")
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


@click.command(epilog=examples("nearest Jaguar 'He parked the Jaguar outside.' --store news"))
@click.argument("phrase")
@click.argument("text", required=False)
@store_option()
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Mentions to list.")
@json_option
def nearest(phrase: str, text: str | None, store: Path, limit: int, as_json: bool) -> None:
    """List the stored mentions most like PHRASE as TEXT uses it."""
    found = embedstore.Store.open(store).nearest(text or phrase, phrase, limit)
    if as_json:
        print_json(found)
    else:
        print_table([(n.similarity, n.text, n.sentence) for n in found], ["similarity", "mention", "sentence"])


@click.command(epilog=examples("remove d17 d18 --store news", "remove --source old.jsonl --store news"))
@click.argument("ids", nargs=-1)
@store_option()
@click.option("--source", metavar="FILE", help="The documents' file. With no ids, all of its documents go.")
@json_option
def remove(ids: tuple[str, ...], store: Path, source: str | None, as_json: bool) -> None:
    """Remove documents from a store."""
    print_record({"removed": embedstore.Store.open(store).remove(ids, source)}, as_json)
