"""Deriving what linking needs from a layer: loose forms of names, each entity's links, and how often it is linked."""

from pathlib import Path

import numpy as np

from kbindex.storage import index
from kbindex.storage.database import (
    Connection,
    attach,
    code_sql,
    connect,
    create_views,
    key_hash_sql,
    quoted_list,
    showing_progress,
)
from kbindex.storage.index_writer import batches_of, column
from kbindex.storage.manifest import MAIN, Generation

WHOLE, LAST_WORDS, FIRST_WORDS, INNER_WORDS, ACRONYM, INITIAL, ADJECTIVE = range(7)
LONGEST_PART = 3
PERSON_CLASSES = ("Q5", "person", "Person", "human", "people", "PER", "PERSON")
FORM = np.dtype([("entity", "<u4"), ("match", "u1"), ("words", "u1"), ("is_label", "u1")])

_ENTITIES_WITH_PARTS = 5_000_000  # the most prominent; the others are found by whole names only
_DIFFERENT_FROM = "P1889"  # joins namesakes, which is the opposite of evidence
_COUNTRY_PROPERTIES = "('P17', 'P27', 'P495')"


def write_relations(generation: Generation, layer: str, folder: Path) -> None:
    first, end = generation.first_number(layer), generation.manifest.layers[layer]
    folder.mkdir()
    with connect(folder) as connection:
        create_views(connection, generation)
        tables = attach(connection, generation, layer)
        wanted = f"""
            SELECT unnest([id, same_as]) FROM {tables}.entities UNION SELECT target FROM links WHERE entity >= {first}
        """
        with showing_progress(connection, "Counting links"):
            connection.execute(f"""
                CREATE VIEW links AS FROM statements WHERE property IS DISTINCT FROM '{_DIFFERENT_FROM}';
                CREATE TABLE inlinks AS
                    SELECT target AS id, count(*)::UINTEGER AS inlinks FROM links
                    WHERE {"true" if layer == MAIN else f"target IN ({wanted})"} GROUP BY target;
                CREATE TABLE prominence AS
                    SELECT number AS entity, kind = 'entity' AS bears, priority,
                           coalesce(own.inlinks, twin.inlinks, 0) AS inlinks,
                           (popularity + coalesce(own.inlinks, twin.inlinks, 0)
                            + coalesce(len(claim_items), 0) / 10)::FLOAT AS fame
                    FROM {tables}.entities LEFT JOIN inlinks AS own USING (id)
                    LEFT JOIN inlinks AS twin ON twin.id = same_as
            """)
        inlinks = np.zeros(end - first, "<u4")
        for batch in batches_of(connection, "SELECT entity, inlinks::UINTEGER FROM prominence WHERE inlinks > 0"):
            inlinks[column(batch, 0) - first] = column(batch, 1)
        inlinks.tofile(folder / "inlinks")
        with showing_progress(connection, "Indexing links"):
            _write_links(connection, folder, first, end)
        with showing_progress(connection, "Indexing parts of names"):
            _write_forms(connection, folder, tables)
        (folder / "person_words").write_text("\n".join(_person_words(connection)), encoding="utf-8")


def _person_words(connection: Connection) -> list[str]:
    """The words that, in the descriptions of entities with a class, nearly always mean a person."""
    rows = connection.execute(rf"""
        SELECT word FROM (
            SELECT unnest(regexp_extract_all(description, '\b\p{{Ll}}{{3,}}')) AS word,
                   list_has_any(classes, {quoted_list(PERSON_CLASSES)}) AS is_person
            FROM (FROM entities WHERE len(classes) > 0 LIMIT 2000000)
        ) GROUP BY word HAVING count(*) >= 3 AND avg(is_person::INTEGER) >= 0.8 ORDER BY word
    """).fetchall()
    return [word for (word,) in rows]


