"""Linking a store's own documents into a file that is also the run's checkpoint."""

import os
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec

from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import PathLike
from kbindex.core.progress import progress

if TYPE_CHECKING:
    from entitylink.linker import Linker


def link_stored(linker: "Linker", output: PathLike, explain: bool) -> int:
    from filelock import FileLock, Timeout

    store = linker.store
    if store is None:
        raise InputError("Linking stored documents needs their store. Give it with --store.")
    manifest, written, path = store.manifest, 0, Path(output)
    opening = msgspec.json.encode({"store": manifest.id})[:-1]
    try:
        with FileLock(store.path / "linking.lock", timeout=0), path.open("a+b") as file:
            last = _last_serial(file, opening, path)
            with progress("Linking", manifest.documents, " documents") as bar:
                for block in store.blocks.each(vectors=True, documents=True):
                    new = [(stored, encoded) for stored, encoded in block.encoded() if stored.serial > last]
                    for (stored, _), linked in zip(
                        new, linker.annotate([encoded for _, encoded in new], explain), strict=True
                    ):
                        origin = {"store": manifest.id, "serial": stored.serial, "source": stored.source}
                        file.write(msgspec.json.encode(origin | msgspec.to_builtins(linked)) + b"\n")
                    file.flush()
                    written += len(new)
                    bar.update(len(block.documents))
    except Timeout:
        raise StorageError(f"Another command is linking {store.path}. Wait for it to end.") from None
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    return written


def _last_serial(file: IO[bytes], opening: bytes, path: Path) -> int:
    """The last document in the file. A line that a kill left unfinished is dropped."""
    end, size = file.seek(0, os.SEEK_END), 1 << 16
    file.seek(0)
    if not opening.startswith(file.read(len(opening))):
        raise InputError(f"{path} holds something other than this store's links. Choose a new file.")
    while True:
        start = file.seek(max(0, end - size))
        *lines, unfinished = file.read().split(b"\n")
        if len(lines) > 1 or not start:
            file.truncate(end - len(unfinished))
            return int(msgspec.json.decode(lines[-1])["serial"]) if lines else -1
        size *= 8
