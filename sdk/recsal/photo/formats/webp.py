"""The RIFF chunks of a WebP file."""

import struct
from collections.abc import Iterator

from recsal.photo.metadata import exif
from recsal.photo.metadata.record import CONTENT_CREDENTIALS_LOSS, Metadata

HEADER_BYTES, CHUNK_HEADER_BYTES = 12, 8
PIXEL_CHUNKS = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF")
ALPHA_FLAG, EXIF_FLAG, XMP_FLAG = 0x10, 0x08, 0x04
DIMENSION_BITS = 14
DIMENSION_MASK = (1 << DIMENSION_BITS) - 1


def _iterate_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    offset = HEADER_BYTES
    end = min(len(data), CHUNK_HEADER_BYTES + int.from_bytes(data[4:8], "little"))
    while offset + CHUNK_HEADER_BYTES <= end:
        chunk_type, length = struct.unpack_from("<4sI", data, offset)
        offset += CHUNK_HEADER_BYTES
        yield chunk_type, memoryview(data)[offset : offset + length]
        offset += length + length % 2


def is_lossless(data: bytes) -> bool:
    return any(chunk_type == b"VP8L" for chunk_type, _ in _iterate_chunks(data))


def read_metadata(data: bytes) -> Metadata:
    metadata = Metadata()
    for chunk_type, payload in _iterate_chunks(data):
        if chunk_type == b"EXIF":
            exif.read_exif_block(bytes(payload), metadata)
        elif chunk_type in (b"XMP ", b"XMP\0"):
            metadata.xmp_packets.append(bytes(payload))
        elif chunk_type == b"PSAI":
            metadata.photoshop_resources += payload
        elif chunk_type == b"C2PA":
            metadata.losses.append(CONTENT_CREDENTIALS_LOSS)
        elif chunk_type not in PIXEL_CHUNKS:
            metadata.losses.append(f"the WebP chunk {chunk_type.decode('latin-1')!r}")
    return metadata


def write_metadata(data: bytes, metadata: Metadata) -> bytes:
    """Add `metadata` to a still WebP that has none."""
    exif_block = exif.serialize_exif(metadata.exif)
    if not exif_block and not metadata.xmp_packets:
        return data
    chunks = {chunk_type: bytes(payload) for chunk_type, payload in _iterate_chunks(data)}
    header = chunks.pop(b"VP8X", None) or _create_extended_header(chunks)
    flags = header[0] | EXIF_FLAG * bool(exif_block) | XMP_FLAG * bool(metadata.xmp_packets)
    chunks = {b"VP8X": bytes([flags]) + header[1:], **chunks}
    chunks |= {b"EXIF": exif_block, b"XMP ": b"".join(metadata.xmp_packets)}
    body = b"".join(_serialize_chunk(*chunk) for chunk in chunks.items() if chunk[1])
    return _serialize_chunk(b"RIFF", b"WEBP" + body)


def _serialize_chunk(chunk_type: bytes, payload: bytes) -> bytes:
    return struct.pack("<4sI", chunk_type, len(payload)) + payload + bytes(len(payload) % 2)


def _create_extended_header(chunks: dict[bytes, bytes]) -> bytes:
    """Return a VP8X payload with the size and the alpha flag of the bitstream's own header."""
    if b"VP8L" in chunks:
        bits = int.from_bytes(chunks[b"VP8L"][1:5], "little")
        max_x, max_y = bits & DIMENSION_MASK, bits >> DIMENSION_BITS & DIMENSION_MASK
        flags = ALPHA_FLAG * (bits >> 2 * DIMENSION_BITS & 1)
    else:
        width, height = struct.unpack_from("<HH", chunks[b"VP8 "], 6)
        max_x, max_y, flags = (width & DIMENSION_MASK) - 1, (height & DIMENSION_MASK) - 1, 0
    return struct.pack("<I", flags) + max_x.to_bytes(3, "little") + max_y.to_bytes(3, "little")
