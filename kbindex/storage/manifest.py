"""A KB's folder: immutable generations, each with a manifest, and a pointer to the current one."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from kbindex.core.errors import StorageError, require_format
from kbindex.options import BuildOptions
from kbindex.records import PRESENT_KINDS

FORMAT = 1
MAIN, CHANGES = "main", "changes"


class Source(Struct):
    name: str
    kind: Literal["dump", "table", "changes"]
    location: str
    version: str | None = None
    priority: int = 0
    records: int = 0
    skipped_lines: int = 0
    passed_over: dict[str, int] = {}
    partial: bool = False
    date: str | None = None


class Manifest(Struct):
    id: str
    options: BuildOptions
    format: int = FORMAT
    generation: int = 0
    created: str = ""
    sources: list[Source] = []
    popularity: Source | None = None
    layers: dict[str, int] = {}  # each layer's name, and the first entity number after it
    stamps: dict[str, str] = {}  # tell each layer from every other, for what is derived from it later
    kinds: dict[str, int] = {}
    names: int = 0

    @property
    def entities(self) -> int:
        return sum(self.kinds.get(kind, 0) for kind in PRESENT_KINDS)


class _Versioned(Struct):
    format: int


class Generation:
    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root, self.manifest = root, manifest
        self.folder = root / "generations" / str(manifest.generation)

    @classmethod
    def current(cls, root: Path) -> "Generation":
        number = current_number(root)
        try:
            content = (root / "generations" / str(number) / "manifest.json").read_bytes()
            require_format(msgspec.json.decode(content, type=_Versioned).format, FORMAT, f"The KB at {root}")
            return cls(root, msgspec.json.decode(content, type=Manifest))
        except (FileNotFoundError, msgspec.MsgspecError) as error:
            if current_number(root) != number:  # a writer has just replaced it
                return cls.current(root)
            raise StorageError(
                f"The KB at {root} has a damaged manifest ({error}). Build it in a new folder."
            ) from None

    def database(self, layer: str) -> Path:
        return self.folder / f"{layer}.duckdb"

    def index(self, layer: str) -> Path:
        return self.folder / f"{layer}.index"

    def first_number(self, layer: str) -> int:
        return 0 if layer == MAIN else self.manifest.layers[MAIN]

    def files(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir() if path.is_file() and path.name != "manifest.json")

    def adopt(self, other: "Generation", names: Iterable[str]) -> None:
        """Share unchanged files with another generation."""
        import shutil

        for name in names:
            try:
                os.link(other.folder / name, self.folder / name)
            except OSError:  # a file system without hard links
                shutil.copyfile(other.folder / name, self.folder / name)


def is_built(root: Path) -> bool:
    return (root / "CURRENT").exists()


def current_number(root: Path) -> int:
    try:
        return int((root / "CURRENT").read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        if (root / "work").exists():
            raise StorageError(f"The KB at {root} is not finished. Run the same `kbindex build` to go on.") from None
        raise StorageError(f"There is no KB at {root}. Make one with: kbindex build DUMP --kb {root}") from None
    except ValueError:
        raise StorageError(f"{root / 'CURRENT'} is damaged. It should hold a generation's number.") from None


@contextmanager
def next_generation(root: Path, manifest: Manifest) -> Iterator[Generation]:
    """A generation to fill, which becomes current when the block succeeds. The caller holds the writer's lock."""
    from kbindex.core.publish import discard, flush_to_disk, write_atomically

    manifest.generation = current_number(root) + 1 if is_built(root) else 1
    manifest.format, manifest.created = FORMAT, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    new = Generation(root, manifest)
    discard(new.folder)
    new.folder.mkdir(parents=True)
    try:
        yield new
        (new.folder / "manifest.json").write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
        flush_to_disk(new.folder)
    except BaseException:
        discard(new.folder if is_built(root) else new.folder.parent)
        raise
    write_atomically(root / "CURRENT", b"%d\n" % manifest.generation)
    for old in new.folder.parent.iterdir():
        if old != new.folder:
            discard(old)
    for derived in root.glob("derived/*"):
        if not any(stamp in derived.name for stamp in manifest.stamps.values()):
            discard(derived)
