"""Short forms: mentions that stand for a longer mention of the same document."""

from collections.abc import Sequence

from entitylink.candidates import Candidates

_SMALL_WORDS = ("of", "the", "and", "for", "de")


def longer_forms(names: Sequence[str], found: Sequence[Candidates]) -> list[int | None]:
    """For each mention, the nearest mention that it may shorten: by words, by an initial, or as an acronym."""
    holders: dict[tuple[str, ...], list[int]] = {}
    for at, candidates in enumerate(found):
        words = candidates.words
        if 1 < len(words) <= 8:
            parts = {words[:size] for size in range(1, len(words))} | {words[size:] for size in range(1, len(words))}
            parts |= {(words[0][0], words[-1]), (".", "".join(word[0] for word in words if word not in _SMALL_WORDS))}
            for part in parts - {words}:
                holders.setdefault(part, []).append(at)
    seen = dict.fromkeys(holders, 0)
    longer: list[int | None] = []
    for at, (name, candidates) in enumerate(zip(names, found, strict=True)):
        acronym = (".", "".join(candidates.words))
        key = acronym if name.isupper() and acronym in holders and len(acronym[1]) > 1 else candidates.words
        if own := holders.get(key):
            while seen[key] + 1 < len(own) and own[seen[key] + 1] < at:
                seen[key] += 1
        longer.append(own[seen[key]] if own else None)
    return longer
