"""Published vocabularies as a user's own entities: OBO, and SKOS in Turtle, N-Triples or RDF/XML."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from kbindex.core.errors import InputError, require_extra
from kbindex.core.files import head_of, open_bytes, plain_name
from kbindex.core.text import encoding_of, text_lines
from kbindex.records import ANY_LANGUAGE, Fact, Record, Translation, keyed_names
from kbindex.storage.manifest import Source

_RDF_FORMATS = {".ttl": "turtle", ".nt": "turtle", ".rdf": "xml", ".skos": "xml"}
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_LARGEST = 500_000_000  # characters; both parsers hold it all in memory


def is_vocabulary(path: str) -> bool:
    return plain_name(path).suffix.lower() in (".obo", *_RDF_FORMATS)


def read_vocabulary(source: Source, languages: Sequence[str]) -> Iterator[tuple[str, Record]]:
    """A term is of the class of each broader one, so a class filter takes in all that is below it."""
    path, lines, size = source.location, [], 0
    require_extra("vocabularies", f"The vocabulary {path}")
    if source.layout.sheet is not None or source.layout.header_row is not None:
        raise InputError(f"{path} is a vocabulary, which has no sheets or header. Leave those options out.")
    with open_bytes(path) as stream:
        for line in text_lines(stream, path, encoding_of(head_of(stream), path, source.layout.encoding)):
            lines.append(line.rstrip("\r\n") + "\n")
            if (size := size + len(line)) > _LARGEST:
                raise InputError(f"{path} has over {_LARGEST // 10**6} MB. Give its entities as JSON Lines.")
    syntax = _RDF_FORMATS.get(plain_name(path).suffix.lower())
    try:
        records = list(_concepts("".join(lines), syntax, languages) if syntax else _terms("".join(lines)))
    except Exception as error:  # the parsers raise whatever they meet
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path} cannot be read as {'SKOS' if syntax else 'OBO'} ({reason}). Correct it.") from None
    if syntax and not records:
        raise InputError(f"{path} has no SKOS concept with a label in {', '.join(languages)}. Check it, and --lang.")
    for record in records:
        record.source, record.classes, record.links = source.name, record.parents, record.parents
        yield f"{path}, {record.id}", record


def _terms(content: str) -> Iterator[Record]:
    import obonet

    def texts(values: list[str]) -> list[str]:
        return [re.sub(r"\\(.)", r"\1", found[1]) for found in map(_QUOTED.match, values) if found]

    terms = dict(obonet.read_obo(io.StringIO(content), ignore_obsolete=False).nodes(data=True))
    current = {name: term for name, term in terms.items() if "name" in term and term.get("is_obsolete") != "true"}
    merged = {name: term["replaced_by"][0] for name, term in terms.items() if term.get("replaced_by")}
    for identifier, term in current.items():
        merged |= dict.fromkeys(term.get("alt_id", []), identifier)
        names = dict.fromkeys(((name, ANY_LANGUAGE) for name in texts(term.get("synonym", []))), "alias")
        yield Record(
            identifier,
            label=term["name"],
            description=next(iter(texts([term.get("def", "")])), None),
            names=keyed_names(names | {(term["name"], ANY_LANGUAGE): "label"}),
            parents=term.get("is_a", []),
            facts=[Fact("xref", other.split()[0]) for other in term.get("xref", [])],
        )
    yield from (Record(old, "redirect", same_as=new) for old, new in merged.items() if old not in current)


def _concepts(content: str, syntax: str, languages: Sequence[str]) -> Iterator[Record]:
    from rdflib import RDF, SKOS, Graph, Namespace, URIRef

    graph = Graph().parse(data=content, format=syntax, publicID="urn:kbindex:vocabulary/")
    xl, order = Namespace("http://www.w3.org/2008/05/skos-xl#"), [*languages, ANY_LANGUAGE]

    def texts(concept: Any, path: Any) -> list[tuple[str, str]]:
        """Each with its language, in the order of the KB's languages."""
        found = (
            (str(text), (getattr(text, "language", "") or ANY_LANGUAGE).lower())
            for text in graph.objects(concept, path)
        )
        kept = ((text, tag if tag in order else tag.partition("-")[0]) for text, tag in found)
        return sorted((pair for pair in kept if pair[1] in order), key=lambda pair: (order.index(pair[1]), pair[0]))

    def labelled(kind: str) -> Any:
        return SKOS[kind] | xl[kind] / xl.literalForm

    concepts = {*graph.subjects(SKOS.prefLabel), *graph.subjects(xl.prefLabel)}
    for concept in sorted(concepts - set(graph.subjects(RDF.type, SKOS.ConceptScheme)), key=str):
        if not (isinstance(concept, URIRef) and (labels := texts(concept, labelled("prefLabel")))):
            continue
        aliases = texts(concept, labelled("altLabel") | labelled("hiddenLabel"))
        described = texts(concept, SKOS.definition) or texts(concept, SKOS.scopeNote)
        in_language = {tag: text for text, tag in reversed(described)}
        yield Record(
            str(concept),
            label=labels[0][0],
            description=described[0][0] if described else None,
            names=keyed_names(dict.fromkeys(aliases, "alias") | dict.fromkeys(labels, "label")),
            parents=sorted({*map(str, graph.objects(concept, SKOS.broader | ~SKOS.narrower))}),
            facts=[Fact("notation", code) for code in sorted(map(str, graph.objects(concept, SKOS.notation)))],
            translations=[Translation(tag, text, in_language.get(tag)) for text, tag in labels[1:]],
        )
