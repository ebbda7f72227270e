"""Which words are ordinary: a short English list, and whatever the KB itself writes in lower case."""

from weakref import WeakKeyDictionary

from kbindex.snapshot import Snapshot

FUNCTION_WORDS = frozenset(
    """a about above according across after again against ago all almost along already also although always am
    among an and another any anyone anything are around as at back be because been before behind being below
    best better between both but by can cannot come could dear despite did do does done down dr during each
    earlier early either else even ever every everyone everything few finally first five for four from further
    get give go going good got had has have he hello help her here hers hi him his how however i if in indeed
    instead into is it its just last later least less let like look made make many may maybe me meanwhile
    might more moreover most mr mrs ms much must my near neither never next no nobody none nor not nothing now
    of off often oh ok on once one only or other others our out over perhaps please rather rt said say says
    second see several shall she should since so some someone something sometimes soon sorry still stop such
    take ten than thank thanks that the their them then there therefore these they third this those though
    three through thus to today together tomorrow tonight too two under unless until up upon us very want was
    we well were what whatever when where whether which while who whom whose why will with within without
    would yes yesterday yet you your""".split()  # noqa: SIM905
)
CALENDAR_WORDS = frozenset(
    """january february march april may june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday""".split()  # noqa: SIM905
)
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
