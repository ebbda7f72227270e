"""Finding what is damaged in a generation."""

from dataclasses import dataclass
from pathlib import Path

from kbindex.core.checksums import SUMS_FILE, is_folder_intact, is_intact, read_sums
from kbindex.core.errors import DamageError, StorageError
from kbindex.dumps.streams import FileStream
from kbindex.storage.copies import POPULARITY_FILE, damaged_copies
from kbindex.storage.database import connect, create_views, spill_folder
from kbindex.storage.derived import derived_folders
from kbindex.storage.generations import MANIFEST_FILE, REBUILD, Generation
from kbindex.storage.index import Index
from kbindex.storage.manifest import FORMAT, MAIN, Source

_REPAIR = "Make it again with `kbindex verify --repair`"


@dataclass
class Damage:
    path: Path
    remedy: str = _REPAIR

    @property
    def is_repairable(self) -> bool:
        return self.remedy == _REPAIR

    def error(self) -> DamageError:
        return DamageError(f"{self.path} is missing or damaged. {self.remedy}.")


def find_damage(generation: Generation, memory: int) -> list[Damage]:
    """Every damaged file, the worst first."""
    folder, manifest, sums = generation.folder, generation.manifest, read_sums(generation.folder)
    if sums and not is_intact(folder / MANIFEST_FILE, sums.get(MANIFEST_FILE)):
        return [Damage(folder / MANIFEST_FILE, REBUILD)]
    found = [damaged_copy(generation, name, source) for name, source in damaged_copies(generation).items()]
    if sums:
        databases = map(generation.database, manifest.layers)
        layers = [path.stem for path in databases if not is_intact(path, sums.get(path.name))]
    else:
        layers = [] if _tables_read_whole(generation, memory) else [MAIN]
        found += [Damage(folder / SUMS_FILE)] * (manifest.format == FORMAT)
    for layer in layers:
        is_from_dumps = layer == MAIN and manifest.has_dump
        found.append(Damage(generation.database(layer), REBUILD if is_from_dumps else _REPAIR))
    for layer in manifest.layers:
        try:
            Index(generation.index(layer)).check(generation.first_number(layer))
        except StorageError:
            found.append(Damage(generation.index(layer)))
    found += [Damage(folder) for folder in derived_folders(generation) if not is_folder_intact(folder)]
    return sorted(found, key=lambda damage: damage.is_repairable)


def damaged_copy(generation: Generation, name: str, source: Source) -> Damage:
    path, original = generation.folder / name, Path(source.location)
    if name == POPULARITY_FILE or source.kind != "table" or generation.manifest.format < FORMAT:
        return Damage(path, REBUILD)
    if original.is_file() and FileStream(original).version == source.version:
        return Damage(path)
    return Damage(path, f"It is the copy of your table, so give that again: kbindex update {source.name}=FILE")


def _tables_read_whole(generation: Generation, memory: int) -> bool:
    import duckdb

    try:
        with connect(spill_folder(generation), memory) as connection:
            create_views(connection, generation)
            kinds = dict(connection.execute("SELECT kind, count(*) FROM entities GROUP BY kind").fetchall())
            counted = kinds, connection.execute("SELECT count(*) FROM names").fetchall()[0][0]
            for table in ("entities", "names"):  # reading every block makes DuckDB check its own checksums
                connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {table}").fetchall()
    except StorageError, duckdb.Error:
        return False
    return counted == (generation.manifest.kinds, generation.manifest.names)
