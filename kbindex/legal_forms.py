"""The words that end a firm's name, and that people leave out or change."""

LEGAL_FORMS = (
    *("inc", "corp", "corporation", "co", "company", "ltd", "limited", "plc", "llc", "llp"),
    *("ag", "sa", "nv", "bv", "srl", "sarl", "pty", "gmbh", "group", "holdings"),
)


def without_legal_form[Words: (list[str], tuple[str, ...])](words: Words) -> Words:
    end = len(words)
    while end > 1 and (words[end - 1] in LEGAL_FORMS or (end < len(words) and words[end - 1] == "and")):
        end -= 1
    return words[:end]
