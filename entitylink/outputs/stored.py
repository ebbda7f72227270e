"""Linking a store's own documents into a file that is also the run's checkpoint."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
from numpy.typing import NDArray

from embedstore import Store
from embedstore.pipeline import Encoded
from kbindex.core import tasks
from kbindex.core.errors import InputError, StorageError
from kbindex.core.progress import notice, progress
from kbindex.core.publish import staged

_WORTH_WORKERS = 20_000  # mentions; each worker takes a second to start and to learn the common names


class _Origin(msgspec.Struct):
    """What each line says of itself. `made_by` stands for the KB, model, threshold and overrides."""

    store: str
    serial: int
    made_by: str = ""
    source: str = ""


type Annotate = Callable[[Sequence[Encoded]], Sequence[object]]


class _Task(msgspec.Struct):
    origins: list[_Origin]
    documents: list[Encoded]


def link_stored(store: Store, annotate: Annotate, in_worker: Annotate | None, made_by: str, path: Path) -> int:
    """`in_worker` does in another process what `annotate` does here."""
    from filelock import FileLock, Timeout

    manifest, written = store.manifest, 0
    try:
        with FileLock(store.path / "linking.lock", timeout=0):
            is_linked = _keep_current_lines(path, store, made_by)
            waiting, cores = manifest.documents - int(is_linked.sum()), tasks.core_count()
            workers = min(cores, 1 + manifest.mentions * waiting // max(1, manifest.documents) // _WORTH_WORKERS)
            with path.open("ab") as file, progress("Linking", waiting, " documents") as bar, ExitStack() as stack:
                pending = _tasks(store, is_linked, made_by)
                if in_worker and workers > 1:
                    done = stack.enter_context(tasks.processes(workers)).map(partial(_lines, in_worker), pending)
                else:
                    done = ((task, _lines(annotate, task)) for task in pending)
                for task, lines in done:
                    file.write(lines)
                    file.flush()
                    written += len(task.documents)
                    bar.update(len(task.documents))
    except Timeout:
        raise StorageError(f"Another command is linking {store.path}. Wait for it to end.") from None
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    return written


def _tasks(store: Store, is_linked: NDArray[np.bool_], made_by: str) -> Iterator[_Task]:
    store_id = store.manifest.id
    numbers = store.blocks.numbers_from(len(is_linked) if is_linked.all() else int(is_linked.argmin()))
    for block in store.blocks.each(numbers, vectors=True, documents=True):
        if new := [
            pair for pair in block.encoded() if pair[0].serial < len(is_linked) and not is_linked[pair[0].serial]
        ]:
            origins = [_Origin(store_id, stored.serial, made_by, stored.source) for stored, _ in new]
            yield _Task(origins, [encoded for _, encoded in new])


def _lines(annotate: Annotate, task: _Task) -> bytes:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # its idle threads would spin on the other workers' cores
        pairs = zip(task.origins, annotate(task.documents), strict=True)
    return msgspec.json.Encoder().encode_lines(
        [msgspec.to_builtins(origin) | msgspec.to_builtins(linked) for origin, linked in pairs]
    )


def _keep_current_lines(path: Path, store: Store, made_by: str) -> NDArray[np.bool_]:
    """Leave only the lines that linking would write again, and say of each serial number whether it has one."""
    manifest = store.manifest
    is_stored, is_linked = np.ones(manifest.documents_made, bool), np.zeros(manifest.documents_made, bool)
    if not path.exists():
        return is_linked
    gone = store.blocks.removed_since(0)
    is_stored[gone[gone < len(is_stored)]] = False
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
        except ValueError, msgspec.MsgspecError, RecursionError:
            raise InputError(f"{path}, line {number}: not one of this store's links. Choose a new file.") from None
