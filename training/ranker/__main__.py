"""Make the ranker's weights from DATA, the folder of research data, whose layout docs/ranker.md gives."""

from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from entitylink.evidence.networks import WEIGHTS_FILE
from kbindex.core.commandline import PATH
from training.ranker.kbs import built
from training.ranker.sets import LABELLED, make_priors, make_sets
from training.ranker.stages import fit_all


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data", type=PATH)
@click.option("--crowd", type=PATH, required=True, help="A dump of obscure namesakes for the Wikidata sample.")
@click.option("--work", type=PATH, required=True, help="The folder for KBs, one for each seed.")
@click.option("--without", type=click.Choice(list(LABELLED)), multiple=True, help="A set to leave out; repeatable.")
@click.option("--output", type=PATH, default=WEIGHTS_FILE)
@click.option("--seed", type=click.IntRange(0), default=0)
def main(data: Path, crowd: Path, work: Path, without: tuple[str, ...], output: Path, seed: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    dump = data / "wikidata/sample.json.gz"
    sample, crowded = built([dump], work / "sample"), built([dump, crowd], work / "crowded")
    priors, links = make_priors(data, sample, work)
    sets = [own for own in make_sets(data, sample, crowded, links, work, seed) if own.name not in without]
    with threadpool_limits(1):  # the matrices are too small to share
        fit_all(sets, priors, seed).write(output)


if __name__ == "__main__":
    main()
