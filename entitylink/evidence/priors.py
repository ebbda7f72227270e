"""p(e|m): how often each name links to each entity, from a MediaWiki dump or a table."""

import re
from collections.abc import Iterator, Sequence
from compression import zstd
from pathlib import Path

import msgspec
import numpy as np

from embedstore.corpora.base import Opened, ReadOptions
from embedstore.corpora.wiki import articles
from embedstore.vectors import Floats, Ints
from kbindex.core.artefacts import Arrays
from kbindex.core.errors import InputError
from kbindex.core.files import PathLike, open_bytes, plain_name
from kbindex.core.progress import progress
from kbindex.core.tables.reading import open_table
from kbindex.identifiers import as_title, plain_id
from kbindex.names import name_key
from kbindex.snapshot import Snapshot

_WIKILINK = re.compile(r"\[\[([^\[\]|#]+)(?:#[^\[\]|]*)?(?:\|([^\[\]]+))?\]\]")
_REDIRECT = re.compile(r"\s*#redirect\s*:?\s*\[\[([^\]|#]+)", re.IGNORECASE)
_PER_NAME = 30


class Priors:
    """Tables of names' sorted hashes, each with an entity's code and its share. The first that has a name counts."""

    def __init__(self, kb: Snapshot, *tables: Arrays) -> None:
        self._kb, self._tables = kb, [table for table in tables if len(table.get("prior_names", ()))]

    def of(self, names: Sequence[str]) -> tuple[Ints, Ints, Floats]:
        """For each link, its name's place, its entity and its share."""
        codes, rows = np.array([self._kb.key_code(name_key(name)) for name in names], np.uint64), []
        is_new = np.ones(len(names), bool)
        for table in self._tables:
            starts, ends = (table["prior_names"].searchsorted(codes, side) for side in ("left", "right"))
            for at in np.flatnonzero(is_new & (starts < ends)).tolist():
                links = zip(
                    *(table[f"prior_{part}"][starts[at] : ends[at]].tolist() for part in ("codes", "shares")),
                    strict=True,
                )
                rows += [(at, number, share) for code, share in links if (number := self._kb.target(code)) is not None]
            is_new &= starts == ends
        owners, entities, shares = np.array(rows).reshape(-1, 3).T
        return owners.astype(np.int64), entities.astype(np.int64), shares.astype(np.float32)


def page_title(target: str) -> str:
    title = " ".join(target.partition("#")[0].replace("_", " ").split())
    return title[:1].upper() + title[1:]


def redirect_of(target: str | None, wikitext: str) -> str:
    """Older dumps say so only in the page's text."""
    return page_title(target or (written[1] if (written := _REDIRECT.match(wikitext)) else ""))


def wiki_links(path: PathLike) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """Each page's title, the title that it redirects to if any, and the text and target of its links."""
    with open_bytes(path) as stream:
        for _, page, target, wikitext in articles(Opened(Path(path), stream, ReadOptions())):
            links = [(text or title, page_title(title)) for title, text in _WIKILINK.findall(wikitext)]
            yield page, redirect_of(target, wikitext), links


def _entries(path: PathLike) -> Iterator[tuple[str | None, str, float, str | None]]:
    """A name's key, its target and a count; or a redirect's title and, last, its target."""
    if plain_name(path).suffix != ".xml":
        with open_table(path, ["name|mention", "entity|id", "count|prior|probability"], "Add a header line.") as table:
            for row in table:
                entity = plain_id(row["entity"])
                yield name_key(row["name"]), as_title(entity) if "/" in entity else entity, row.amount("count"), None
        return
    for page, redirect, links in wiki_links(path):
        if redirect:
            yield None, page, 0, redirect
        else:
            yield from ((name_key(text), target, 1, None) for text, target in links)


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
