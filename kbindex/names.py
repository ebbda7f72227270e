"""The forms under which names are compared."""

import re
from unicodedata import combining, normalize

_APOSTROPHES = "`´ʹʻʼʽ‘’‛′＇"
_HYPHENS = "‐‑‒–—―−﹘﹣－"
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"
_VARIANTS = str.maketrans(dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys(_HYPHENS, "-") | dict.fromkeys(_INVISIBLE))
# Letters whose mark Unicode does not split off.
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"})


def name_key(name: str) -> str:
    """The name regardless of letter case, Unicode form, spacing and the kind of apostrophe or hyphen."""
    if name.isascii():
        return " ".join(name.lower().replace("`", "'").split())
    folded = normalize("NFKC", normalize("NFKC", name.translate(_VARIANTS)).casefold())
    return " ".join(folded.translate(_VARIANTS).split())


def without_accents(key: str) -> str:
    if key.isascii():
        return key
    return normalize("NFC", "".join(c for c in normalize("NFD", key) if not combining(c))).translate(_STROKED)


def loose_words(name: str) -> list[str]:
    """A name's words without accents, apostrophes or punctuation."""
    return re.findall(r"[^\W_]+", without_accents(name_key(name)).replace("'", ""))
