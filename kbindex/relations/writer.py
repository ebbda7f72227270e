"""Deriving a layer's relations from its tables, in bounded memory.

DuckDB spills one join, grouping or sort well, and runs out of memory when several share a query. So each step has
one, and leaves its result in a table on disk.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kbindex.core.checksums import write_sums
from kbindex.core.publish import scratch_folder
from kbindex.names import ACRONYM_SQL, LOOSE_WORDS_SQL, WITHOUT_QUALIFIER_SQL
from kbindex.records import WIKIDATA
from kbindex.relations import policy
from kbindex.relations.forms import FAME_STEP, FORM_FIELDS, LONGEST_PART, MATCH_MASK, NEWCOMER, Match
from kbindex.storage import index
from kbindex.storage.database import (
    DEFAULT_MEMORY,
    Connection,
    attach,
    code_sql,
    connect,
    create_views,
    key_hash_sql,
    quoted,
    showing_progress,
)
from kbindex.storage.generations import Generation
from kbindex.storage.index_writer import batches_of, column
from kbindex.storage.manifest import MAIN

_LONGEST_SPLIT_NAME = 8  # words
_SLICE_ROWS = 1 << 22


def write_relations(generation: Generation, layer: str, folder: Path, memory: int = DEFAULT_MEMORY) -> None:
    folder.mkdir()
    with scratch_folder(folder) as scratch, connect(scratch, memory) as connection:
        create_views(connection, generation)
        connection.execute(f"""
            ATTACH {quoted(scratch / "steps.duckdb")} AS steps;
            SET search_path = 'memory,steps'; SET force_compression = 'uncompressed';
            CREATE VIEW links AS {policy.LINKS_SQL};
            CREATE VIEW own_entities AS FROM {attach(connection, generation, layer)}.entities;
            CREATE VIEW own_names AS FROM {attach(connection, generation, layer)}.names;
            CREATE VIEW own_shadowed AS FROM {attach(connection, generation, layer)}.shadowed
        """)
        writer = _Writer(connection, folder, generation.first_number(layer), generation.manifest.layers[layer])
        with showing_progress(connection, "Counting links"):
            writer.count_links(is_main=layer == MAIN)
            writer.write_fames(any(source.name == WIKIDATA for source in generation.manifest.sources))
        with showing_progress(connection, "Indexing links"):
            writer.write_links()
        with showing_progress(connection, "Indexing parts of names"):
            writer.write_forms()
        writer.write_person_words()
        writer.write_shadowed()
    write_sums(folder, sorted(path.name for path in folder.iterdir()))


class _Writer:
    def __init__(self, connection: Connection, folder: Path, first: int, end: int) -> None:
        self._connection, self._folder, self._first, self._end = connection, folder, first, end

    def count_links(self, is_main: bool) -> None:
        self._step(
            "own_links", f"SELECT entity, target FROM links WHERE entity >= {self._first} AND entity < {self._end}"
        )
        if is_main:
            self._step("inlinks", "SELECT target, count(*)::UINTEGER AS inlinks FROM links GROUP BY target")
        else:
            self._step(
                "wanted", "SELECT unnest([id, same_as]) AS target FROM own_entities UNION SELECT target FROM own_links"
            )
            self._step("reaching", "SELECT target FROM links SEMI JOIN wanted USING (target)")
            self._step("inlinks", "SELECT target, count(*)::UINTEGER AS inlinks FROM reaching GROUP BY target")
        self._step(
            "linked",
            f"""SELECT number AS entity, same_as, kind = 'entity' AS bears, priority::SMALLINT AS priority, popularity,
                      coalesce(len(claim_items), 0) AS claims, inlinks,
                      source != '{WIKIDATA}' AND popularity = 0 AS is_unrated
               FROM own_entities LEFT JOIN inlinks ON target = id""",
        )
        self._step(
            "prominence",
            f"""SELECT entity, bears, priority, inlinks, is_unrated, {policy.FAME_SQL} AS fame FROM (
                    SELECT linked.* REPLACE (coalesce(linked.inlinks, twin.inlinks, 0)::UINTEGER AS inlinks)
                    FROM linked LEFT JOIN inlinks AS twin ON target = same_as
                )""",
        )
        with (self._folder / "inlinks").open("wb") as file:
            for counts in self._by_entity("SELECT entity, inlinks FROM prominence WHERE inlinks > 0"):
                file.write(counts.astype("<u4").data)

    def write_fames(self, has_wikidata: bool) -> None:
        steps = f"least({NEWCOMER - 1}, round(ln(1 + greatest(fame, 0)) / {FAME_STEP}))::INTEGER"
        query = f"SELECT entity, if(is_unrated AND {has_wikidata}, {NEWCOMER}, {steps}) FROM prominence WHERE bears"
        counts = np.zeros(NEWCOMER + 1, "<i8")
        with (self._folder / "fames").open("wb") as file:
            for fames in self._by_entity(query):
                file.write(fames.astype("u1").data)
                counts += np.bincount(fames, minlength=len(counts))
        (self._folder / "fame_counts").write_bytes(counts.data)

    def write_shadowed(self) -> None:
        with (self._folder / "shadowed").open("wb") as file:
            for batch in batches_of(self._connection, "FROM own_shadowed ORDER BY number"):
                file.write(column(batch, "number").astype("<u4").data)

    def write_links(self) -> None:
        """A link is the index's hash of its target's id, so it holds in every layer."""
        self._step("targets", f"SELECT target, {code_sql('target', index.ID_PREFIX)} AS code, inlinks FROM inlinks")
        self._step("coded", "SELECT entity, code, inlinks FROM own_links JOIN targets USING (target)")
        self._step("distinct_links", "SELECT DISTINCT * FROM coded")
        self._step("degrees", "SELECT entity, count(*) FROM distinct_links GROUP BY entity")
        with (self._folder / "links").open("wb") as codes, (self._folder / "link_inlinks").open("wb") as inlinks:
            for batch in batches_of(self._connection, "FROM distinct_links ORDER BY entity, code"):
                codes.write(column(batch, "code").data)
                inlinks.write(column(batch, "inlinks").data)
        with (self._folder / "link_starts").open("wb") as file:
            file.write(bytes(8))
            written = 0
            for degrees in self._by_entity("FROM degrees"):
                file.write((written + np.cumsum(degrees)).astype("<u8").data)
                written += int(degrees.sum())

    def write_forms(self) -> None:
        """A form's words are joined without spaces, which makes hashtags match too."""
        self._step("bearers", "SELECT entity, priority, fame FROM prominence WHERE bears")
        self._step(
            "names_of_bearers",
            f"""SELECT entity, priority, fame, source = 'label' AS is_label,
                       {WITHOUT_QUALIFIER_SQL.format("coalesce(plain, key)")} AS name
                FROM own_names JOIN bearers USING (entity)""",
        )
        self._step("opening_words", policy.OPENING_WORDS_SQL)
        self._step("demonyms", policy.DEMONYMS_SQL)
        self._step(
            "countries",
            "SELECT form, number AS entity FROM own_entities JOIN demonyms ON target = coalesce(same_as, id)",
        )
        self._step(
            "forms",
            self._coded(
                f"SELECT *, {Match.ADJECTIVE} AS match, 1 AS size, true AS is_label "
                "FROM countries JOIN bearers USING (entity)"
            ),
        )
        worded = f"(SELECT *, {LOOSE_WORDS_SQL.format('name')} AS words, len(words) AS size FROM names_of_bearers)"
        long = f"(FROM {worded} WHERE size BETWEEN 2 AND {_LONGEST_SPLIT_NAME} AND {self._is_favoured()})"
        for forms in (
            f"SELECT *, array_to_string(words, '') AS form, {Match.WHOLE} AS match FROM {worded}",
            f"SELECT *, {ACRONYM_SQL.format('words')} AS form, {Match.ACRONYM} AS match FROM {long}",
            f"SELECT *, words[1][1] || words[-1] AS form, {Match.INITIAL} AS match FROM {long} WHERE size <= 3",
            f"""SELECT *, array_to_string(words[start : start + length - 1], '') AS form,
                       CASE WHEN start + length - 1 = size THEN {Match.LAST_WORDS}
                            WHEN start = 1 THEN {Match.FIRST_WORDS} ELSE {Match.INNER_WORDS} END AS match
                FROM (
                    SELECT *, unnest(range(1, size - length + 2)) AS start
                    FROM (SELECT *, unnest(range(1, least(size, {LONGEST_PART + 1}))) AS length FROM {long})
                )""",
        ):
            self._connection.execute(f"INSERT INTO steps.forms {self._coded(forms)}")
        query = """
            SELECT code, entity, words, is_label FROM forms
            ORDER BY code, priority DESC, fame DESC, entity, is_label DESC, words
        """
        last = np.zeros((2, 1), np.uint64)
        with (self._folder / "form_codes").open("wb") as codes, (self._folder / "forms").open("wb") as file:
            for batch in batches_of(self._connection, query):
                pairs = np.hstack([last, np.array([column(batch, "code"), column(batch, "entity")], np.uint64)])
                is_new, last = np.diff(pairs).any(0), pairs[:, -1:]  # an entity's aliases often share a part
                rows = np.empty(len(batch), FORM_FIELDS)
                for name, _ in FORM_FIELDS:
                    rows[name] = column(batch, name)
                codes.write(column(batch, "code")[is_new].data)
                file.write(rows[is_new].tobytes())

    def write_person_words(self) -> None:
        self._step("described", policy.DESCRIBED_SQL)
        words = [word for (word,) in self._connection.execute(policy.PERSON_WORDS_SQL).fetchall()]
        (self._folder / "person_words").write_text("\n".join(words), encoding="utf-8")

    def _step(self, table: str, query: str) -> None:
        self._connection.execute(f"CREATE TABLE steps.{table} AS {query}")

    @staticmethod
    def _coded(forms: str) -> str:
        return f"""
            SELECT ({key_hash_sql("form")} & ~{MATCH_MASK}::UBIGINT) | match::UBIGINT AS code, entity, priority, fame,
                   least(size, 255)::UTINYINT AS words, is_label::UTINYINT AS is_label
            FROM ({forms}) WHERE form != ''
        """

    def _is_favoured(self) -> str:
        """A condition that holds for the most prominent entities: those that sort before the first one left out."""
        if self._end - self._first <= policy.ENTITIES_WITH_PARTS:
            return "true"
        self._step("ranked", "FROM bearers ORDER BY priority DESC, fame DESC, entity")
        self._step(
            "left_out", f"FROM ranked WHERE rowid = (SELECT min(rowid) FROM ranked) + {policy.ENTITIES_WITH_PARTS}"
        )
        rank = "(-priority, -fame, entity)"
        return f"coalesce({rank} < (SELECT {rank} FROM left_out), true)"

    def _by_entity(self, query: str) -> Iterator[NDArray[np.int64]]:
        """The values of a query of entities and values, for every number in the layer, a slice at a time."""
        for start in range(self._first, self._end, _SLICE_ROWS):
            values = np.zeros(min(_SLICE_ROWS, self._end - start), np.int64)
            inside = f"FROM ({query}) WHERE entity >= {start} AND entity < {start + len(values)}"
            for batch in batches_of(self._connection, inside):
                values[column(batch, 0) - start] = column(batch, 1)
            yield values
