"""A store's vectors as .npy, or its mentions with their vectors as Parquet."""

from pathlib import Path

import numpy as np

from embedstore.store import Store
from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import PathLike
from kbindex.core.publish import new_output, staged


def export(store: Store, path: PathLike) -> None:
    writers = {".npy": _write_npy, ".parquet": _write_parquet}
    if Path(path).suffix not in writers:
        raise InputError(f"Cannot tell what to write to {path}. End its name with .npy or .parquet.")
    revision = store.manifest.revision
    with staged(new_output(path)) as draft:
        writers[Path(path).suffix](store, draft)
        if store.manifest.revision != revision:
            raise StorageError(f"{store.path} changed during the export. Export it when the writer has ended.")


def _write_npy(store: Store, path: Path) -> None:
    manifest = store.manifest
    with path.open("wb") as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": (manifest.mentions, manifest.encoder.dimensions)}
        np.lib.format.write_array_header_1_0(file, header)
        for batch in store.batches():
            file.write(batch.vectors.data)


def _write_parquet(store: Store, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    width = store.manifest.encoder.dimensions
    text, number = pa.string(), pa.int64()
    schema = pa.schema(
        {
            "source": text,
            "document": text,
            "start": number,
            "end": number,
            "text": text,
            "vector": pa.list_(pa.float32(), width),
        }
    )
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=["source", "document", "text"]) as writer:
        for block in store.blocks.each(vectors=True, documents=True):
            rows = [
                (stored.source, None if stored.id is None else str(stored.id), start, end, stored.text[start:end])
                for stored, encoded in block.encoded()
                for start, end in encoded.spans
            ]
            if rows:
                vectors = pa.FixedSizeListArray.from_arrays(block.vectors.astype(np.float32).ravel(), width)
                writer.write_table(pa.table([*map(list, zip(*rows, strict=True)), vectors], schema=schema))
