import os
import random
import subprocess
import sys

import pytest
from filelock import FileLock
from hypothesis import settings

from helpers import run
from kbindex import KnowledgeBase

os.environ["KBINDEX_QUIET"] = "1"
os.environ.pop("KBINDEX_KB", None)
os.environ.pop("KBINDEX_STORE", None)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    """In CI a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder, made once with the real models and shared by the test processes. Tests only read it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base
    with FileLock(base / "demo.lock"):
        if not (base / "demo.txt").exists():
            (base / "demo.txt").write_text(run("demo", base / "demo"), encoding="utf-8")
    return base / "demo"


@pytest.fixture(scope="session")
def demo_kb(demo):
    return KnowledgeBase.open(demo / "kb")


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    """A GloVe file, the quickest real encoder. The words of a topic (red0, red1, ...) lie together."""
    rng, lines = random.Random(0), []
    for axis, topic in enumerate(("red", "green", "blue")):
        for number in range(30):
            lines.append(
                " ".join([f"{topic}{number}", *(f"{rng.gauss(4 * (at == axis), 0.5):.3f}" for at in range(16))])
            )
    path = tmp_path_factory.mktemp("vectors") / "glove.txt"
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def dask_cluster():
    """A real scheduler and two worker processes on loopback. Gives the address, and the workers to kill."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=False, protocol="tcp://"
    ) as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--host", "127.0.0.1"]
        command += ["--no-nanny", "--nthreads", "1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            local.wait_for_workers(2, timeout=60)
            yield local, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
