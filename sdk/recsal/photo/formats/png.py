"""The chunks of a PNG file."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from recsal.image.cicp import CHROMATICITIES, PRIMARIES_BT709, Cicp
from recsal.image.icc import create_profile

SIGNATURE_BYTES, HEADER_END = 8, 33
CHUNK_OVERHEAD_BYTES = 12  # length, type and checksum
COLOR_CHUNKS = (b"cICP", b"gAMA", b"cHRM", b"sRGB")
FIXED_POINT_SCALE = 100_000  # of gAMA and cHRM
SRGB_GAMMA, GAMMA_TOLERANCE, CHROMATICITY_TOLERANCE = 0.45455, 0.01, 0.005


def iterate_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each chunk's type and payload."""
    offset, chunk_type = SIGNATURE_BYTES, b""
    while offset + CHUNK_OVERHEAD_BYTES <= len(data) and chunk_type != b"IEND":
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        yield chunk_type, memoryview(data)[offset + 8 : offset + 8 + length]
        offset += length + CHUNK_OVERHEAD_BYTES


def serialize_chunk(chunk_type: bytes, payload: bytes) -> bytes:
    checksum = zlib.crc32(payload, zlib.crc32(chunk_type))
    return struct.pack(">I4s", len(payload), chunk_type) + payload + struct.pack(">I", checksum)


def insert_chunks(data: bytes, chunks: list[bytes]) -> bytes:
    return b"".join([data[:HEADER_END], *chunks, memoryview(data)[HEADER_END:]])


def read_color_chunks(data: bytes) -> dict[bytes, bytes]:
    """Return the payloads, by type, of the chunks that give a color space without a profile."""
    chunks = {}
    for chunk_type, payload in iterate_chunks(data):
        if chunk_type == b"IDAT":
            break
        if chunk_type in COLOR_CHUNKS:
            chunks[chunk_type] = bytes(payload)
    return chunks


def get_cicp(color_chunks: dict[bytes, bytes]) -> Cicp | None:
    payload = color_chunks.get(b"cICP", b"")
    return Cicp(payload[0], payload[1]) if len(payload) == 4 else None


def is_limited_range(color_chunks: dict[bytes, bytes]) -> bool:
    return color_chunks.get(b"cICP", b"")[3:] == b"\0"


def create_equivalent_profile(color_chunks: dict[bytes, bytes], channel_count: int) -> bytes | None:
    """Return an ICC profile for gAMA and cHRM, or None if they are overridden or describe sRGB."""
    if color_chunks.keys() & {b"sRGB", b"cICP"}:
        return None
    gamma = int.from_bytes(color_chunks.get(b"gAMA", b"")[:4]) / FIXED_POINT_SCALE or SRGB_GAMMA
    chromaticities = srgb_chromaticities = CHROMATICITIES[PRIMARIES_BT709]
    with suppress(KeyError, struct.error):
        values = np.divide(struct.unpack(">8I", color_chunks[b"cHRM"]), FIXED_POINT_SCALE)
        if values.all() and np.linalg.det(np.c_[values[2:].reshape(3, 2), np.ones(3)]):
            chromaticities = (*values[2:], *values[:2])  # the chunk lists white first
    has_srgb_gamma = abs(gamma - SRGB_GAMMA) <= GAMMA_TOLERANCE
    difference = np.abs(np.subtract(chromaticities, srgb_chromaticities)).max()
    if has_srgb_gamma and (channel_count == 1 or difference <= CHROMATICITY_TOLERANCE):
        return None
    return create_profile(chromaticities, None if has_srgb_gamma else 1 / gamma, channel_count)


def count_frames(data: bytes) -> int:
    """Count the images of an animated PNG. The default image need not be one of its frames."""
    frame_count, has_frame_control = 0, False
    for chunk_type, payload in iterate_chunks(data):
        if chunk_type == b"IDAT":
            break
        if chunk_type == b"acTL":
            frame_count = int.from_bytes(payload[:4])
        has_frame_control |= chunk_type == b"fcTL"
    return frame_count + (not has_frame_control)
