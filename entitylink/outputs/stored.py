"""Linking a store's own documents into a file that is also the run's checkpoint."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
from numpy.typing import NDArray

from embedstore import Store
from embedstore.pipeline import Encoded
from kbindex.core.errors import InputError, StorageError
from kbindex.core.progress import notice, progress
from kbindex.core.publish import staged


class _Origin(msgspec.Struct):
    """What each line says of itself. `made_by` stands for the KB, model, threshold and overrides."""

    store: str
    serial: int
    made_by: str = ""
    source: str = ""


def link_stored(
    store: Store, annotate: Callable[[Sequence[Encoded]], Sequence[object]], made_by: str, path: Path
) -> int:
    from filelock import FileLock, Timeout

    manifest, written = store.manifest, 0
    try:
        with FileLock(store.path / "linking.lock", timeout=0):
            is_linked = _keep_current_lines(path, store, made_by)
            with path.open("ab") as file, progress("Linking", manifest.documents, " documents") as bar:
                for block in store.blocks.each(vectors=True, documents=True):
                    new = [
                        pair
                        for pair in block.encoded()
                        if pair[0].serial < len(is_linked) and not is_linked[pair[0].serial]
                    ]
                    for (stored, _), linked in zip(new, annotate([encoded for _, encoded in new]), strict=True):
                        origin = _Origin(manifest.id, stored.serial, made_by, stored.source)
                        file.write(
                            msgspec.json.encode(msgspec.to_builtins(origin) | msgspec.to_builtins(linked)) + b"\n"
                        )
                    file.flush()
                    written += len(new)
                    bar.update(len(block.documents))
    except Timeout:
        raise StorageError(f"Another command is linking {store.path}. Wait for it to end.") from None
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    return written


def _keep_current_lines(path: Path, store: Store, made_by: str) -> NDArray[np.bool_]:
    """Leave only the lines that linking would write again, and say of each serial number whether it has one."""
    manifest = store.manifest
    is_stored, is_linked = np.zeros((2, manifest.documents_made), bool)
    if not path.exists():
        return is_linked
    for block in store.blocks.each(vectors=False, documents=True):
        is_stored[[stored.serial for stored in block.documents if stored.serial < len(is_stored)]] = True
    kept, outdated = bytearray(), 0
    with path.open("rb") as file:
        for origin in _origins(file, manifest.id, path):
            is_wanted = origin is not None and 0 <= origin.serial < len(is_stored) and is_stored[origin.serial]
            if origin and is_wanted and origin.made_by == made_by and not is_linked[origin.serial]:
                is_linked[origin.serial] = True
                kept.append(True)
            else:
                outdated += bool(origin and is_wanted and origin.made_by != made_by)
                kept.append(False)
    if outdated:
        notice(f"{outdated:,} documents in {path} were linked with another KB, model or options, and are linked again.")
    if not all(kept):
        with staged(path) as draft, draft.open("wb") as copy, path.open("rb") as file:
            copy.writelines(line for line, is_kept in zip(file, kept, strict=True) if is_kept)
    return is_linked


def _origins(file: IO[bytes], store_id: str, path: Path) -> Iterator[_Origin | None]:
    """None for a last line that a kill left unfinished. A line that is not ours stops the run, and is kept."""
    decode, opening = msgspec.json.Decoder(_Origin).decode, msgspec.json.encode({"store": store_id})[:-1]
    for number, line in enumerate(file, 1):
        try:
            if not opening.startswith(line[: len(opening)]):
                raise ValueError
            yield decode(line) if line.endswith(b"\n") else None
        except (ValueError, msgspec.MsgspecError, RecursionError):
            raise InputError(f"{path}, line {number}: not one of this store's links. Choose a new file.") from None
