"""Make the built-in model from MediaWiki dumps, plain text and a KB. Run again, the same command resumes."""

from pathlib import Path

import click
import torch

from embedstore.models.builtin.files import FOLDER
from entitylink.evidence.profiles import Profiles
from kbindex import KnowledgeBase
from kbindex.core.commandline import PATH
from kbindex.core.text import read_lines
from training.encoder.batches import Batches
from training.encoder.exporting import export
from training.encoder.fitting import fit
from training.encoder.labels import make_examples
from training.encoder.network import Network
from training.encoder.teaching import make_shards, read_shards


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--dump", "dumps", type=PATH, multiple=True, required=True, help="MediaWiki XML; repeatable.")
@click.option("--text", "texts", type=PATH, multiple=True, help="Plain text; repeatable.")
@click.option("--kb", type=PATH, required=True, help="A KB with Wikipedia titles.")
@click.option("--work", type=PATH, required=True, help="The folder for tagged text and checkpoints, one for each run.")
@click.option("--output", type=PATH, default=FOLDER, help="The folder for the weights.")
@click.option("--held-out", type=PATH, help="Titles of articles to leave out, one to a line.")
@click.option("--shards", type=click.IntRange(1), default=60, help="How much text to use, in half megabytes.")
@click.option("--steps", type=click.IntRange(1), default=7200)
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cuda" if torch.cuda.is_available() else "cpu")
def main(
    dumps: tuple[Path, ...],
    texts: tuple[Path, ...],
    kb: Path,
    work: Path,
    output: Path,
    held_out: Path | None,
    shards: int,
    steps: int,
    seed: int,
    device: str,
) -> None:
    snapshot = KnowledgeBase.open(kb).snapshot
    titles = frozenset(line.strip() for line in read_lines(held_out)) if held_out else frozenset()
    work.mkdir(parents=True, exist_ok=True)
    examples = make_examples(read_shards(make_shards(work, dumps, texts, titles, shards, seed)), snapshot)
    torch.manual_seed(seed)
    network = Network()
    fit(network, Batches(examples, Profiles(snapshot), seed), steps, seed, work / "checkpoint.safetensors", device)
    export(network, output)


if __name__ == "__main__":
    main()
