"""`nlp.add_pipe("kbindex")`: sets `kb_id_` on the entities that earlier components found."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec
from spacy.language import Language
from spacy.tokens import Span
from spacy.util import filter_spans

from kbindex.core.errors import InputError

if TYPE_CHECKING:
    from entitylink.linker import Linker

NIL = "NIL"


class SpacyLinker:
    """In a pipeline that sets no entities, it finds the mentions too."""

    def __init__(self, kb: str, **options: Any) -> None:
        self._kb, self._options = kb, options

    @cached_property
    def linker(self) -> "Linker":
        from entitylink.linker import Linker

        return Linker.open(self._kb, **self._options)

    def __call__(self, doc: Any) -> Any:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Any], batch_size: int = 128) -> Iterator[Any]:
        from embedstore.documents import as_document
        from embedstore.finding.tagging import NOT_NAMES

        docs = iter(docs)
        while batch := list(islice(docs, batch_size)):
            spans = [
                [(e.start_char, e.end_char) for e in doc.ents if e.label_ not in NOT_NAMES]
                if doc.has_annotation("ENT_IOB")
                else None
                for doc in batch
            ]
            encoded = self.linker.pipeline.encode(
                [as_document(doc.text, own) for doc, own in zip(batch, spans, strict=True)]
            )
            for doc, given, linked in zip(batch, spans, self.linker.annotate(encoded), strict=True):
                found = {doc.char_span(m.start, m.end, "ENTITY", alignment_mode="expand"): m for m in linked.mentions}
                if given is None:
                    doc.ents = filter_spans(found)
                for span, mention in found.items():
                    for token in span:
                        token.ent_kb_id_ = mention.entity or NIL
                details = {(span.start, span.end): msgspec.to_builtins(mention) for span, mention in found.items()}
                for entity in doc.ents:
                    entity._.kbindex = details.get((entity.start, entity.end))
                yield doc


@Language.factory("kbindex", default_config=dict.fromkeys(("kb", "store", "model", "overrides", "finder")))  # type: ignore[untyped-decorator]
def make_linker(
    nlp: Language,
    name: str,
    kb: str | None,
    store: str | None,
    model: str | None,
    overrides: str | None,
    finder: str | None,
) -> SpacyLinker:
    if not (kb := kb or os.environ.get("KBINDEX_KB")):
        raise InputError('Name the KB: nlp.add_pipe("kbindex", config={"kb": "wikidata"}), or set KBINDEX_KB.')
    Span.set_extension("kbindex", default=None, force=True)
    return SpacyLinker(
        kb, store=store or os.environ.get("KBINDEX_STORE"), model=model, overrides=overrides, finder=finder
    )
