"""Small dumps and corpora, and ways to run the command."""

import gzip
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import cli

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "entitylink" / "demo"
KBINDEX = str(Path(sys.executable).with_name("kbindex"))
SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs the research data at {path}, which is not part of the project")
    return path


def statement(name, value, rank="normal"):
    if isinstance(value, int):
        value = {"entity-type": "item", "numeric-id": value, "id": f"Q{value}"}
    return {"mainsnak": {"snaktype": "value", "property": name, "datavalue": {"value": value}}, "rank": rank}


def item(number, label, aliases=(), description=None, sitelinks=0, lang="en", **claims):
    def term(value):
        return {"language": lang, "value": value}

    return {
        "type": "item",
        "id": f"Q{number}",
        "labels": {lang: term(label)} if label else {},
        "descriptions": {lang: term(description)} if description else [],
        "aliases": {lang: [term(alias) for alias in aliases]},
        "claims": {
            name: [v if isinstance(v, dict) and "rank" in v else statement(name, v) for v in values]
            for name, values in claims.items()
        },
        "sitelinks": {f"x{at}wiki": {"title": label} for at in range(sitelinks)},
    }


def dump_bytes(items):
    return b"[\n" + b",\n".join(json.dumps(each, separators=(",", ":")).encode() for each in items) + b"\n]\n"


def write_dump(path, items):
    path.write_bytes(dump_bytes(items))
    return path


def many_items(count, seed=0):
    """Items padded with noise, so that a few thousand make a compressed dump of many pieces."""
    rng = random.Random(seed)
    return [
        item(n, f"name {rng.randrange(count // 2)}", [f"alias {n}"], P31=[rng.randrange(1, 9)])
        | {"noise": rng.randbytes(600).hex()}
        for n in range(1, count + 1)
    ]


def in_members(content, size):
    return b"".join(gzip.compress(content[at : at + size], 1, mtime=0) for at in range(0, len(content), size))


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def marked(text, identifier=None, **labels):
    """A corpus record whose mentions stand in [brackets]. `labels` gives a mention's gold entity by its text."""
    parts, mentions, plain = text.replace("]", "[").split("["), [], ""
    for at, part in enumerate(parts):
        if at % 2:
            mentions.append(
                {"start": len(plain), "end": len(plain) + len(part)}
                | ({"entity": labels[part]} if part in labels else {})
            )
        plain += part
    return {"text": plain, "mentions": mentions} | ({} if identifier is None else {"id": identifier})


def contents(kb):
    return [kb.sql(f"FROM {table} ORDER BY ALL").to_pylist() for table in ("entities", "names")]


def run(*arguments, stdin=None):
    result = CliRunner().invoke(cli.main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_json(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, "--json", **options).split("\n") if line]


def refused(*arguments):
    """The message of a command that must fail without a traceback."""
    result = CliRunner().invoke(cli.main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code != 0, result.output
    return result.stderr[result.stderr.index("Error:") :]


def start(*arguments, **options):
    return subprocess.Popen(
        [KBINDEX, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def kill_a_busy_worker(cluster, workers):
    """In the background. The returned list gets an entry if a worker was killed while tasks were running."""
    import threading
    import time

    killed = []

    def watch():
        for _ in range(6000):
            if all(worker.processing for worker in list(cluster.scheduler.workers.values())):
                workers[0].kill()
                return killed.append(True)
            time.sleep(0.005)
        return None

    threading.Thread(target=watch, daemon=True).start()
    return killed
