"""A KB's folder: immutable generations, and a pointer to the current one.

A reader holds its generation's manifest open under a shared lock. An old generation goes when nobody holds it.
"""

import sys
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from kbindex.core.checksums import SUMS_FILE, Sum, read_sums, write_sums
from kbindex.core.errors import DamageError, StorageError, require_format
from kbindex.storage.manifest import FORMAT, MAIN, Manifest

MANIFEST_FILE, VANISHED_FILE = "manifest.json", "vanished.csv"
STORED_LAYER = Path("work", "layer.json")  # of an unfinished build
REBUILD = "Run `kbindex build` again"


class _Versioned(msgspec.Struct):
    format: int


class Generation:
    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root, self.manifest = root, manifest
        self.folder = root / "generations" / str(manifest.generation)
        self.adopted: dict[str, Sum] = {}

    @classmethod
    def current(cls, root: Path) -> Generation:
        while True:
            number = current_number(root)
            try:
                return cls.numbered(root, number)
            except StorageError:
                if current_number(root) == number:  # otherwise a writer has just replaced it
                    raise

    @classmethod
    def numbered(cls, root: Path, number: int) -> Generation:
        """Its files stay for as long as the object lives."""
        path = root / "generations" / str(number) / MANIFEST_FILE
        try:
            content = path.read_bytes()
            require_format(msgspec.json.decode(content, type=_Versioned).format, FORMAT, f"The KB at {root}")
            generation, lease = cls(root, msgspec.json.decode(content, type=Manifest)), path.open("rb")
            weakref.finalize(generation, _release, lease, root, number)
            if not (_lock(lease, exclusive=False) and path.exists() and generation.folder == path.parent):
                raise FileNotFoundError("it is not this generation's")
        except (FileNotFoundError, msgspec.MsgspecError, UnicodeError) as error:
            raise DamageError(f"{path} is missing or damaged ({error}). {REBUILD}.") from None
        return generation

    @property
    def was_updated(self) -> bool:
        return self.manifest.updated or (self.folder / VANISHED_FILE).exists()  # format 1 has only the file

    def database(self, layer: str) -> Path:
        return self.folder / f"{layer}.duckdb"

    def index(self, layer: str) -> Path:
        return self.folder / f"{layer}.index"

    def first_number(self, layer: str) -> int:
        return 0 if layer == MAIN else self.manifest.layers[MAIN]

    def files(self) -> list[str]:
        own = (path.name for path in self.folder.iterdir() if path.is_file())
        return sorted(name for name in own if name not in (MANIFEST_FILE, SUMS_FILE))

    def adopt(self, other: Generation, names: Iterable[str]) -> None:
        """Share unchanged files with another generation."""
        from kbindex.core.publish import share

        sums = read_sums(other.folder)
        for name in names:
            share(other.folder / name, self.folder / name)
            if name in sums:
                self.adopted[name] = sums[name]


def is_built(root: Path) -> bool:
    return (root / "CURRENT").exists()


def current_number(root: Path) -> int:
    try:
        return int((root / "CURRENT").read_bytes())
    except FileNotFoundError, NotADirectoryError:
        if (root / "work").exists():
            raise StorageError(f"The KB at {root} is not finished. Run the same `kbindex build` to go on.") from None
        raise StorageError(f"There is no KB at {root}. Make one with: kbindex build DUMP --kb {root}") from None
    except ValueError:
        raise DamageError(
            f"{root / 'CURRENT'} is damaged. Write the newest generation's number in it, or build again."
        ) from None


@contextmanager
def next_generation(root: Path, manifest: Manifest, copy_of: Generation | None = None) -> Iterator[Generation]:
    """A generation to fill, which becomes current when the block succeeds. The caller holds the writer's lock."""
    from kbindex.core.publish import discard, flush_to_disk, sync_folder, write_atomically

    manifest.generation = _last_number(root) + 1
    manifest.format, manifest.copy_of = FORMAT, copy_of.manifest.edition if copy_of else None
    if not copy_of:
        manifest.created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    new = Generation(root, manifest)
    discard(new.folder)
    new.folder.mkdir(parents=True)
    try:
        yield new
        (new.folder / MANIFEST_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
        # An index carries its own checksum, and the list of vanished ids is the user's.
        summed = [name for name in new.files() if not name.endswith(".index") and name != VANISHED_FILE]
        write_sums(new.folder, [MANIFEST_FILE, *summed], new.adopted)
        flush_to_disk(new.folder)
        sync_folder(new.folder.parent)
    except BaseException:
        discard(new.folder if is_built(root) else new.folder.parent)
        _remove_derived(root, list(root.glob("derived/*")))
        with suppress(OSError):
            (root / "derived").rmdir()
        raise
    write_atomically(root / "CURRENT", b"%d\n" % manifest.generation)
    remove_unused(root)


def remove_unused(root: Path) -> None:
    """Remove the earlier generations that nobody holds, and what was derived for them alone."""
    from kbindex.core.publish import discard

    derived, current = list(root.glob("derived/*")), current_number(root)
    for number in _numbers(root):
        folder = root / "generations" / str(number)
        if number < current and _retire(folder / MANIFEST_FILE):
            discard(folder)
    if max(_numbers(root), default=0) <= current:  # otherwise a writer is at work, and will do this
        _remove_derived(root, derived)


def _remove_derived(root: Path, derived: list[Path]) -> None:
    """Remove those whose layer's stamp is in no manifest."""
    from kbindex.core.publish import discard

    manifests = b""
    for path in (root / STORED_LAYER, *root.glob(f"generations/*/{MANIFEST_FILE}")):
        with suppress(FileNotFoundError):
            manifests += path.read_bytes()
    for path in derived:
        if not path.name.startswith(".") and path.name.partition("-")[0].encode() not in manifests:
            discard(path)


def _numbers(root: Path) -> list[int]:
    return [int(folder.name) for folder in root.glob("generations/*") if folder.name.isdecimal()]


def _last_number(root: Path) -> int:
    if not is_built(root):
        return 0
    with suppress(StorageError):
        if (number := current_number(root)) in _numbers(root):
            return number
    return max(_numbers(root), default=0)


def _retire(manifest: Path) -> bool:
    """Take a generation's manifest away, unless a reader holds it."""
    try:
        if sys.platform == "win32":  # which does not remove a file that is open
            manifest.unlink()
            return True
        with manifest.open("r+b") as file:
            if _lock(file, exclusive=True):
                manifest.unlink()
    except OSError:
        pass
    return not manifest.exists()


def _lock(file: IO[bytes], exclusive: bool) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)  # some network disks have no locks
    return True


def _release(lease: IO[bytes], root: Path, number: int) -> None:
    lease.close()
    with suppress(StorageError, OSError):
        if current_number(root) > number:
            remove_unused(root)
