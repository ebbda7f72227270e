"""The options of every command that reads a corpus."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import embedstore
from kbindex.core.commandline import (
    LAYOUT_OPTIONS,
    PATH,
    layout_options,
    refuse,
)

if TYPE_CHECKING:
    from embedstore import Corpus


finder_option = click.option(
    "--finder",
    metavar="NAME",
    help="How mentions are found: builtin, a Hugging Face NER model, spacy:PIPELINE or names.",
)


CORPUS_OPTIONS = ("split", "id_field", "text_field", "format", *LAYOUT_OPTIONS)


def corpus_options[Function: Callable[..., Any]](command: Function) -> Function:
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


def text_or_file[Function: Callable[..., Any]](command: Function) -> Function:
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
