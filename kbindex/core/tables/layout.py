"""What the user says of a table whose file does not show it."""

from msgspec import Struct


class Layout(Struct, frozen=True, omit_defaults=True):
    """Header row 0 means that there is none, and that the columns are named 1, 2 and so on."""

    sheet: str | None = None
    header_row: int | None = None
    encoding: str | None = None

    def __bool__(self) -> bool:
        return self != Layout()
