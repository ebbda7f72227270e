"""The formats by name, and how a file shows which one it has."""

import re
from collections.abc import Collection

from embedstore.corpora import nif, plain, records, tokens, tweets, wiki, wned
from embedstore.corpora.base import Opened, Reader, ReadOptions
from kbindex.core.errors import InputError
from kbindex.core.files import head_of, plain_name
from kbindex.core.tables.grids import DELIMITERS, is_workbook
from kbindex.core.tables.table import column_key

READERS: dict[str, Reader] = {
    "text": plain.read_text,
    "jsonl": records.read_json_lines,
    "csv": records.read_table,
    "parquet": records.read_parquet,
    "aida": tokens.read_aida,
    "conll": tokens.read_conll,
    "nif": nif.read_nif,
    "wned": wned.read_wned,
    "neel": tweets.read_neel,
    "candidates": tweets.read_candidate_rows,
    "wikiextractor": wiki.read_wikiextractor,
    "mediawiki": wiki.read_mediawiki,
}
_SIGNATURES = {
    "parquet": rb"PAR1.{0,64}\x00",
    "wned": rb".{257}ustar|<.{0,4000}?entityAnnotation",
    "aida": rb"-DOCSTART- \(",
    "conll": rb"-DOCSTART-|(?:\S+(?:[ \t]\S+){0,3}[ \t](?:O|[BIES]-\w+)[\r\n]+){3}",
    "nif": rb"(?:#[^\n]*\n\s*)*(?:@prefix|@base|PREFIX) ",
    "neel": rb"\|\d+\|,\|",
    "candidates": rb"[^\n]*\tCANDIDATES\t",
    "wikiextractor": rb"<doc id=",
    "mediawiki": rb"(?:<[?!].{0,4000}?)?<mediawiki",
    "jsonl": rb'\{\s*"[^"\n]*"\s*:',
}
_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "csv", ".ttl": "nif"}
_SUFFIXES |= {".nif": "nif", ".parquet": "parquet", ".conll": "conll", ".iob": "conll"}
# The formats that make use of each option.
_USED_BY = {
    "--split": ("text",),
    "--text-field": ("jsonl", "csv", "parquet"),
    "--id-field": ("jsonl", "csv", "parquet"),
    "--sheet": ("csv",),
    "--header-row": ("csv",),
    "--encoding": tuple(READERS.keys() - {"parquet", "wned", "mediawiki"}),
}
_SIGNATURE_BYTES = 1 << 16


def detect_format(opened: Opened) -> str:
    path, head = opened.path, head_of(opened.stream)
    if is_workbook(head):
        return "csv"
    start, suffix = head[:_SIGNATURE_BYTES], plain_name(path).suffix.lower()
    if not any(re.match(_SIGNATURES[name], start, re.DOTALL) for name in ("parquet", "wned")):
        start = start.decode(opened.encoding(), "replace").lstrip().encode()
    if _SUFFIXES.get(suffix) == "jsonl" and not start.startswith(b"["):
        return "jsonl"
    if found := next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None):
        return found
    if re.match(rb'\[\s*[{"]', start) and suffix != ".txt":
        raise InputError(f"{path} is one JSON array. Save it as JSON Lines, an object a line: jq -c '.[]'")
    if suffix == ".xml" or start.startswith(b"<?xml"):
        raise InputError(f"{path} is XML, but neither MediaWiki's nor WNED's. Convert it to JSON Lines.")
    return _SUFFIXES.get(suffix) or ("csv" if _has_header(start, opened.options) else "text")


def _has_header(start: bytes, options: ReadOptions) -> bool:
    """Whether a file whose name says nothing, such as a pipe, names the column of text among others at its start."""
    lines = [line for line in start.decode(errors="replace").splitlines()[:10] if line.strip()][:5]
    rows = ([column_key(cell.strip(' "')) for cell in line.split(d)] for line in lines for d in DELIMITERS)
    is_named = any(len(cells) > 1 and column_key(options.text_field) in cells and _is_header(cells) for cells in rows)
    return is_named or options.layout.header_row is not None


def _is_header(cells: list[str]) -> bool:
    return all(cell.count("_") < 3 and not cell.endswith((".", "?", "!")) for cell in cells)


def require_used(options: ReadOptions, formats: Collection[str], corpus: object) -> None:
    """Refuse an option that none of a corpus's formats has a use for."""
    given = {
        "--split": options.split,
        "--text-field": None if options.text_field == ReadOptions.text_field else options.text_field,
        "--id-field": options.id_field,
        "--sheet": options.layout.sheet,
        "--header-row": options.layout.header_row,
        "--encoding": options.layout.encoding,
    }
    for option, value in given.items():
        if value is not None and formats and not any(name in _USED_BY[option] for name in formats):
            raise InputError(
                f"{corpus} is read as {' and '.join(sorted(formats))}, where {option} has no use. Leave it out, or "
                "name the right format with --format."
            )
