"""Short forms: mentions that stand for a longer mention of the same document."""

from collections.abc import Sequence

import numpy as np

from entitylink.evidence.candidates import Candidates
from entitylink.evidence.features import COLUMN, WIDTH
from kbindex.names import acronym

_INHERITED = 5


def longer_forms(names: Sequence[str], found: Sequence[Candidates]) -> list[int | None]:
    """For each mention, the nearest mention that it may shorten: by words, by an initial, or as an acronym."""
    holders: dict[tuple[str, ...], list[int]] = {}
    for at, candidates in enumerate(found):
        words = candidates.words
        if 1 < len(words) <= 8:
            parts = {words[:size] for size in range(1, len(words))} | {words[size:] for size in range(1, len(words))}
            parts |= {(words[0][0], words[-1]), (".", acronym(words))}
            for part in parts - {words}:
                holders.setdefault(part, []).append(at)
    seen = dict.fromkeys(holders, 0)
    longer: list[int | None] = []
    for at, (name, candidates) in enumerate(zip(names, found, strict=True)):
        letters = (".", "".join(candidates.words))
        key = letters if name.isupper() and letters in holders and len(letters[1]) > 1 else candidates.words
        if own := holders.get(key):
            while seen[key] + 1 < len(own) and own[seen[key] + 1] < at:
                seen[key] += 1
        longer.append(own[seen[key]] if own else None)
    return longer


def as_short_form(own: Candidates, longer: Candidates) -> Candidates:
    """A short form's own candidates, and with them those of the mention that it shortens."""
    whole = [
        at for at, match in enumerate(longer.matches) if match in ("label", "alias", "loose", "spelling", "shortened")
    ]
    is_acronym = own.words[-1] not in longer.words
    profiles, matches, rows = list(own.profiles), list(own.matches), list(own.features.copy())
    slots = {profile.number: at for at, profile in enumerate(profiles)}
    inherited = set()
    for at in whole[:_INHERITED]:
        profile = longer.profiles[at]
        if profile.number not in slots:
            row = np.zeros(WIDTH, np.float32)
            for name in ("constant", "fame", "known", "person", "qualified"):
                row[COLUMN[name]] = longer.features[at, COLUMN[name]]
            row[COLUMN["inherited"]] = 1
            slots[profile.number] = len(profiles)
            profiles.append(profile)
            matches.append("short_form")
            rows.append(row)
        inherited.add(profile.number)
        rows[slots[profile.number]][COLUMN["short_form" if profile.is_person or is_acronym else "shortened_thing"]] = 1
    # After "Ann Woods", "Woods" is no other person, whether or not the KB has her.
    looks_personal = any(longer.profiles[at].is_person for at in whole[:1]) or (not whole and len(longer.words) <= 3)
    for profile, row in zip(profiles, rows, strict=True):
        if profile.number not in inherited and (looks_personal or is_acronym):
            row[COLUMN["namesake_of_short_form" if profile.is_person or is_acronym else "thing_after_person"]] = 1
    return Candidates(own.words, profiles, matches, np.array(rows, np.float32).reshape(-1, WIDTH))
