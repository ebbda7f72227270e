"""The forms under which names are compared."""

import re
from collections.abc import Callable, Iterable
from unicodedata import combining, normalize

_APOSTROPHES = "`´ʹʻʼʽ‘’‛′＇"
_HYPHENS = "‐‑‒–—―−﹘﹣－"
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"
# Letters whose mark Unicode does not split off.
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
_REPLACEMENTS = dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys(_HYPHENS, "-") | dict.fromkeys(_INVISIBLE, "")
_DOTTED_I = re.compile("i\u0307+")
_QUALIFIER = re.compile(r" \((.*)\)$")
_LOOSE_WORD = re.compile(r"[^\W_]+(?:[+#]+(?a:\B))?")  # DuckDB's \B knows ASCII alone
SMALL_WORDS = ("of", "the", "and", "for", "de")  # which an acronym leaves out


class _Translation(dict[int, str]):
    """A table for `str.translate` that fills itself. With a plain one, each unlisted letter costs an exception."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self.translate = translate

    def __missing__(self, code: int) -> str:
        translated = self.translate(chr(code))
        if code <= 0xFFFF:  # keeps the table to a few megabytes, whatever it is asked
            self[code] = translated
        return translated


_VARIANTS = _Translation(lambda letter: _REPLACEMENTS.get(letter, letter))
_UNMARKED = _Translation(lambda letter: "" if combining(letter) else _STROKED.get(letter, letter))


def name_key(name: str) -> str:
    """The name regardless of letter case, Unicode form, spacing and the kind of apostrophe or hyphen."""
    if name.isascii():
        return " ".join(name.lower().replace("`", "'").split())
    key = format_1_key(name)
    # Turkish pairs I with ı and İ with i, so all four are one letter.
    return normalize("NFC", _DOTTED_I.sub("i", key.replace("ı", "i"))) if "ı" in key or "i\u0307" in key else key


def format_1_key(name: str) -> str:
    """The key in KBs and stores of format 1, in which the Turkish letters stay apart."""
    folded = normalize("NFKC", normalize("NFKC", name.translate(_VARIANTS)).casefold())
    return " ".join(folded.translate(_VARIANTS).split())


def without_accents(key: str) -> str:
    if key.isascii():
        return key
    return normalize("NFC", normalize("NFD", key).translate(_UNMARKED))


def loose_words(name: str) -> list[str]:
    """A name's words without accents, apostrophes or punctuation. "C#" and "Google+" keep their signs."""
    return _LOOSE_WORD.findall(without_accents(name_key(name)).replace("'", ""))


def split_qualifier(name: str) -> tuple[str, str]:
    """A title such as "Mercury (planet)", as its name and what tells it apart."""
    found = _QUALIFIER.search(name)
    return (name[: found.start()], found[1]) if found else (name, "")


def acronym(words: Iterable[str]) -> str:
    return "".join(word[0] for word in words if word not in SMALL_WORDS)


# The same for millions of names at once. Loose words are taken from a key without accents.
LOOSE_WORDS_SQL = r"regexp_extract_all(replace({}, '''', ''), '[\pL\pN]+(?:[+#]+\B)?')"
WITHOUT_QUALIFIER_SQL = f"regexp_replace({{}}, '{_QUALIFIER.pattern}', '')"
_KEY = "coalesce(plain, key)"
# A row of `names` as a line of its loose words. Most need no regular expression.
KEY_WORDS_SQL = f"""concat(if(regexp_full_match({_KEY}, '[a-z0-9 ]*'), {_KEY},
    array_to_string({LOOSE_WORDS_SQL.format(WITHOUT_QUALIFIER_SQL.format(_KEY))}, ' ')), chr(10))"""
