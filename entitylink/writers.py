"""Linked documents as NIF, as the input's CSV with ids added, and as a sheet for review."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING
from urllib.parse import quote

from embedstore.corpora.base import Opened, ReadOptions
from embedstore.corpora.formats import require_used
from embedstore.corpora.nif import ITSRDF, NIF
from embedstore.corpora.records import row_document, table_of
from embedstore.documents import Document
from embedstore.sentences import sentence_around, surface_form
from entitylink.linker import Linked, Linker
from entitylink.results import LinkedMention
from kbindex.core.errors import InputError
from kbindex.core.files import open_bytes
from kbindex.core.tables.writing import write_csv
from kbindex.names import is_item_id, name_key

if TYPE_CHECKING:
    from rdflib import Graph

WIKIDATA_URI = "http://www.wikidata.org/entity/"
DOUBTFUL_BELOW = 0.7
_ADDED_COLUMNS = {"kb_mentions": "text", "kb_ids": "entity", "kb_descriptions": "description", "kb_guesses": "guess"}


def entity_uri(identifier: str) -> str:
    return WIKIDATA_URI + identifier if is_item_id(identifier) else f"urn:kbindex:entity:{quote(identifier, safe='')}"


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


def write_linked_table(linker: Linker, path: Path, options: ReadOptions, output: IO[bytes]) -> None:
    """A table as it was saved, with each row's mentions, ids, descriptions and guesses in four more columns."""
    if options.format not in (None, "csv"):
        raise InputError(f"--csv adds columns to a table, so it has no use with --format {options.format}.")
    require_used(options, ["csv"], path)
    with open_bytes(path) as stream:
        table, waiting = table_of(Opened(path, stream, options)), deque[list[str]]()

        def documents() -> Iterator[Document]:
            for row in table:
                document = row_document(row, options)
                if isinstance(document, str) or document.problem():  # the output must match the rows one for one
                    raise InputError(
                        f"{row.place}: {document if isinstance(document, str) else document.problem()}. Correct it."
                    )
                waiting.append(row.cells)
                yield document

        def rows() -> Iterator[list[str]]:
            yield [*table.header, *_ADDED_COLUMNS]
            for linked in linker.link_corpus(documents()):
                columns = ([getattr(m, name) or "" for m in linked.mentions] for name in _ADDED_COLUMNS.values())
                yield [*waiting.popleft(), *(" | ".join(values) for values in columns)]

        write_csv(rows(), output, table.grid.style, passed_through=len(table.header))


@dataclass
class _Doubt:
    mention: LinkedMention
    sentence: str
    count: int = 0
    confidence: float = 0


class Review:
    """Doubtful links grouped by name. Once its `rule` column is filled in, the sheet is a file of overrides."""

    def __init__(self) -> None:
        self._doubts: dict[tuple[str, str], _Doubt] = {}

    def watch(self, documents: Iterable[Linked]) -> Iterator[Linked]:
        for document in documents:
            for mention in document.mentions:
                if mention.candidates and mention.confidence < DOUBTFUL_BELOW:
                    key = name_key(surface_form(mention.text)), mention.candidates[0].id
                    if key not in self._doubts:
                        self._doubts[key] = _Doubt(
                            mention, sentence_around(document.text, (mention.start, mention.end))
                        )
                    self._doubts[key].count += 1
                    self._doubts[key].confidence += mention.candidates[0].confidence
            yield document

    def rows(self) -> Iterator[tuple[object, ...]]:
        totals: dict[str, int] = {}
        for (name, _), doubt in self._doubts.items():
            totals[name] = totals.get(name, 0) + doubt.count
        yield "name", "entity", "rule", "label", "description", "mentions", "confidence", "rivals", "example"
        for _, doubt in sorted(
            self._doubts.items(), key=lambda item: (-totals[item[0][0]], item[0][0], -item[1].count)
        ):
            best, *rivals = doubt.mention.candidates
            others, mean = (
                " | ".join(f"{rival.id} {rival.label}" for rival in rivals),
                round(doubt.confidence / doubt.count, 2),
            )
            yield (
                surface_form(doubt.mention.text),
                best.id,
                "",
                best.label,
                best.description,
                doubt.count,
                mean,
                others,
                doubt.sentence,
            )
