"""Wikidata's language codes, and the Wikipedia that each one is written in."""

from kbindex.core.errors import InputError

# The Wikipedias whose names are older than their languages' codes.
_WIKI_OF = {
    "nb": "no",
    "gsw": "als",
    "be-tarask": "be-x-old",
    "bho": "bh",
    "cbk": "cbk-zam",
    "egl": "eml",
    "lzh": "zh-classical",
    "nan": "zh-min-nan",
    "nrf": "nrm",
    "rup": "roa-rup",
    "sgs": "bat-smg",
    "vro": "fiu-vro",
    "yue": "zh-yue",
}
_OWN_CODES = {*_WIKI_OF.values(), "simple", "map-bms", "nds-nl", "roa-tara", "en", "mul"}


def wiki_of(language: str) -> str:
    """The sitelinks' key for a language's Wikipedia. A variant such as pt-br shares its language's."""
    base = language.partition("-")[0]
    wiki = language if language in _OWN_CODES else _WIKI_OF.get(language) or _WIKI_OF.get(base, base)
    return wiki.replace("-", "_") + "wiki"


def require_language(code: str) -> None:
    """Wikidata's list grows, but its codes start with the shortest ISO 639 code of a language."""
    if code in _OWN_CODES:
        return
    import langcodes

    base = code.partition("-")[0]
    is_valid = len(base) <= 3 and langcodes.tag_is_valid(base)
    shortest = langcodes.standardize_tag(base) if is_valid else base
    if not is_valid or len(shortest) < len(base):
        example = shortest if is_valid else "en"
        raise InputError(f"{code!r} is not a Wikidata language code. Write it like --lang {example}.")
