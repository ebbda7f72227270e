"""Decoding part of a bzip2 stream. Its blocks are independent, but start at any bit."""

import io
from collections.abc import Iterator
from itertools import pairwise

BLOCK_MAGIC = 0x314159265359
END_MAGIC = 0x177245385090
HEADER_BYTES = 15  # a block's magic, checksum, flag and pointer, at any bit offset
_LARGEST_BLOCK = 900_000


def _bits(data: bytes | bytearray, start: int, count: int) -> int:
    end = start + count
    return (int.from_bytes(data[start // 8 : -(-end // 8)]) >> (-end % 8)) & ((1 << count) - 1)


def _find(data: bytes | bytearray, magic: int, start: int, end: int) -> list[int]:
    """The bit offsets of a 48-bit magic within a range of bytes."""
    found = []
    for shift in range(8):
        whole_bytes = (magic << (8 - shift)).to_bytes(7)[1:6]
        at = start
        while (at := data.find(whole_bytes, at + 1, end)) >= 0:
            if _bits(data, (at - 1) * 8 + shift, 48) == magic:
                found.append((at - 1) * 8 + shift)
    return sorted(found)


def block_starts(data: bytes | bytearray, start: int, end: int) -> list[int]:
    # The flag and pointer after the checksum rule out most chance matches of the magic.
    return [
        bit
        for bit in _find(data, BLOCK_MAGIC, start, end)
        if bit // 8 + HEADER_BYTES <= len(data) and _bits(data, bit + 80, 25) < _LARGEST_BLOCK
    ]


def decode_blocks(data: bytes, last: bool) -> Iterator[bytes]:
    """The content of the blocks in `data`. Unless it is the `last` part, its final header opens the next part."""
    import indexed_bzip2

    starts = block_starts(data, 0, len(data))
    for start, following in pairwise([*starts, len(data) * 8] if last else starts):
        stream_ends = _find(data, END_MAGIC, max(start // 8, following // 8 - 64), following // 8)
        if following == len(data) * 8 and not stream_ends:
            raise EOFError
        length = (stream_ends[0] if stream_ends else following) - start
        # A stream of one block, whose overall checksum is the block's own.
        bits = (_bits(data, start, length) << 48 | END_MAGIC) << 32 | _bits(data, start + 48, 32)
        padding = -(length + 80) % 8
        stream = b"BZh9" + (bits << padding).to_bytes((length + 80 + padding) // 8)
        with indexed_bzip2.open(io.BytesIO(stream), parallelization=1) as block:
            yield from iter(lambda: block.read(1 << 20), b"")
