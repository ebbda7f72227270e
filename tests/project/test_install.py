"""The wheel and a git URL, installed outside the checkout. Dependencies are borrowed, to keep the test short."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from helpers import ROOT


def call(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "kbindex"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", "__pycache__", "kbindex-demo")
    )
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All"],
    ):
        call("git", *command, cwd=folder)
    return folder


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(repository, tmp_path, kind):
    source = f"git+{repository.as_uri()}"
    if kind == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, cwd=repository)
        (source,) = tmp_path.glob("*.whl")
        top = {name.partition("/")[0] for name in zipfile.ZipFile(source).namelist() if ".dist-info" not in name}
        assert top == {"kbindex", "embedstore", "cluster", "entitylink", "cli.py"}
    venv.create(tmp_path / "env")
    paths = {name: Path(path) for name, path in sysconfig.get_paths("venv", {"base": tmp_path / "env"}).items()}
    (paths["purelib"] / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = paths["scripts"] / "python"
    call(
        python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", source, cwd=tmp_path
    )
    code = "from kbindex.storage.migrate import *; print(MIGRATIONS, schema_sql() == SCHEMA_SQL.read_text())"
    assert call(python, "-c", code, cwd=tmp_path).split() == [str(paths["purelib"] / "kbindex" / "migrations"), "True"]
    told_apart = call(paths["scripts"] / "kbindex", "demo", cwd=tmp_path).partition("4. Tell")[2]
    assert (
        told_apart.index("basketball")
        < told_apart.index("Q41421")
        < told_apart.index("country")
        < told_apart.index("Q810")
    )
