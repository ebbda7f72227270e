import resource
import signal
import time
from compression import zstd

import psutil
import pytest

from helpers import contents, dump_bytes, in_members, item, many_items, refused, start, write_dump
from kbindex import KnowledgeBase
from kbindex.core.publish import sole_writer
from kbindex.dumps import spooling
from kbindex.dumps.reading import DumpReader


@pytest.fixture(scope="module")
def content():
    return dump_bytes(many_items(12_000))


@pytest.fixture(scope="module")
def expected(content, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    (folder / "dump.json").write_bytes(content)
    return contents(KnowledgeBase.build(folder / "dump.json", folder / "kb"))


def interrupt(monkeypatch, dump, kb, pieces):
    """Ctrl-C at a known point, since a dump small enough for a test is read within one checkpoint's time."""
    read = DumpReader.read

    def briefly(*arguments):
        for number, _ in enumerate(read(*arguments)):
            yield
            if number == pieces:
                raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(spooling, "CHECKPOINT_SECONDS", 0)
        patch.setattr(DumpReader, "read", briefly)
        KnowledgeBase.build(dump, kb, workers=1)


@pytest.mark.parametrize("pack", [bytes, zstd.compress, lambda content: in_members(content, 500_000)])
def test_a_build_goes_on_from_its_checkpoint(content, expected, tmp_path, monkeypatch, capsys, pack):
    (tmp_path / "dump").write_bytes(pack(content))
    interrupt(monkeypatch, tmp_path / "dump", tmp_path / "kb", 1)
    assert "not finished" in refused("lookup", "x", "--kb", tmp_path / "kb")
    with (tmp_path / "kb/work/records.jsonl.zst").open("ab") as spool:
        spool.write(b"written after the checkpoint")
    assert contents(KnowledgeBase.build(tmp_path / "dump", tmp_path / "kb")) == expected
    assert "Resuming" in capsys.readouterr().err


def test_a_changed_source_starts_afresh(content, tmp_path, monkeypatch):
    (tmp_path / "dump").write_bytes(content)
    interrupt(monkeypatch, tmp_path / "dump", tmp_path / "kb", 1)
    assert (
        KnowledgeBase.build(write_dump(tmp_path / "dump", [item(1, "Solo")]), tmp_path / "kb").info()["entities"] == 1
    )


def test_kills_and_a_full_disk(content, expected, tmp_path):
    (tmp_path / "dump").write_bytes(in_members(content, 500_000))
    command = "build", tmp_path / "dump", "--kb", tmp_path / "my kb é"
    full = start(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000)))
    assert "Free some space" in full.communicate()[1]
    for delay, how in ((0.3, signal.SIGKILL), (0.5, signal.SIGINT), (0.7, signal.SIGKILL)):
        process = start(*command)
        time.sleep(delay)
        process.send_signal(how)
        process.wait()
    assert contents(KnowledgeBase.build(tmp_path / "dump", tmp_path / "my kb é")) == expected


def test_a_dead_worker_fails_loudly(content, tmp_path):
    process = start("build", "-", "--kb", tmp_path / "kb", "--workers", 2, stdin=-1)
    process.stdin.buffer.write(content[:-10])
    process.stdin.flush()
    next(child for child in psutil.Process(process.pid).children() if "LokyProcess" in " ".join(child.cmdline())).kill()
    assert "worker died" in process.communicate(content[-10:].decode(), timeout=60)[1]
    assert process.returncode == 1


def test_other_peoples_folders_and_second_writers_are_refused(tmp_path):
    dump = write_dump(tmp_path / "dump.json", [item(1, "Solo")])
    assert "holds other files" in refused("build", dump, "--kb", tmp_path)
    assert list(tmp_path.iterdir()) == [dump]
    with sole_writer(tmp_path / "kb", "kb"):
        assert "Another kbindex command" in refused("build", dump, "--kb", tmp_path / "kb")
