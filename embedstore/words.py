"""English words that say little, and a text's words without them."""

import re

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


def content_words(text: str, stop_words: frozenset[str] = FUNCTION_WORDS) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in stop_words]


def is_plainly_foreign(text: str) -> bool:
    """Whether running text has next to none of the words that English cannot do without."""
    sample = text[:4000]
    if sum(letter.isalpha() and letter > "\u024f" for letter in sample[:400]) > len(sample[:400]) / 2:
        return True
    words = [word for word in re.findall(r"[^\W\d_]+", sample) if word.islower()]
    return len(words) >= 20 and sum(word in FUNCTION_WORDS and len(word) > 1 for word in words) < len(words) / 12
