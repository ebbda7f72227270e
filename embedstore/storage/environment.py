"""An LMDB environment: one for each process, with a map that grows."""

import errno
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import lmdb

from kbindex.core import tasks
from kbindex.core.errors import DamageError, StorageError
from kbindex.core.publish import require_disk

DATA_FILE = "data.mdb"
_LOCK_FILE = "lock.mdb"
_LEAST_FREE_BYTES = 1 << 16
_FIRST_MAP_BYTES = 16 << 20
_DAMAGE = (lmdb.CorruptedError, lmdb.InvalidError, lmdb.PageNotFoundError, lmdb.IncompatibleError, lmdb.BadTxnError)
_open: WeakValueDictionary[tuple[Path, int], Environment] = WeakValueDictionary()
_opening = threading.Lock()


class Environment:
    """Transactions are short and take turns, because the map may only be resized while none is open."""

    def __init__(self, folder: Path, tables: dict[str, bool], is_probe: bool = False) -> None:
        self._folder, self._lock = folder, threading.RLock()
        self._writable = writable = os.access(folder, os.W_OK)
        if writable and not (folder / _LOCK_FILE).exists():  # it is mapped while sparse, which crashes on a full disk
            require_disk(folder, _LEAST_FREE_BYTES)
        try:
            self._env = lmdb.open(
                str(folder), map_size=_FIRST_MAP_BYTES, max_dbs=len(tables), readonly=not writable, lock=writable
            )
            # LMDB leaves freed pages at the end unwritten, so a short file may be sound. A cut one kills its reader.
            if not is_probe and self._is_short() and not passes_apart(_read_all, folder, tables):
                self._env.close()
                raise damaged(folder, "it is cut off")
            if writable:
                self._env.reader_check()  # a killed reader's slot would keep old pages from being reused
            self.tables: dict[str, Any] = {
                name: self._env.open_db(name.encode(), dupsort=many, create=writable) for name, many in tables.items()
            }
        except lmdb.Error as error:
            raise self._failure(error) from None

    @classmethod
    def of(cls, folder: Path, tables: dict[str, bool]) -> Environment:
        """LMDB allows a process to open a path only once. `tables` says of each whether a key has many values."""

        def identity() -> tuple[Path, int]:
            data = folder / DATA_FILE
            return folder.resolve(), data.stat().st_ino if data.exists() else 0

        with _opening:
            environment = _open.get(identity()) or cls(folder, tables)
            _open[identity()] = environment
            return environment

    def read[Result](self, action: Callable[[Any], Result]) -> Result:
        return self._run(action, write=False)

    def write[Result](self, action: Callable[[Any], Result]) -> Result:
        """Run `action` in one transaction. It is run again if the map had to grow."""
        return self._run(action, write=True)

    def pad(self) -> None:
        """Spare the next reader a check of every page. Only the sole writer may call this."""
        if self._is_short():
            os.truncate(self._folder / DATA_FILE, self._full_size())

    def _is_short(self) -> bool:
        return (self._folder / DATA_FILE).stat().st_size < self._full_size()

    def _full_size(self) -> int:
        return int((self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"])

    def _run[Result](self, action: Callable[[Any], Result], write: bool) -> Result:
        with self._lock:
            while True:
                try:
                    with self._env.begin(write=write) as transaction:
                        return action(transaction)
                except lmdb.MapResizedError:  # by another process
                    self._env.set_mapsize(0)
                except lmdb.MapFullError:
                    self._env.set_mapsize(2 * self._env.info()["map_size"])
                except lmdb.Error as error:
                    raise self._failure(error) from None

    def _failure(self, error: Exception) -> Exception:
        # LMDB reports a short write as an I/O error.
        if isinstance(error, lmdb.DiskError) or any(
            os.strerror(code) in str(error) for code in (errno.EIO, errno.EFBIG)
        ):
            return OSError(errno.ENOSPC, "No space left on device", str(self._folder))
        if isinstance(error, _DAMAGE):
            return damaged(self._folder, error)
        return StorageError(f"Cannot use the store at {self._folder} ({error}). Check its rights, or embed it anew.")


def damaged(folder: Path, reason: object) -> DamageError:
    return DamageError(f"{folder / DATA_FILE} is damaged: {reason}. Embed the corpus into a new store.")


def passes_apart(check: Callable[..., bool], *arguments: object) -> bool:
    """Whether a check passes, in a process of its own. LMDB trusts its pages, so damage can kill whoever reads them."""
    with tasks.processes(1, quiet=True) as runner:
        try:
            return runner.executor.submit(check, *arguments).result()
        except BrokenExecutor:
            return False


def _read_all(folder: Path, tables: dict[str, bool]) -> bool:
    environment = Environment(folder, tables, is_probe=True)
    for table in environment.tables.values():
        environment.read(lambda transaction, table=table: deque(transaction.cursor(table), maxlen=0))  # type: ignore[misc]
    if environment._writable:  # only a writer reads the list of free pages
        transaction = environment._env.begin(write=True)
        transaction.put(b"probe", b"", db=table)
        transaction.abort()
    return True
