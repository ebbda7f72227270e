"""What every writer shares: other people's files are left alone, and messages name the user's own path."""

import errno
import shutil

import pytest

from helpers import refused
from kbindex import KnowledgeBase
from kbindex.core.publish import staged


def test_the_demo_leaves_a_users_kb_alone(demo, tmp_path):
    shutil.copytree(demo / "kb", tmp_path / "kb")
    assert "holds other files" in refused("demo", tmp_path)
    assert KnowledgeBase.open(tmp_path / "kb").snapshot.generation.manifest.generation == 1


def test_a_failed_write_names_the_target_and_leaves_no_draft(tmp_path):
    with pytest.raises(OSError, match=r"out\.csv") as failure, staged(tmp_path / "out.csv") as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert failure.value.filename == str(tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
