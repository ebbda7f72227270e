import re
import shlex
import shutil
import subprocess
import sys

import click
import pytest

import cli
from helpers import ROOT, run, write_lines

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_reference_is_current():
    made = subprocess.run(
        [sys.executable, ROOT / "docs" / "make_reference.py"], capture_output=True, encoding="utf-8", check=True
    ).stdout
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == made, (
        "python docs/make_reference.py > docs/reference.md"
    )


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_command_has_examples_that_parse_and_a_place_in_the_manual(name):
    manual = [line for page in PAGES for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    for lines in (manual, run(name, "--help").splitlines()):
        examples = [
            shlex.split(line.partition(" > ")[0], comments=True)[2:]
            for line in lines
            if (line.strip() + " ").startswith(f"kbindex {name} ")
        ]
        assert examples
        for arguments in examples:
            cli.main.get_command(click.Context(cli.main), name).make_context(name, arguments)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo / "kb", tmp_path / "wikidata")
    shutil.copytree(demo / "store", tmp_path / "news")
    write_lines(tmp_path / "new.jsonl", [{"id": "d1", "text": "We flew to Rome."}])
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    # A line that ends in a comment with a value claims that value.
    exec(re.sub(r'(?m)^(\S[^=\n]*?(?:\(.*\))?\S*) +# (".*"|\d+)$', r"assert \1 == \2", code), {})


def test_links_between_pages_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_version_and_completion():
    from click.testing import CliRunner

    assert run("--version").startswith("kbindex, version")
    words = {"_KBINDEX_COMPLETE": "bash_complete", "COMP_WORDS": "kbindex loo", "COMP_CWORD": "1"}
    assert "lookup" in CliRunner().invoke(cli.main, env=words, prog_name="kbindex").output
