"""The formats by name, and how a file shows which one it has."""

import re
from pathlib import Path

from embedstore.corpora import nif, plain, records, tokens, tweets, wiki, wned
from embedstore.corpora.base import Reader
from kbindex.core.errors import InputError
from kbindex.core.files import plain_name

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


def detect_format(path: Path, head: bytes) -> str:
    start, suffix = head.removeprefix(b"\xef\xbb\xbf").lstrip(), plain_name(path).suffix.lower()
    if _SUFFIXES.get(suffix) == "jsonl" and not start.startswith(b"["):
        return "jsonl"
    if found := next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None):
        return found
    if re.match(rb'\[\s*[{"]', start) and suffix != ".txt":
        raise InputError(f"{path} is one JSON array. Save it as JSON Lines, an object a line: jq -c '.[]'")
    if suffix == ".xml" or start.startswith(b"<?xml"):
        raise InputError(f"{path} is XML, but neither MediaWiki's nor WNED's. Convert it to JSON Lines.")
    return _SUFFIXES.get(suffix, "text")
