"""The index of loose forms and links, against brute force."""

import random
from collections import Counter

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import item, write_dump
from kbindex import KnowledgeBase, names
from kbindex.relations import hashing, policy, writer
from kbindex.relations.forms import Match
from kbindex.storage.database import key_hash_sql
from kbindex.storage.index import key_hash

WORDS = ["north", "Bay", "of", "Ågren", "o'neil", "7", "(band)", "x-y"]


@pytest.fixture
def items():
    rng = random.Random(0)
    labels = (" ".join(rng.choices(WORDS, k=rng.randrange(1, 6))) for _ in range(60))
    return [item(n, label, sitelinks=n, P17=rng.sample(range(1, 61), n % 4)) for n, label in enumerate(labels, 1)]


def test_links_and_parts_of_names_agree_with_brute_force(items, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_FORMS_IN_PART", 40)
    kb = KnowledgeBase.build(write_dump(tmp_path / "dump.json", items), tmp_path / "kb").snapshot
    targets = {each["id"]: [s["mainsnak"]["datavalue"]["value"]["id"] for s in each["claims"]["P17"]] for each in items}
    inlinks = Counter(target for own in targets.values() for target in own)
    for each in items:
        number = kb.number_of(each["id"])
        assert kb.inlinks(number) == inlinks[each["id"]]
        assert sorted(kb.card(kb.target(code)).id for code in kb.links(number)[0].tolist()) == sorted(
            targets[each["id"]]
        )
        words = names.loose_words(names.split_qualifier(each["labels"]["en"]["value"])[0])
        assert (number, Match.WHOLE) in [form[:2] for form in kb.forms(words, 1000)]
        for size in range(1, min(4, len(words))):
            assert (number, Match.LAST_WORDS) in [form[:2] for form in kb.forms(words[-size:], 1000)]
            assert (number, Match.FIRST_WORDS) in [form[:2] for form in kb.forms(words[:size], 1000)]


def test_only_the_most_prominent_are_found_by_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "ENTITIES_WITH_PARTS", 3)
    items = [item(n, f"Ann{n} Lee", sitelinks=n // 2) for n in range(1, 8)]
    kb = KnowledgeBase.build(write_dump(tmp_path / "dump.json", items), tmp_path / "kb").snapshot
    assert [kb.card(form.entity).id for form in kb.forms(["lee"], 10)] == ["Q6", "Q7", "Q4"]
    assert len(kb.forms(["ann1", "lee"], 10)) == 1


@given(
    st.lists(st.sampled_from([*WORDS, " ", " ", "(", ")", " (", "_", "’", "ß", "東", "½", "²", "İ", "ा", "the"])).map(
        "".join
    )
)
def test_the_sql_and_python_forms_of_a_name_agree(name):
    def in_sql(expression, value):
        return duckdb.execute(f"SELECT {expression.format('$1')}", [value]).fetchone()[0]

    key, words = names.without_accents(names.name_key(name)), names.loose_words(name)
    assert in_sql(names.LOOSE_WORDS_SQL, key) == words
    assert in_sql(names.WITHOUT_QUALIFIER_SQL, key) == names.split_qualifier(key)[0]
    assert in_sql(key_hash_sql("{}"), key) == key_hash(key)


@given(st.lists(st.lists(st.sampled_from(["of", "the", "a", "bay", "東京", "c#", "x" * 1100]), max_size=9), min_size=1))
def test_forms_hashed_in_bulk_are_those_of_each_name(named):
    expected = Counter()
    for at, words in enumerate(named):
        forms = [("".join(words), Match.WHOLE)]
        if 2 <= (size := len(words)) <= 8:
            forms += [(names.acronym(words), Match.ACRONYM)] + [(words[0][0] + words[-1], Match.INITIAL)] * (size <= 3)
            for length in range(1, min(4, size)):
                kinds = [Match.FIRST_WORDS, *[Match.INNER_WORDS] * (size - length - 1), Match.LAST_WORDS]
                forms += [("".join(words[start : start + length]), kind) for start, kind in enumerate(kinds)]
        expected.update((at, hashing.form_hash(form), kind) for form, kind in forms if form)
    found = hashing.Words("".join(" ".join(words) + "\n" for words in named)).forms(np.ones(len(named), bool))
    assert (
        Counter(row for columns in found for row in zip(*(each.tolist() for each in columns), strict=True)) == expected
    )
