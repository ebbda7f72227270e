"""Which words are ordinary: those that the KB itself writes in lower case."""

from weakref import WeakKeyDictionary

from kbindex.snapshot import Snapshot

_SAMPLED_ENTITIES = 500_000
# Weak, so that remembering a KB's words does not keep its generation on disk.
_known: WeakKeyDictionary[Snapshot, frozenset[str]] = WeakKeyDictionary()


def ordinary_words(kb: Snapshot) -> frozenset[str]:
    """Words that labels and descriptions write in lower case at least one time in four."""
    if kb not in _known:
        rows = kb.select(f"""
            WITH sample AS (SELECT label, description FROM entities LIMIT {_SAMPLED_ENTITIES}),
            words AS (
                SELECT unnest(regexp_extract_all(description, '\\p{{L}}+')) AS word FROM sample
                UNION ALL SELECT label FROM sample WHERE regexp_full_match(label, '\\p{{L}}+')
            )
            SELECT lower(word) FROM words GROUP BY ALL
            HAVING 4 * count(*) FILTER (word = lower(word) AND word != upper(word)) >= count(*)
        """)
        _known[kb] = frozenset(word for (word,) in rows)
    return _known[kb]
