"""Linked documents as NIF."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from embedstore.corpora.nif import ITSRDF, NIF
from entitylink.results import Linked
from kbindex.core.errors import require_extra
from kbindex.identifiers import entity_uri

if TYPE_CHECKING:
    from rdflib import Graph


def add_nif(graph: "Graph", document: Linked, context: str) -> None:
    from rdflib import RDF, XSD, Literal, Namespace, URIRef

    nif, its = Namespace(NIF), Namespace(ITSRDF)
    graph.bind("nif", nif)
    graph.bind("itsrdf", its)

    def add_string(uri: str, kind: URIRef, start: int, end: int) -> URIRef:
        for name in (nif.RFC5147String, nif.String, kind):
            graph.add((URIRef(uri), RDF.type, name))
        graph.set((URIRef(uri), nif.beginIndex, Literal(start, datatype=XSD.nonNegativeInteger)))
        graph.set((URIRef(uri), nif.endIndex, Literal(end, datatype=XSD.nonNegativeInteger)))
        return URIRef(uri)

    whole = add_string(context, nif.Context, 0, len(document.text))
    graph.set((whole, nif.isString, Literal(document.text)))
    for m in document.mentions:
        phrase = add_string(f"{context.partition('#')[0]}#char={m.start},{m.end}", nif.Phrase, m.start, m.end)
        if phrase == whole:  # the mention is all of the text
            graph.remove((whole, RDF.type, nif.Phrase))
            phrase = add_string(f"{context};phrase", nif.Phrase, m.start, m.end)
        unknown = f"http://aksw.org/notInWiki/{quote(m.text.replace(' ', '_'), safe='')}"
        graph.add((phrase, nif.referenceContext, whole))
        graph.add((phrase, nif.anchorOf, Literal(m.text)))
        graph.add((phrase, its.taIdentRef, URIRef(entity_uri(m.entity) if m.entity else unknown)))
        graph.add((phrase, its.taConfidence, Literal(m.confidence)))


def as_nif(documents: Iterable[Linked]) -> Iterator[str]:
    """Turtle, a document at a time."""
    require_extra("nif", "NIF")
    from rdflib import Graph

    for number, document in enumerate(documents):
        name, graph = str(document.id or ""), Graph()
        uri = (
            quote(name, safe=":/#=,?&%")
            if name.startswith(("http://", "https://"))
            else f"urn:kbindex:document:{number}"
        )
        add_nif(graph, document, uri if "#" in uri else f"{uri}#char=0,{len(document.text)}")
        yield graph.serialize(format="turtle")
