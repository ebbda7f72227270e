"""What linking takes a KB's facts to mean: who is famous, who is a person, and which adjective names a country."""

PERSON_CLASSES = ("Q5", "person", "Person", "human", "people", "PER", "PERSON")
ENTITIES_WITH_PARTS = 5_000_000  # the most prominent; the others are found by whole names only

# "Different from" joins namesakes, which is the opposite of evidence.
LINKS_SQL = "FROM statements WHERE property IS DISTINCT FROM 'P1889'"

FAME_SQL = "(popularity + inlinks + claims / 10)::FLOAT"

# "French" opens the descriptions of people and things whose country (P17, P27, P495) is France.
OPENING_WORDS_SQL = r"""
    SELECT word, 'Q' || unnest(countries) AS target FROM (
        SELECT regexp_extract(description, '^(\p{Lu}\pL+(?: \p{Lu}\pL+)?) \p{Ll}', 1) AS word,
               list_distinct(list_where(claim_items, [p IN (17, 27, 495) FOR p IN claim_properties])) AS countries
        FROM entities
    ) WHERE word != ''
"""
DEMONYMS_SQL = """
    SELECT replace(lower(strip_accents(word)), ' ', '') AS form, target
    FROM (SELECT word, target, count(*) AS uses FROM opening_words GROUP BY ALL)
    QUALIFY uses >= 3 AND uses >= 0.15 * sum(uses) OVER (PARTITION BY word)
"""

# The words that, in the descriptions of entities with a class, nearly always mean a person.
PERSON_WORDS_SQL = r"""
    SELECT word FROM (
        SELECT unnest(regexp_extract_all(description, '\b\p{Ll}{3,}')) AS word, is_person
        FROM described
    ) GROUP BY word HAVING count(*) >= 3 AND avg(is_person::INTEGER) >= 0.8 ORDER BY word
"""
DESCRIBED_SQL = f"""
    SELECT description, list_has_any(classes, {list(PERSON_CLASSES)}) AS is_person
    FROM entities WHERE len(classes) > 0 LIMIT 2000000
"""
