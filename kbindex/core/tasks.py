"""One way to run tasks in order: in threads, in processes or on a Dask cluster."""

import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from kbindex.core.errors import WorkerError, missing_extra


@cache
def core_count() -> int:
    from loky import cpu_count

    return int(cpu_count())


@dataclass
class Runner:
    executor: Executor
    in_flight: int
    failures: tuple[type[BaseException], ...] = (BrokenExecutor,)
    is_local: bool = True

    def map[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        share: Callable[[Task], float] = lambda _: 0.0,
    ) -> Iterator[tuple[Task, Result]]:
        """Each task with its result, in order. `share` is the part of the memory budget that a task holds."""
        pending: deque[tuple[Task, Future[Result]]] = deque()
        try:
            for task in tasks:
                pending.append((task, self.executor.submit(function, task)))
                while len(pending) >= self.in_flight or sum(share(waiting) for waiting, _ in pending) > 1:
                    yield pending[0][0], pending.popleft()[1].result()
            while pending:
                yield pending[0][0], pending.popleft()[1].result()
        except self.failures:
            raise WorkerError(
                "A worker died or the cluster went away, perhaps for lack of memory. The work so far is saved: "
                "run the same command to go on, with fewer --workers if it happens again."
            ) from None
        finally:
            for _, future in pending:
                future.cancel()


@contextmanager
def threads(workers: int, ahead: int = 1) -> Iterator[Runner]:
    with ThreadPoolExecutor(workers) as executor:
        yield Runner(executor, workers + ahead)


@contextmanager
def processes(workers: int, wait: bool = True, quiet: bool = False) -> Iterator[Runner]:
    """Unless told to `wait`, leaving the block kills the workers in the middle of their tasks.

    `quiet` workers print nothing when they crash.
    """
    # loky spawns without importing the caller's main module, so scripts need no guard and notebooks work.
    from loky import ProcessPoolExecutor

    # By default it restarts a worker that has grown by 300 MB, as one does when it loads a model.
    keep_workers = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
    executor = ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(os.getpid(), quiet), env=keep_workers)
    earlier = set(threading.enumerate())
    try:
        yield Runner(executor, 3 * workers)
        if wait:
            executor.shutdown()
    finally:
        executor.shutdown(kill_workers=True)
        # This thread frees the pool's semaphores. If the process ends first, they are reported as leaked.
        for thread in set(threading.enumerate()) - earlier:
            if thread.name == "QueueFeederThread":
                thread.join(1)


@contextmanager
def dask_cluster(address: str) -> Iterator[Runner]:
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError:
        raise missing_extra("dask", "--scheduler") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except OSError, ValueError:
        raise WorkerError(f"No Dask scheduler answers at {address}. Start one, or check the address.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=600)
        except TimeoutError:
            raise WorkerError(f"No worker joined {address} in ten minutes. Start some with `dask worker`.") from None
        slots = max(8, 3 * sum(client.nthreads().values()))
        yield Runner(client.get_executor(pure=False), slots, (KilledWorker, FutureCancelledError), is_local=False)


def _follow_parent(parent: int, quiet: bool) -> None:
    """Leave Ctrl-C to the parent, and exit when it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if quiet:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    gc.set_threshold(100_000)  # tasks make many short-lived containers and next to no cycles

    def watch() -> None:
        import psutil

        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    watcher = threading.Timer(1, watch)
    watcher.daemon = True
    watcher.start()
