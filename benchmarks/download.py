"""Build DUMP from a loopback server of three slow connections: timed, then with kills, outages and a repointing."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

import click

from benchmarks.kills import read_kb
from benchmarks.measuring import KBINDEX, run, timed
from benchmarks.mirror import Mirror
from kbindex.dumps.streams import UrlStream


@click.command(help=__doc__)
@click.argument("dump", type=click.Path(exists=True, path_type=Path))
@click.option("--rate", default=5e6, help="Bytes a second for each connection.")
@click.option("--rounds", default=20)
def main(dump, rate, rounds):
    content, rng, same = dump.read_bytes(), random.Random(0), 0
    with Mirror({"20270104": content}, rate) as mirror, tempfile.TemporaryDirectory() as clean:
        seconds, size = timed(lambda: sum(map(len, UrlStream(mirror.url).read_from(0))))
        print(f"Read at {size / seconds / rate:.2f} times one connection's rate, over {mirror.most_sending}.")
        building = run(KBINDEX, "build", mirror.url, "--kb", clean, watch=True)
        print(f"Built in {building.seconds:.1f} s and {building.memory / 1e9:.2f} GB.")
        expected = read_kb(clean)
    for _ in range(rounds):
        with Mirror({"20270104": content}, rate) as mirror, tempfile.TemporaryDirectory() as kb:
            command = KBINDEX, "build", mirror.url, "--kb", kb
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                while not Path(kb, "work/checkpoint.json").exists():
                    time.sleep(0.05)
                mirror.dumps["20270111"], mirror.trouble = b"[]", rng.choice([0, 429, 500, 503])
                time.sleep(rng.uniform(0, 2))
                mirror.trouble = None
                time.sleep(rng.uniform(0, building.seconds - 2))
                process.kill()
            if not Path(kb, "CURRENT").exists():
                run(*command)
            same += read_kb(kb) == expected
    print(f"{same} of {rounds} builds, each with a repointing, an outage and a kill, ended in the clean KB.")


if __name__ == "__main__":
    main()
