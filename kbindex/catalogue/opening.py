"""Opening a generation's catalogues, once those that are missing are made."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kbindex.catalogue.layer import Layer
from kbindex.storage.derived import CATALOGUE, derived_folder
from kbindex.storage.generations import Generation
from kbindex.storage.manifest import MAIN

if TYPE_CHECKING:
    from kbindex.storage.database import Connection


def open_layer(generation: Generation, name: str, connection: "Connection | None" = None) -> Layer:
    folder = derived_folder(generation, name, CATALOGUE, partial(_write, generation, name), connection)
    return Layer(generation, name, folder)


def _write(generation: Generation, name: str, connection: "Connection", folder: Path) -> None:
    from kbindex.catalogue.writer import write_catalogue

    main = None if name == MAIN else open_layer(generation, MAIN, connection)
    write_catalogue(connection, generation, name, main, folder)
