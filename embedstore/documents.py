"""Documents and their mentions. Offsets count code points, and `text[start:end]` is the mention, always."""

from collections.abc import Iterable, Iterator

from msgspec import UNSET, Struct, UnsetType

from kbindex.core.errors import InputError
from kbindex.core.text import MAX_LINE_CHARS, is_unicode

type Span = tuple[int, int]


class GivenCandidate(Struct, gc=False):
    id: str
    prior: float
    title: str


class Mention(Struct, omit_defaults=True):
    """`entity` is a gold label: None for one that the KB lacks, UNSET for no label."""

    start: int
    end: int
    entity: str | UnsetType | None = UNSET
    candidates: list[GivenCandidate] | None = None


class Document(Struct, omit_defaults=True):
    """With `mentions` None they are found. Documents of one `group` are disambiguated together."""

    text: str
    id: str | int | None = None
    mentions: list[Mention] | None = None
    source: str = ""
    group: str | None = None

    @property
    def spans(self) -> list[Span] | None:
        return None if self.mentions is None else [(mention.start, mention.end) for mention in self.mentions]

    @property
    def has_candidates(self) -> bool:
        return any(mention.candidates is not None for mention in self.mentions or [])

    def problem(self) -> str | None:
        if len(self.text) > MAX_LINE_CHARS:
            return f"the text has {len(self.text):,} characters, and the limit is {MAX_LINE_CHARS:,}"
        if not is_unicode(self.text):
            return "the text is not valid Unicode"
        for start, end in self.spans or []:
            if not 0 <= start < end <= len(self.text):
                return f"the span {start}-{end} is empty or outside its text of {len(self.text):,} characters"
        return None


def as_document(given: str | Document, spans: Iterable[Span] | None = None) -> Document:
    if not isinstance(given, str | Document):
        raise InputError(
            f"A text is a str or a Document, not {type(given).__name__}. "
            "For several, use link_corpus or describe_corpus."
        )
    document = Document(given) if isinstance(given, str) else given
    if spans is not None:
        document = Document(document.text, document.id, [Mention(*span) for span in spans], document.source)
    if problem := document.problem():
        raise InputError(f"Cannot use the document{'' if document.id is None else f' {document.id}'}: {problem}.")
    return document


def in_batches(documents: Iterable[Document], chars: int, most: int = 2000) -> Iterator[list[Document]]:
    batch: list[Document] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(document.text)
        if size >= chars or len(batch) >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
