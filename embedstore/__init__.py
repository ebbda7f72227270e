"""Corpora in, mention vectors out: readers, mention finders, encoders and the LMDB store."""

from typing import TYPE_CHECKING

from kbindex.core.exports import lazy_exports

if TYPE_CHECKING:
    from embedstore.corpora.corpus import Corpus
    from embedstore.documents import Document, Mention
    from embedstore.store import Store

__all__ = ["Corpus", "Document", "Mention", "Store"]
__getattr__ = lazy_exports(
    __name__,
    {
        "Corpus": "embedstore.corpora.corpus",
        "Document": "embedstore.documents",
        "Mention": "embedstore.documents",
        "Store": "embedstore.store",
    },
)
