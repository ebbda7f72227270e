"""XML read as a stream, with no entities expanded and nothing fetched."""

from collections.abc import Iterator
from typing import IO, Any

from kbindex.core.errors import InputError


def elements(stream: IO[bytes], name: object, tag: str) -> Iterator[Any]:
    from lxml import etree

    try:
        for _, element in etree.iterparse(stream, tag=f"{{*}}{tag}", resolve_entities=False, no_network=True):
            if element.getroottree().docinfo.internalDTD is not None:
                raise InputError(f"{name} declares a DTD, whose entities are not expanded. Remove its DOCTYPE.")
            yield element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]
    except etree.XMLSyntaxError as error:
        raise InputError(f"{name} is not usable XML: {error}. Correct it, or download it again.") from None
