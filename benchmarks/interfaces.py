"""Each question through the command, Python and HTTP, on a tiny input, a usual one and ten times that.

KB and STORE are trained, and CORPUS is plain text that they have not seen. The command starts cold each time. Python
and HTTP are warm, but each call has names and text of its own.
"""

import shutil
import tempfile
from itertools import islice
from pathlib import Path

import click

from benchmarks.measuring import KBINDEX, run, timed
from benchmarks.service import ask, running
from embedstore import Corpus
from entitylink import Describer, Linker
from kbindex import KnowledgeBase
from kbindex.core.output import print_table

NAMES, CHARACTERS = (1, 1000, 10_000), (100, 1000, 10_000)


def questions(kb_path, store, corpus, scratch):
    kb, both, file = KnowledgeBase.open(kb_path), ("--kb", kb_path, "--store", store), scratch / "input.txt"
    linker, describer = Linker.open(kb, store), Describer.open(kb, store)
    names = iter(kb.sql("SELECT name FROM names USING SAMPLE 100000 (reservoir, 1)")["name"].to_pylist())
    characters = (character for document in Corpus(corpus) for character in document.text + " ")

    def some_names(count):
        return list(islice(names, count))

    def some_text(count):
        return " ".join("".join(islice(characters, count)).split())

    def command(name, content, *options):
        file.write_text(content, encoding="utf-8")
        return run(KBINDEX, name, "--file", file, "--json", *options).seconds

    with running(lambda port: [KBINDEX, "serve", *both, "--port", port]) as connect:
        linker.link(some_text(100))
        ask(connect(), "/link", {"text": some_text(100)})
        for size in NAMES:
            yield (
                f"lookup, {size:,} names",
                command("lookup", "\n".join(some_names(size)), "--kb", kb_path),
                timed(kb.lookup_many, some_names(size))[0],
                timed(ask, connect(), "/lookup", {"names": some_names(size)})[0],
            )
        for name, call in (("describe", describer.describe), ("link", linker.link)):
            for size in CHARACTERS:
                yield (
                    f"{name}, {size:,} characters",
                    command(name, some_text(size), *both),
                    timed(call, some_text(size))[0],
                    timed(ask, connect(), f"/{name}", {"text": some_text(size)})[0],
                )


def other_commands(kb, store, scratch):
    both = "--kb", kb, "--store", store
    (scratch / "own.csv").write_text("id,label\ns1,Paris\n", encoding="utf-8")
    for name, *arguments in (
        ("info", *both),
        ("verify", *both),
        ("ambiguity", "--kb", kb),
        ("nearest", "Paris", "We flew to Paris.", "--store", store),
        ("export", scratch / "tables", "--kb", kb),
        ("cluster", "--rebuild", *both),
        ("report", scratch / "report.html", *both),
        ("train", *both),
        ("link", "--stored", scratch / "links.jsonl", *both),
        ("update", scratch / "own.csv", "--kb", kb),
    ):
        yield f"{name}, the whole", run(KBINDEX, name, *arguments).seconds, None, None


@click.command(help=__doc__)
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("store", type=click.Path(exists=True, path_type=Path))
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
def main(kb, store, corpus):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        kb, store = shutil.copytree(kb, scratch / "kb"), shutil.copytree(store, scratch / "store")
        rows = [*questions(kb, store, corpus, scratch), *other_commands(kb, store, scratch)]
    print_table(
        [(name, *(each and round(1000 * each) for each in seconds)) for name, *seconds in rows],
        ["milliseconds", "command", "Python", "HTTP"],
    )


if __name__ == "__main__":
    main()
