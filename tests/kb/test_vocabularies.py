import gzip
import json

import pytest

from helpers import refused, shared
from kbindex import KnowledgeBase

OBO = """format-version: 1.2
ontology: pets

[Term]
id: P:1
name: animal

[Term]
id: P:2
name: dog
alt_id: P:9
def: "A \\"good\\" animal." []
synonym: "hound" EXACT []
xref: W:144 "Dog"
is_a: P:1 ! animal

[Term]
id: P:3
name: pug
is_a: P:2

[Term]
id: P:4
name: obsolete cur
is_obsolete: true
replaced_by: P:2
"""
SKOS = """@prefix : <http://example.org/> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
:all a skos:ConceptScheme ; skos:prefLabel "Pets" .
:animal skos:prefLabel "animal"@en-GB ; skos:narrower :dog .
:dog skos:prefLabel "dog"@en, "Hund"@de, "chien"@fr ; skos:altLabel "hound"@en ; skos:definition "Bellt."@de, "Barks."@en ; skos:notation "144" .
:pug xl:prefLabel [ xl:literalForm "pug" ] ; skos:broader :dog .
"""


def built(tmp_path, name, content, **options):
    (tmp_path / name).write_text(content)
    return KnowledgeBase.build(tmp_path / name, tmp_path / "kb", **options)


def test_obo(tmp_path):
    kb = built(tmp_path, "pets.obo", OBO)
    dog = kb.entity(kb.lookup("hound").candidates[0].id)
    assert (dog.label, dog.description, dog.properties) == ("dog", 'A "good" animal.', {"xref": ["W:144"]})
    assert (kb.current_id("P:9"), kb.current_id("P:4"), kb.info()["entities"]) == ("P:2", "P:2", 3)
    assert kb.lookup("pug", classes="P:1").candidates


@pytest.mark.parametrize(("name", "syntax"), [("pets.ttl", "turtle"), ("pets.nt", "nt"), ("pets.rdf", "xml")])
def test_skos(tmp_path, name, syntax):
    from rdflib import Graph

    kb = built(tmp_path, name, Graph().parse(data=SKOS).serialize(format=syntax), lang=["en", "de"])
    assert [(c.label, c.description) for lang in ("en", "de") for c in kb.lookup_prefix("h", lang=lang).candidates] == [
        ("dog", "Barks."),
        ("Hund", "Bellt."),
    ]
    assert kb.info()["entities"] == 3 and not kb.lookup("chien").count
    assert kb.lookup("pug", classes="http://example.org/animal").candidates


def test_a_broken_vocabulary_is_named(tmp_path):
    (tmp_path / "pets.ttl").write_text(SKOS[:-30])
    assert "pets.ttl cannot be read as SKOS" in refused("build", tmp_path / "pets.ttl", "--kb", tmp_path / "kb")


def test_a_real_ontology_has_the_terms_of_its_table(tmp_path):
    kb = KnowledgeBase.build(shared("own/phenotypes/hp.obo.gz"), tmp_path / "kb")
    with gzip.open(shared("own/phenotypes/entities.jsonl.gz")) as lines:
        for row in map(json.loads, list(lines)[::50]):
            assert {row["label"], *row.get("aliases", [])} <= {name.name for name in kb.entity(row["id"]).names}


def test_other_columns_are_properties(tmp_path):
    kb = built(tmp_path, "firms.csv", "id,label,Head Office,staff\nf1,Acme,Leeds,\n")
    assert kb.entity("f1").properties == {"head_office": ["Leeds"]}
    (tmp_path / "more.jsonl").write_text(
        '{"id": "f2", "label": "Bolt", "staff": 12, "sites": ["York", "Hull"], "note": null}'
    )
    kb.update(tmp_path / "more.jsonl")
    assert kb.entity("f2").properties == {"staff": ["12"], "sites": ["York", "Hull"]}
