"""`embed` and `link` from raw text with the built-in model, beside the two BERT-base models in int8 and in fp32.

Each side links with a store that it has embedded from CORPUS and trained. Its spans are left out.
"""

import tempfile
from pathlib import Path

import click

from benchmarks.embed_peers import without_spans
from benchmarks.measuring import BERT, KBINDEX, TAGGER, peer, run
from kbindex.core.output import print_table

PATH = click.Path(exists=True, path_type=Path)
SENTENCE = "Woods is returning to the East Coast."


def measure(program, kb, text, store, *options):
    embed = run(program, "embed", text, "--store", store, *options, watch=True)
    run(program, "train", "--kb", kb, "--store", store)
    link = run(program, "link", "--file", text, "--json", "--kb", kb, "--store", store, watch=True)
    return {"embed": embed, "link --file": link}


@click.command(help=__doc__)
@click.argument("kb", type=PATH)
@click.argument("corpus", type=PATH)
@click.option("--release", type=(PATH, PATH), help="The command of version 0.1.0 and a KB of its own, to compare with.")
@click.option("--fp32", is_flag=True, help="Also time transformers' pair, which takes minutes.")
def main(kb, corpus, release, fp32):
    with tempfile.TemporaryDirectory() as scratch:
        text, store = Path(scratch, "plain.jsonl"), Path(scratch, "ours")
        without_spans(corpus, text)
        ours = measure(KBINDEX, kb, text, store)
        theirs = measure(
            *(release or (KBINDEX, kb)), text, Path(scratch, "theirs"), "--encoder", BERT, "--finder", TAGGER
        )
        pairs = [(name, ours[name], theirs[name]) for name in ours]
        if fp32:
            pairs.append(
                (
                    "embed, fp32",
                    ours["embed"],
                    run(*peer("embed_peers", "plain_text", text, Path(scratch, "out")), watch=True),
                )
            )
        print_table(
            [
                (name, a.seconds, b.seconds, b.seconds / a.seconds, a.memory / 1e6, b.memory / 1e6)
                for name, a, b in pairs
            ],
            ["", "seconds", "theirs", "times", "MB", "theirs"],
        )
        print_table(
            (
                f"cold link {name}, seconds",
                sorted(run(KBINDEX, "link", SENTENCE, "--kb", kb, *options).seconds for _ in range(5))[2],
            )
            for name, options in (("with no store", []), ("with the store", ["--store", store]))
        )


if __name__ == "__main__":
    main()
