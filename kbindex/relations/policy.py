"""What linking takes a KB's facts to mean: who is a person, and which adjective names a country."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kbindex.storage.database import Connection

PERSON_CLASSES = ("Q5", "person", "Person", "human", "people", "PER", "PERSON")
ENTITIES_WITH_PARTS = 5_000_000  # the most prominent; the others are found by whole names only

# "French" opens the descriptions of people and things whose country (P17, P27, P495) is France.
_OPENING = r"^\p{Lu}\pL+(?: \p{Lu}\pL+)? \p{Ll}"  # a group that captures would make it three times slower
_DEMONYMS_SQL = f"""
    WITH opened AS (
        SELECT regexp_extract(description, '{_OPENING}')[:-3] AS word, claim_properties, claim_items
        FROM TABLES.entities WHERE regexp_matches(description, '{_OPENING}')
    ), counted AS (
        SELECT word, country, count(*) AS uses
        FROM (SELECT word, unnest(claim_properties) AS property, unnest(claim_items) AS country FROM opened)
        WHERE property IN (17, 27, 495) GROUP BY ALL
    )
    SELECT replace(lower(strip_accents(word)), ' ', ''), 'Q' || country
    FROM counted JOIN (SELECT word, sum(uses) AS total FROM counted GROUP BY word) USING (word)
    WHERE uses >= 3 AND uses >= 0.15 * total ORDER BY ALL
"""

# The words that, in the descriptions of entities with a class, nearly always mean a person.
_PERSON_WORDS_SQL = rf"""
    SELECT word FROM (
        SELECT unnest(regexp_extract_all(description, '\b\p{{Ll}}{{3,}}')) AS word, count(*) AS uses,
               count_if(list_has_any(classes, {list(PERSON_CLASSES)})) AS people
        FROM (SELECT description, classes FROM TABLES.entities WHERE len(classes) > 0 LIMIT 2000000)
        GROUP BY description
    ) GROUP BY word HAVING sum(uses) >= 3 AND sum(people) >= 0.8 * sum(uses) ORDER BY word
"""


def learnt(connection: "Connection", tables: str) -> tuple[list[str], list[tuple[str, str]]]:
    """A layer's words for people, and its adjectives with their countries' ids."""
    words, demonyms = (
        connection.execute(query.replace("TABLES", tables)).fetchall() for query in (_PERSON_WORDS_SQL, _DEMONYMS_SQL)
    )
    return [word for (word,) in words], demonyms
