"""p(e|m): how often each name links to each entity, from a MediaWiki dump or a table."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from embedstore.corpora.base import Opened, ReadOptions
from embedstore.corpora.wiki import articles
from kbindex.core.artefacts import Arrays
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, open_bytes, plain_name
from kbindex.core.progress import progress
from kbindex.core.tables.reading import open_table
from kbindex.core.zstd import zstd
from kbindex.identifiers import as_title, plain_id
from kbindex.names import name_key
from kbindex.snapshot import Snapshot

_WIKILINK = re.compile(r"\[\[([^\[\]|#]+)(?:#[^\[\]|]*)?(?:\|([^\[\]]+))?\]\]")
_PER_NAME = 30


class Priors:
    """Sorted hashes of names, each with an entity's code and its probability."""

    def __init__(self, arrays: Arrays, kb: Snapshot) -> None:
        self._names, self._codes, self._shares = (arrays[f"prior_{part}"] for part in ("names", "codes", "shares"))
        self._kb = kb

    def of(self, name: str) -> dict[int, float]:
        code = np.uint64(self._kb.key_code(name_key(name)))
        rows = slice(self._names.searchsorted(code), self._names.searchsorted(code, "right"))
        targets = map(self._kb.target, self._codes[rows].tolist())
        return {n: share for n, share in zip(targets, self._shares[rows].tolist(), strict=True) if n is not None}


def _entries(path: PathLike) -> Iterator[tuple[str | None, str, float, str | None]]:
    """A name's key, its target and a count; or a redirect's title and, last, its target."""

    def title(text: str) -> str:
        text = " ".join(text.replace("_", " ").split())
        return text[:1].upper() + text[1:]

    if plain_name(path).suffix != ".xml":
        with open_table(path, ["name|mention", "entity|id", "count|prior|probability"], "Add a header line.") as table:
            for row in table:
                entity = plain_id(row["entity"])
                yield name_key(row["name"]), as_title(entity) if "/" in entity else entity, row.amount("count"), None
        return
    with open_bytes(path) as stream:
        for _, page, redirect, wikitext in articles(Opened(Path(path), stream, ReadOptions())):
            if redirect is not None:
                yield None, page, 0, title(redirect)
            else:
                yield from (
                    (name_key(text or target), title(target), 1, None) for target, text in _WIKILINK.findall(wikitext)
                )


def count_priors(kb: Snapshot, path: PathLike, scratch: Path) -> Arrays:
    spool = scratch / "links.jsonl.zst"
    with zstd.open(spool, "wb") as file, progress("Counting links", None, " links") as bar:
        for entry in _entries(path):
            file.write(
                msgspec.json.encode(dict(zip(("name", "target", "count", "redirect"), entry, strict=True))) + b"\n"
            )
            bar.update()
    columns = {"name": "VARCHAR", "target": "VARCHAR", "count": "DOUBLE", "redirect": "VARCHAR"}
    with kb.workspace(scratch) as connection:
        query = f"""
            WITH raw AS NOT MATERIALIZED (
                FROM read_json(?, columns = {columns}, format = 'newline_delimited')
            ),
            counted AS (
                SELECT links.name, coalesce(redirects.redirect, links.target) AS target, sum(links.count) AS count
                FROM raw AS links LEFT JOIN (FROM raw WHERE redirect IS NOT NULL) AS redirects USING (target)
                WHERE links.count > 0 GROUP BY ALL
            ), known AS (
                SELECT DISTINCT id, unnest([id, wikipedia, replace(wikipedia, ' ', '_')]) AS target
                FROM entities WHERE kind = 'entity'
            )
            SELECT key_code(name) AS prior_names, share::FLOAT AS prior_shares,
                   id_code(id) AS prior_codes
            FROM (SELECT *, count / sum(count) OVER (PARTITION BY name) AS share FROM counted) JOIN known USING (target)
            QUALIFY row_number() OVER (PARTITION BY name ORDER BY share DESC, id) <= {_PER_NAME} ORDER BY ALL
        """
        found = connection.execute(query, [str(spool)]).fetchnumpy()
    if not len(found["prior_names"]):
        raise InputError(
            f"No link in {path} leads to an entity of {kb.path}. Targets must be its ids or Wikipedia titles."
        )
    return {name: np.asarray(column) for name, column in found.items()}
