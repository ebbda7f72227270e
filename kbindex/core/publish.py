"""Writing safely: one writer a folder, and files that appear whole or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import PathLike

_FILE_MANAGER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
_DRAFT = re.compile(r"\.(?:draft|anchors|priors)-(?:pid(\d{1,9})-)?")


@contextmanager
def sole_writer(folder: Path, kind: str) -> Iterator[None]:
    """Lock a folder of the given kind (such as "kb"), making it if need be. Other folders are left alone."""
    from filelock import FileLock, Timeout

    tag, lock_file = folder / f"kbindex-{kind}.tag", folder / "writer.lock"
    if folder.exists() and not tag.exists() and (folder.is_file() or set(os.listdir(folder)) - _FILE_MANAGER_LITTER):  # noqa: PTH208
        raise StorageError(f"{folder} holds other files and is not a kbindex {kind}. Choose a new or empty folder.")
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    tag.touch()
    lock = FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise StorageError(f"Another kbindex command is writing to {folder}. Wait for it to end.") from None
    try:
        remove_abandoned(path for pattern in (".*", "*/.*") for path in folder.glob(pattern))
        yield
    finally:
        unused = created and set(folder.iterdir()) <= {tag, lock_file}
        lock.release()
        if unused:
            shutil.rmtree(folder, ignore_errors=True)


def flush_to_disk(path: Path) -> None:
    for part in [path] if path.is_file() else [*path.rglob("*"), path]:
        if part.is_dir():
            sync_folder(part)
        elif part.stat().st_nlink == 1:  # a shared file is on disk already, and on Windows its readers bar writing
            with part.open("r+b") as opened:
                os.fsync(opened.fileno())


def sync_folder(folder: Path) -> None:
    """Make the folder's entries outlast a power cut. Windows and some network disks cannot be asked to."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        with suppress(OSError):
            os.fsync(descriptor)
        os.close(descriptor)


def draft_of(target: Path) -> Path:
    return target.with_name(f".draft-pid{os.getpid()}-{os.urandom(4).hex()}-{target.name}")


def remove_abandoned(paths: Iterable[Path]) -> None:
    """Remove those that are the drafts of a process that has ended."""
    for path in paths:
        if draft := _DRAFT.match(path.name):
            import psutil

            if not (draft[1] and psutil.pid_exists(int(draft[1]))):
                discard(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    folder = draft_of(parent / "scratch")
    folder.mkdir(0o700)
    try:
        yield folder
    finally:
        discard(folder)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path at which to make a file or a new folder. It takes `target`'s name when the block succeeds."""
    remove_abandoned(path for path in target.parent.glob(".draft-*") if path.name.endswith(f"-{target.name}"))
    draft = draft_of(target)
    try:
        yield draft
        flush_to_disk(draft)
        draft.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        # The user knows the target, not the draft.
        if error.errno and str(error.filename or draft).startswith(str(draft)):
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from None
        raise
    finally:
        discard(draft)


def write_atomically(target: Path, content: bytes) -> None:
    with staged(target) as draft:
        draft.write_bytes(content)


def share(source: Path, target: Path) -> None:
    """Give a file that never changes a second name."""
    try:
        target.hardlink_to(source)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)


def discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def new_output(path: PathLike, overwrite: bool = False) -> Path:
    """Check a path that the user named for output, before the work starts."""
    target = Path(path).absolute()
    if target.exists() and not (overwrite and target.is_file()):
        raise InputError(f"{path} already exists. Choose another name, or remove it first.")
    if not target.parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist. Make it first.")
    return target


def require_disk(folder: Path, needed: float) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise StorageError(
            f"{folder} needs about {max(1, needed / 1e6):,.0f} MB more, and its disk has {free // 10**6:,} MB free. "
            "Free some space or choose another disk, then run the same command again."
        )
