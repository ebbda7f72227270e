"""A store's vectors as .npy, or its mentions with their vectors as Parquet."""

from pathlib import Path

import numpy as np

from embedstore.storage.blocks import Blocks
from kbindex.core.errors import InputError, StorageError
from kbindex.core.files import PathLike
from kbindex.core.publish import new_output, staged


def export(blocks: Blocks, path: PathLike) -> None:
    writers = {".npy": _write_npy, ".parquet": _write_parquet}
    if Path(path).suffix not in writers:
        raise InputError(f"Cannot tell what to write to {path}. End its name with .npy or .parquet.")
    revision = blocks.manifest().revision
    with staged(new_output(path)) as draft:
        writers[Path(path).suffix](blocks, draft)
        if blocks.manifest().revision != revision:
            raise StorageError(f"{blocks.folder} changed during the export. Export it when the writer has ended.")


def _write_npy(blocks: Blocks, path: Path) -> None:
    manifest = blocks.manifest()
    with path.open("wb") as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": (manifest.mentions, manifest.encoder.dimensions)}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks.each(vectors=True, documents=False):
            file.write(block.vectors.tobytes())


def _write_parquet(blocks: Blocks, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    width = blocks.manifest().encoder.dimensions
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
        for block in blocks.each(vectors=True, documents=True):
            rows = [
                (stored.source, None if stored.id is None else str(stored.id), start, end, stored.text[start:end])
                for stored, encoded in block.encoded()
                for start, end in encoded.spans
            ]
            if rows:
                vectors = pa.FixedSizeListArray.from_arrays(block.vectors.astype(np.float32).ravel(), width)
                writer.write_table(pa.table([*map(list, zip(*rows, strict=True)), vectors], schema=schema))
