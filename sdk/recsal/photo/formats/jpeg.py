"""The marker segments of a JPEG file."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recsal.array_types import IntArray
from recsal.photo.metadata import exif, ifd
from recsal.photo.metadata.record import Metadata

SEGMENT_START = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
# In entropy-coded data, 0xFF is followed only by 0 or by a restart marker.
SEGMENT_START_OR_END_OF_IMAGE = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")
START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
SOF_BASELINE, SOF_EXTENDED, SOF_PROGRESSIVE = 0xC0, 0xC1, 0xC2
SOF_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
SOS, DQT, COM = 0xDA, 0xDB, 0xFE
APP0, APP1, APP2, APP11, APP12, APP13, APP15 = 0xE0, 0xE1, 0xE2, 0xEB, 0xEC, 0xED, 0xEF
MAX_PAYLOAD_BYTES = 65533
ICC_PREFIX, JFIF_PREFIX = b"ICC_PROFILE\0", b"JFIF\0"
FULL_SPECTRAL_RANGE = bytes([0, 63, 0])


class Segment(NamedTuple):
    marker: int
    payload: bytes
    end: int  # offset in the file


class FrameHeader(NamedTuple):
    """The content of the start-of-frame segment."""

    marker: int
    bit_depth: int
    height: int
    width: int
    sampling_factors: bytes  # per component: horizontal in the high four bits, then vertical


def iterate_segments(data: bytes, start: int = 0) -> Iterator[Segment]:
    """Yield the segments of the image at `start`, up to and including its first scan header."""
    offset = start + len(START_OF_IMAGE)
    while match := SEGMENT_START.search(data, offset):
        offset = match.start(2) + max(int.from_bytes(match[2]), 2)
        yield Segment(match[1][0], data[match.end() : offset], offset)
        if match[1][0] == SOS:
            return


def iterate_scans(data: bytes, start: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each scan's entropy-coded data."""
    *_, last_segment = None, *iterate_segments(data, start)
    marker, offset = (last_segment.marker, last_segment.end) if last_segment else (0, len(data))
    while True:
        match = SEGMENT_START_OR_END_OF_IMAGE.search(data, offset)
        if marker == SOS:
            yield offset, match.start() if match else len(data)
        if not match or match[0] == END_OF_IMAGE:
            return
        marker = match[1][0]
        offset = match.end() + max(int.from_bytes(data[match.end() : match.end() + 2]), 2)


def find_image_end(data: bytes, start: int = 0) -> int | None:
    """Return the offset after the end-of-image marker, or None if there is no such marker."""
    scan_end = max((end for _, end in iterate_scans(data, start)), default=len(data))
    offset = data.find(END_OF_IMAGE, scan_end)
    return offset + len(END_OF_IMAGE) if offset >= 0 else None


def serialize_segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def list_payloads(segments: list[Segment], marker: int, prefix: bytes) -> list[bytes]:
    """Return the payloads of the segments with `marker` and `prefix`, without the prefix."""
    return [
        segment.payload.removeprefix(prefix)
        for segment in segments
        if segment.marker == marker and segment.payload.startswith(prefix)
    ]


def normalize_jpeg_header(data: bytes) -> bytes:
    """Remove the harmless header irregularities that libjpeg reports as it reports damage.

    They are padding between segments, an unknown JFIF version, and a baseline scan's spectral
    range, which some phones leave at 0.
    """
    header, is_baseline = bytearray(START_OF_IMAGE), False
    for marker, payload, end in iterate_segments(data):
        is_baseline |= marker in (SOF_BASELINE, SOF_EXTENDED)
        if marker == APP0 and payload.startswith(JFIF_PREFIX):
            payload = JFIF_PREFIX + b"\1" + payload[len(JFIF_PREFIX) + 1 :]
        elif marker == SOS and is_baseline:
            payload = payload[: -len(FULL_SPECTRAL_RANGE)] + FULL_SPECTRAL_RANGE
        header += serialize_segment(marker, payload)
        if marker == SOS:
            return data if data.startswith(header) else bytes(header) + data[end:]
    return data


def read_frame_header(segments: list[Segment]) -> FrameHeader:
    for marker, payload, _ in segments:
        if marker in SOF_MARKERS and len(payload) >= 9:
            return FrameHeader(marker, *struct.unpack_from(">BHH", payload), payload[7::3])  # type: ignore[call-arg]
    raise ValueError("it is damaged (it has no frame header)")


def read_icc_profile(segments: list[Segment]) -> bytes | None:
    # Each chunk starts with its sequence number and the number of chunks.
    chunks = {chunk[:1]: chunk[2:] for chunk in list_payloads(segments, APP2, ICC_PREFIX)}
    return b"".join(chunks[number] for number in sorted(chunks)) or None


def read_quantization_tables(data: bytes) -> dict[int, IntArray]:
    """Return the tables by their index."""
    tables = {}
    for marker, payload, _ in iterate_segments(data):
        offset = 0
        while marker == DQT and offset + 64 < len(payload):
            is_16_bit, index = divmod(payload[offset], 16)
            tables[index] = np.frombuffer(payload, ">u2" if is_16_bit else "u1", 64, offset + 1)
            offset += 1 + tables[index].nbytes
    return tables


def read_exif(segments: list[Segment], metadata: Metadata) -> None:
    """Merge the EXIF segments into `metadata`. One without a TIFF header continues a block."""
    blocks: list[bytes] = []
    for payload in list_payloads(segments, APP1, exif.PREFIX[:-1]):
        if not blocks or payload.startswith(ifd.SIGNATURES, 1):
            blocks.append(payload[1:])
        else:
            blocks[-1] += payload[1:]
    for block in blocks:
        exif.read_exif_block(block, metadata)
