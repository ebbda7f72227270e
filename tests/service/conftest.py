import json
import re
import shutil
from contextlib import contextmanager

import httpx
import pytest

from helpers import DEMO, item, start, write_dump
from kbindex import KnowledgeBase


@contextmanager
def serving(*options):
    process = start("serve", "--port", 0, *options)
    try:
        url = next(found[0] for line in process.stderr if (found := re.search(r"http://[\d.:]+", line)))
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            yield client
    finally:
        process.terminate()
        complaints = process.communicate()[1]
    assert "Warning" not in complaints


@pytest.fixture(scope="session")
def serve():
    return serving


@pytest.fixture(scope="session")
def served_kb(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    kb = KnowledgeBase.open(shutil.copytree(demo / "kb", folder / "kb"))

    def dickens(number, year, **claims):
        return item(
            number, "Charles Dickens", P31=[5], P569=[{"time": f"+{year}-01-01T00:00:00Z", "precision": 9}], **claims
        )

    extra = [
        dickens(5686, 1812, P214=["88666393"]),
        dickens(999001, 1837),
        item(999002, "Evil <img src=x onerror=alert(1)>", ["Evil"], "</script><b>bold</b>"),
    ]
    kb.update(write_dump(folder / "extra.json", extra))
    assert kb.info()["entities"] == len(json.loads((DEMO / "dump.json").read_text())) + 3
    return kb


@pytest.fixture(scope="session")
def client(demo, served_kb):
    with serving("--kb", served_kb.path, "--store", demo / "store") as running:
        yield running
