"""WNED: one XML file of annotations beside a RawText folder, unpacked or in a tar archive."""

import html
import io
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from embedstore.corpora.base import Entry, Opened
from embedstore.corpora.xml import elements
from embedstore.documents import Document, Mention
from kbindex.core.errors import InputError

LARGEST_ARCHIVE = 500_000_000


def read_wned(opened: Opened) -> Iterator[Entry]:
    if opened.stream.peek(512)[257:262] != b"ustar":
        yield from _entries(
            opened.stream, opened.path, lambda name: (opened.path.parent / "RawText" / name).read_bytes()
        )
        return
    files, size = {}, 0
    try:
        with tarfile.open(fileobj=opened.stream, mode="r|") as archive:
            for member in archive:
                if (size := size + member.size) > LARGEST_ARCHIVE:
                    raise InputError(f"{opened.path} holds over {LARGEST_ARCHIVE // 10**6} MB. Unpack it first.")
                if member.isfile() and (content := archive.extractfile(member)):
                    files[PurePosixPath(member.name)] = content.read()
    except tarfile.TarError as error:
        raise InputError(f"{opened.path} is a damaged archive ({error}). Download it again.") from None
    indexes = sorted(path for path in files if path.suffix == ".xml" and path.parent.name != "RawText")
    if not indexes:
        raise InputError(f"{opened.path} is an archive but no WNED corpus. Unpack it and give the folder.")
    for index in indexes:
        texts = {path.name: content for path, content in files.items() if path.parent == index.parent / "RawText"}
        yield from _entries(io.BytesIO(files[index]), opened.path, texts.__getitem__)


def _entries(stream: IO[bytes], path: Path, raw_text: Callable[[str], bytes]) -> Iterator[Entry]:
    for element in elements(stream, path, "document"):
        name, place = element.get("docName", ""), f"line {element.sourceline}"
        try:
            text = raw_text(Path(name).name).decode("utf-8-sig")
            mentions = []
            for annotation in element.iter("annotation"):
                start, length = int(annotation.findtext("offset", "")), int(annotation.findtext("length", ""))
                escaped = html.escape(annotation.findtext("mention", ""), quote=False)
                if "&" in escaped and text.startswith(escaped, start):  # the texts keep &amp;, which lengths ignore
                    length = len(escaped)
                title = annotation.findtext("wikiName", "")
                mentions.append(Mention(start, start + length, None if title in ("", "NIL") else title))
        except KeyError, OSError:
            yield place, f"RawText/{name} is missing"
        except ValueError as error:
            yield place, f"{name}: {error}"
        else:
            yield place, Document(text, name, mentions)
