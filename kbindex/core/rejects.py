"""The one policy for malformed records: a few are skipped and named, many stop the run."""

import msgspec

from kbindex.core.errors import InputError
from kbindex.core.progress import notice

NAMED_AT_MOST = 20
TOLERATED_EARLY = 100


class Rejects(msgspec.Struct):
    """The tally for one file."""

    path: str
    good: int = 0
    bad: int = 0
    first: str = ""
    quiet: bool = False

    def add(self, place: str, problem: str) -> None:
        self.bad += 1
        self.first = self.first or f"{place}: {problem}"
        if self.bad <= NAMED_AT_MOST and not self.quiet:
            notice(f"Skipped {self.path}, {place}: {problem}")
        if self.bad > max(TOLERATED_EARLY, self.good // 100):
            raise self._error()

    def finish(self) -> None:
        if self.bad * 3 > self.good:
            raise self._error()

    def _error(self) -> InputError:
        return InputError(
            f"{self.path}, {self.first}. {self.bad:,} of {self.bad + self.good:,} records are malformed, too many to "
            "skip. Correct or remove them, and check the file's format."
        )
