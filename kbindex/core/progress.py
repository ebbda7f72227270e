"""Progress bars and notices, on standard error. KBINDEX_QUIET=1 hides the bars."""

import os
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm


def progress(description: str, total: float | None, unit: str, initial: float = 0) -> "tqdm[NoReturn]":
    from threading import RLock

    from tqdm import tqdm

    # The default lock is a multiprocessing semaphore, which starts a tracker process and leaks on a kill.
    tqdm.set_lock(RLock())
    interactive = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        initial=initial,
        unit=unit,
        unit_scale=True,
        smoothing=0.05,
        leave=False,
        delay=0.5 if interactive else 10,
        mininterval=0.2 if interactive else 10,
        disable=bool(os.environ.get("KBINDEX_QUIET")),
    )


def notice(message: str) -> None:
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr, nolock=True)


@lru_cache(maxsize=256)
def notice_once(message: str) -> None:
    """For what a reader finds, since a file may be read twice."""
    notice(message)
