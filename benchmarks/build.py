"""The whole `build` beside qwikidata and DuckDB's read_json."""

import tempfile
from pathlib import Path
from statistics import median

import click

from benchmarks.measuring import KBINDEX, peer, run
from kbindex.core.output import print_table


@click.command(help=__doc__)
@click.argument("dump", type=click.Path(exists=True, path_type=Path))
@click.option("--repeats", default=3)
def main(dump, repeats):
    seconds = {}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as scratch:
            commands = {
                "kbindex build": [KBINDEX, "build", dump, "--kb", Path(scratch, "kb")],
                "qwikidata, WikidataItem": peer("build_peers", "qwikidata_loop", dump),
                "qwikidata, plain dicts": peer("build_peers", "qwikidata_dicts", dump),
            }
            if dump.suffix != ".bz2":
                commands["DuckDB read_json"] = peer("build_peers", "duckdb_read_json", dump, Path(scratch, "peer.db"))
            for name, command in commands.items():
                seconds.setdefault(name, []).append(run(*command).seconds)
    ours = median(seconds["kbindex build"])
    print_table([(name, median(s), median(s) / ours) for name, s in seconds.items()], ["", "seconds", "times ours"])


if __name__ == "__main__":
    main()