def _write_links(connection: Connection, folder: Path, first: int, end: int) -> None:
    """A link is the index's hash of its target's id, so it holds in every layer."""
    sizes = np.zeros(end - first + 1, "<u8")
    query = f"""
        SELECT DISTINCT entity, {code_sql("target", index.ID_PREFIX)} AS code, inlinks
        FROM links JOIN inlinks ON inlinks.id = target WHERE entity >= {first} AND entity < {end} ORDER BY entity, code
    """
    with (folder / "links").open("wb") as file, (folder / "link_inlinks").open("wb") as inlinks:
        for batch in batches_of(connection, query):
            inlinks.write(column(batch, 2).data)
            entities, counts = np.unique(column(batch, 0), return_counts=True)
            sizes[entities - first + 1] += counts.astype("<u8")
            file.write(column(batch, 1).data)
    np.cumsum(sizes, out=sizes).tofile(folder / "link_starts")


def _write_forms(connection: Connection, folder: Path, tables: str) -> None:
    # The words are those of kbindex.names.loose_words. Joining them without spaces makes hashtags match too.
    query = rf"""
        WITH favoured AS (
            SELECT entity FROM prominence WHERE bears
            ORDER BY priority DESC, fame DESC, entity LIMIT {_ENTITIES_WITH_PARTS}
        ), worded AS NOT MATERIALIZED (
            SELECT entity, source = 'label' AS is_label, words, len(words) AS size
            FROM (
                SELECT entity, source, regexp_extract_all(
                    regexp_replace(coalesce(plain, key), ' \(.*\)$|['']', '', 'g'), '[\p{{L}}\p{{N}}]+'
                ) AS words FROM {tables}.names
            ) WHERE len(words) > 0
        ), long AS NOT MATERIALIZED (FROM worded WHERE size BETWEEN 2 AND 8 AND entity IN (FROM favoured)),
        adjectives AS (
            -- "French" opens the descriptions of people and things whose country is France.
            SELECT word, target, count(DISTINCT links.entity) AS uses FROM links JOIN (
                SELECT number AS entity,
                       regexp_extract(description, '^(\p{{Lu}}\pL+(?: \p{{Lu}}\pL+)?) \p{{Ll}}', 1) AS word
                FROM entities
            ) USING (entity) WHERE property IN {_COUNTRY_PROPERTIES} AND word != '' GROUP BY word, target
            QUALIFY uses >= 3 AND uses >= 0.4 * sum(uses) OVER (PARTITION BY word)
        ), forms AS (
            SELECT array_to_string(words, '') AS form, entity, {WHOLE} AS match, size, is_label FROM worded
            UNION ALL
            SELECT array_to_string(words[start : start + length - 1], ''), entity,
                   CASE WHEN start + length - 1 = size THEN {LAST_WORDS}
                        WHEN start = 1 THEN {FIRST_WORDS} ELSE {INNER_WORDS} END,
                   size, is_label
            FROM long JOIN (SELECT a.range AS start, b.range AS length
                            FROM range(1, 9) AS a, range(1, {LONGEST_PART + 1}) AS b)
                ON length < size AND start + length - 1 <= size
            UNION ALL
            SELECT array_to_string([word[1] FOR word IN words IF word NOT IN ('of', 'the', 'and', 'for', 'de')], ''),
                   entity, {ACRONYM}, size, is_label FROM long
            UNION ALL SELECT words[1][1] || words[-1], entity, {INITIAL}, size, is_label FROM long WHERE size <= 3
            UNION ALL
            SELECT replace(lower(strip_accents(word)), ' ', ''), number, {ADJECTIVE}, 1, true
            FROM adjectives JOIN {tables}.entities ON target = coalesce(same_as, id)
        )
        SELECT {key_hash_sql("form")} AS code, entity, match::UTINYINT AS match,
               least(size, 255)::UTINYINT AS words, is_label::UTINYINT AS is_label
        FROM forms JOIN prominence USING (entity) WHERE bears AND form != ''
        ORDER BY code, match NOT IN ({WHOLE}, {ADJECTIVE}), priority DESC, fame DESC,
                 entity, match, is_label DESC, words
    """
    with (folder / "form_codes").open("wb") as codes, (folder / "forms").open("wb") as forms:
        for batch in batches_of(connection, query):
            codes.write(column(batch, "code").data)
            rows = np.empty(len(batch), FORM)
            for name in FORM.names or ():
                rows[name] = column(batch, name)
            forms.write(rows.tobytes())
