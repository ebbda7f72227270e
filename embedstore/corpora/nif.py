"""NIF in Turtle, as GERBIL's corpora and requests have it."""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import UNSET

from embedstore.corpora.base import Entry, Opened
from embedstore.documents import Document, Mention
from kbindex.core.errors import InputError, require_extra

if TYPE_CHECKING:
    from rdflib import Graph
    from rdflib.term import Node

NIF = "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#"
ITSRDF = "http://www.w3.org/2005/11/its/rdf#"
LARGEST_FILE = 100_000_000  # a graph is held whole


def parse_turtle(content: bytes, name: object, encoding: str = "utf-8-sig") -> "Graph":
    require_extra("nif", "NIF")
    from rdflib import Graph

    logging.getLogger("rdflib").setLevel(logging.CRITICAL)
    try:
        return Graph().parse(data=content.decode(encoding), format="turtle")
    except Exception as error:  # the parser raises whatever its internals meet
        raise InputError(f"{name} is not valid Turtle: {' '.join(str(error).split())[:200]}. Correct it.") from None


def nif_entries(graph: "Graph") -> Iterator[Entry]:
    from rdflib import URIRef

    def value(subject: "Node", name: str) -> str | None:
        return min(map(str, graph.objects(subject, URIRef(name))), default=None)

    def mention(phrase: "Node") -> Mention:
        entity = value(phrase, ITSRDF + "taIdentRef")
        start, end = (int(value(phrase, NIF + name) or "") for name in ("beginIndex", "endIndex"))
        return Mention(start, end, UNSET if entity is None else None if "notInWiki" in entity else entity)

    for context, text in sorted(graph.subject_objects(URIRef(NIF + "isString")), key=lambda pair: str(pair[0])):
        phrases = [
            phrase
            for phrase in graph.subjects(URIRef(NIF + "referenceContext"), context)
            if phrase != context and (phrase, None, URIRef(NIF + "Sentence")) not in graph
        ]
        try:
            mentions = sorted(map(mention, phrases), key=lambda found: (found.start, found.end))
            yield f"<{context}>", Document(str(text), str(context), mentions or None)
        except ValueError:
            yield f"<{context}>", "a phrase lacks its beginIndex or endIndex"


def read_nif(opened: Opened) -> Iterator[Entry]:
    encoding, content = opened.encoding(), opened.stream.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise InputError(f"{opened.path} is over {LARGEST_FILE // 10**6} MB of NIF. Split it into several files.")
    return nif_entries(parse_turtle(content, opened.path, encoding))
