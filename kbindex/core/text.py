"""From a file's bytes to its lines, for every reader of text."""

import codecs
import io
import re
from collections.abc import Iterator

from kbindex.core.errors import InputError
from kbindex.core.files import HEAD_BYTES, PathLike, Stream, head_of, open_bytes
from kbindex.core.progress import notice_once

MAX_LINE_CHARS = 8_000_000
WESTERN = "Windows-1252"
# Code pages cannot be told apart in a short list of names, so the others have to be asked for.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", WESTERN)
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80")  # another script, or damaged UTF-8
_KINDS_OF_FILE = {
    "pdf": "a PDF",
    "wordprocessingml": "a Word document",
    "opendocument.text": "an OpenDocument text",
    "spreadsheet": "a workbook",
    "presentation": "a presentation",
    "image/": "an image",
    "zip": "a zip archive",
}
OLD_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"


def encoding_of(head: bytes, path: PathLike, chosen: str | None = None) -> str:
    """The encoding of a file that starts with `head`. One that is no text is refused as what it is."""
    if _is_utf8_text(head) and not chosen:  # loading the detector takes longer than most commands
        return "utf-8-sig" if head.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet

    found = chardet.detect(head, max_bytes=len(head) or 1, include_encodings=_ENCODINGS)
    if found["encoding"] is None and not (chosen and found["mime_type"] == "application/octet-stream"):
        raise InputError(f"{path} is {_kind(head, found['mime_type'])}, not text. Save its content as text or CSV.")
    if chosen:
        return "utf-8-sig" if head.startswith(codecs.BOM_UTF8) else _known(chosen)
    if found["encoding"] == WESTERN and not _NOT_WESTERN.search(head):
        notice_once(f"{path} is not UTF-8, so it is read as {WESTERN}.")
        return WESTERN
    return "utf-8" if found["encoding"] in ("ascii", WESTERN) else str(found["encoding"]).lower()


def _is_utf8_text(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head, final=len(head) < HEAD_BYTES)
    except UnicodeError:
        return False
    return b"\0" not in head and not head.startswith((b"%PDF", b"PK\x03\x04"))


def _kind(head: bytes, mime_type: str | None) -> str:
    if head.startswith(OLD_OFFICE_MAGIC):
        return "an old Word or Excel file"
    return next((kind for mark, kind in _KINDS_OF_FILE.items() if mark in (mime_type or "")), "a binary file")


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)  # which codecs such as hex cannot do
    except LookupError, ValueError:
        raise InputError(f"There is no encoding {encoding!r}. Name one like utf-8, cp1250 or shift_jis.") from None
    return codecs.lookup(encoding).name


def text_lines(stream: Stream, path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """The lines of a stream with their endings as saved, so that offsets into the text hold."""
    encoding, number = encoding or encoding_of(head_of(stream), path), 0
    text = io.TextIOWrapper(stream, encoding=encoding, errors="surrogateescape", newline="")
    try:
        for line in iter(lambda: text.readline(MAX_LINE_CHARS + 1), ""):
            if len(line) > MAX_LINE_CHARS:
                raise InputError(
                    f"{path}, line {number + 1}: longer than {MAX_LINE_CHARS:,} characters. Split the line."
                )
            if "\0" in line:
                raise InputError(f"{path}, line {number + 1}: holds a NUL character, which is no text. Remove it.")
            if not is_unicode(line):
                raise UnicodeError
            number += 1
            yield line
    except UnicodeError:
        raise InputError(
            f"{path}, line {number + 1}: not {encoding.upper().removesuffix('-SIG')} text. Save the file as UTF-8, "
            "or name its encoding with --encoding where the command has that option."
        ) from None
    finally:
        if not stream.closed:
            text.detach()


def read_lines(path: PathLike) -> Iterator[str]:
    with open_bytes(path) as stream:
        yield from text_lines(stream, path)


def is_unicode(text: str) -> bool:
    """False for text with lone surrogates, which stand for undecodable bytes."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False
