"""Opening the user's files: compressed or not, a path or standard input."""

import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from kbindex.core.errors import InputError

type PathLike = str | os.PathLike[str]
type Stream = "io.BufferedReader[Any]"

STDIN = "-"
HEAD_BYTES = 1 << 20
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


def require_file(path: PathLike) -> None:
    if str(path) != STDIN and (Path(path).is_dir() or not Path(path).exists()):
        problem = "is a folder, not a file" if Path(path).is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")


def plain_name(path: PathLike) -> Path:
    """The file's name without its compression suffix."""
    name = Path(Path(path).name)
    return Path(name.stem) if name.suffix.lower() in COMPRESSION_SUFFIXES else name


def inflate_error() -> type[Exception]:
    from isal.igzip_lib import IsalError

    return cast(type[Exception], IsalError)  # its stub declares an instance


@contextmanager
def open_bytes(path: PathLike, raw: IO[bytes] | None = None) -> Iterator[Stream]:
    """The decompressed content of `path`. A caller that follows progress passes the open file as `raw`."""
    import lzma
    from compression import zstd

    from xopen import xopen

    require_file(path)
    with ExitStack() as stack:
        if raw is None:
            raw = sys.stdin.buffer if str(path) == STDIN else stack.enter_context(Path(path).open("rb"))
        try:
            stream = xopen(raw, "rb", threads=0)
            buffered = io.BufferedReader(stream if stream is raw else stack.enter_context(stream), HEAD_BYTES)  # type: ignore[type-var]
            stack.callback(lambda: buffered.closed or buffered.detach())  # standard input stays open
            yield buffered
        except (EOFError, zlib.error, inflate_error(), lzma.LZMAError, zstd.ZstdError, OSError) as error:
            # The decompressors' own OSErrors have no number; the system's do.
            if isinstance(error, OSError) and error.errno is not None:
                raise
            raise InputError(f"{path} is cut off or damaged ({error}). Copy or download it again.") from None


def head_of(stream: Stream) -> bytes:
    """The start of a stream that has not been read yet."""
    return stream.peek(HEAD_BYTES)[:HEAD_BYTES]


def folder_bytes(folder: Path) -> int:
    """A file with several names counts once."""
    files = ((file, file.stat()) for file in folder.rglob("*") if file.is_file())
    return sum({status.st_ino or file: status.st_size for file, status in files}.values())


def cache_folder() -> Path:
    """Where converted models go, and what is derived from a read-only KB or store."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("KBINDEX_CACHE") or user_cache_path("kbindex"))
