"""Results as a pandas DataFrame."""

from collections.abc import Iterable
from typing import Any

import msgspec

from embedstore.annotated import Annotated
from kbindex.core.errors import InputError
from kbindex.results import Lookup


def to_frame(results: Annotated[Any] | Lookup | Iterable[Annotated[Any] | Lookup]) -> Any:
    """A row for each mention of linked or described documents, or for each lookup."""
    try:
        import pandas
    except ImportError:
        raise InputError("A DataFrame needs pandas. Run: pip install pandas") from None
    listed = [results] if isinstance(results, Annotated | Lookup) else results
    return pandas.DataFrame(
        [
            row
            for result in listed
            for row in (result.rows() if isinstance(result, Annotated) else [msgspec.to_builtins(result)])
        ]
    )
