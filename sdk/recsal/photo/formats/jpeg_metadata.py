"""The metadata segments of a JPEG file."""

import struct
from collections import defaultdict

from recsal.photo.formats import jpeg
from recsal.photo.formats.jpeg import APP0, APP1, APP13, MAX_PAYLOAD_BYTES, serialize_segment
from recsal.photo.metadata import exif, photoshop, xmp
from recsal.photo.metadata.ifd import ENTRY_BYTES
from recsal.photo.metadata.previews import is_opaque_data
from recsal.photo.metadata.record import (
    CENTIMETER,
    CENTIMETERS_PER_INCH,
    CONTENT_CREDENTIALS_LOSS,
    INCH,
    NO_UNIT,
    Metadata,
    NativeBlock,
    Resolution,
)

XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
EXTENDED_XMP_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
EXTENDED_XMP_HEADER = struct.Struct(">32sII")  # GUID, total length, offset
PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
MPF_PREFIX = b"MPF\0"
ISO_GAIN_MAP_PREFIX = b"urn:iso:std:iso:ts:21496:-1\0"
JFIF_HEADER = struct.Struct(">HBHH")  # version, unit, x and y density
JFIF_VERSION, MAX_JFIF_DENSITY = 0x0102, 0xFFFF
JFIF_UNITS = (NO_UNIT, INCH, CENTIMETER)
# Read by other modules, or else thumbnails and the layout of the source's pixels.
IGNORED_PREFIXES = (
    jpeg.ICC_PREFIX, MPF_PREFIX, ISO_GAIN_MAP_PREFIX, exif.PREFIX[:5], b"JFXX", b"Adobe", b"AVI1",
)  # fmt: skip


def read_metadata(data: bytes) -> Metadata:
    metadata, segments = Metadata(), list(jpeg.iterate_segments(data))
    jpeg.read_exif(segments, metadata)
    extensions: dict[bytes, dict[int, bytes]] = defaultdict(dict)
    for marker, payload, _ in segments:
        if marker == jpeg.COM:
            metadata.comments.append(payload)
        elif not APP0 <= marker <= jpeg.APP15 or payload.startswith(IGNORED_PREFIXES):
            continue
        elif payload.startswith(jpeg.JFIF_PREFIX):
            metadata.resolution = metadata.resolution or _read_jfif_resolution(payload)
        elif payload.startswith(XMP_PREFIX[:-1]):
            metadata.xmp_packets.append(payload[len(XMP_PREFIX) :])
        elif payload.startswith(EXTENDED_XMP_PREFIX):
            chunk = payload.removeprefix(EXTENDED_XMP_PREFIX).ljust(EXTENDED_XMP_HEADER.size)
            guid, _, offset = EXTENDED_XMP_HEADER.unpack_from(chunk)
            extensions[guid][offset] = chunk[EXTENDED_XMP_HEADER.size :]
        elif payload.startswith(PHOTOSHOP_PREFIX):
            metadata.photoshop_resources += payload.removeprefix(PHOTOSHOP_PREFIX)
        elif marker == jpeg.APP11 and payload.startswith(b"JP"):
            metadata.losses.append(CONTENT_CREDENTIALS_LOSS)
        elif payload.strip(b"\0"):
            description = f"the APP{marker - APP0} segment"
            # Other vendors' segments may be parts of a preview. APP12 is text, or a few numbers.
            if marker == jpeg.APP12 and not is_opaque_data(payload):
                block = NativeBlock("jpeg", description, serialize_segment(marker, payload))
                metadata.native_blocks.append(block)
            else:
                metadata.losses.append(description)
    for chunks in extensions.values():
        metadata.xmp_packets.append(b"".join(chunks[offset] for offset in sorted(chunks)))
    return metadata


def _read_jfif_resolution(payload: bytes) -> Resolution | None:
    header = payload.removeprefix(jpeg.JFIF_PREFIX).ljust(JFIF_HEADER.size, b"\0")
    _, unit, x, y = JFIF_HEADER.unpack_from(header)
    is_stated = x and y and unit < len(JFIF_UNITS) and (unit or x != y)
    return Resolution(x, y, JFIF_UNITS[unit]) if is_stated else None


def write_metadata(data: bytes, metadata: Metadata) -> bytes:
    """Insert `metadata` into a JPEG that has no metadata but an ICC profile."""
    segments = []
    if len(jpeg.read_frame_header(list(jpeg.iterate_segments(data))).sampling_factors) == 4:
        exif.set_default_resolution(metadata.exif, metadata.resolution)  # JFIF excludes CMYK
    else:
        segments.append(_serialize_jfif(metadata.resolution))
    if block := _serialize_exif_within_limit(metadata):
        segments.append(serialize_segment(APP1, exif.PREFIX + block))
    for packet in metadata.xmp_packets:
        segments += _serialize_xmp(packet)
    segments += _split_into_segments(
        APP13, PHOTOSHOP_PREFIX, photoshop.serialize_resources(metadata)
    )
    segments += [block.data for block in metadata.native_blocks]
    for comment in metadata.comments:
        segments += _split_into_segments(jpeg.COM, b"", comment)
    return b"".join([jpeg.START_OF_IMAGE, *segments, memoryview(data)[len(jpeg.START_OF_IMAGE) :]])


def _serialize_jfif(resolution: Resolution | None) -> bytes:
    x, y, unit = resolution or Resolution(1, 1, NO_UNIT)
    if unit == CENTIMETER and (x % 1 or y % 1):  # densities are integers, and inches are finer
        x, y, unit = x * CENTIMETERS_PER_INCH, y * CENTIMETERS_PER_INCH, INCH
    if not 1 <= min(x, y) <= max(x, y) <= MAX_JFIF_DENSITY:
        x, y, unit = 1, 1, NO_UNIT
    header = JFIF_HEADER.pack(JFIF_VERSION, JFIF_UNITS.index(unit), round(x), round(y))
    return serialize_segment(APP0, jpeg.JFIF_PREFIX + header + bytes(2))  # a 0x0 thumbnail


def _serialize_exif_within_limit(metadata: Metadata) -> bytes:
    """Remove the largest tags until the block fits one segment."""
    excess_bytes = len(exif.PREFIX + exif.serialize_exif(metadata.exif)) - MAX_PAYLOAD_BYTES
    entries = [
        (entry.values.nbytes, tag, ifd)
        for ifd in metadata.exif.list_directories()
        for tag, entry in ifd.entries.items()
    ]
    removed_tags = []
    for byte_count, tag, ifd in sorted(entries, key=lambda item: -item[0]):
        if excess_bytes > 0:
            excess_bytes -= max(byte_count, ENTRY_BYTES)
            removed_tags.append(tag)
            del ifd.entries[tag]
    if removed_tags:
        metadata.losses.append(f"the oversized EXIF {exif.describe_tags(removed_tags)}")
    return exif.serialize_exif(metadata.exif)


def _serialize_xmp(packet: bytes) -> list[bytes]:
    max_bytes, extension, guid = MAX_PAYLOAD_BYTES - len(XMP_PREFIX), b"", b""
    if len(packet) > max_bytes:
        packet, extension, guid = xmp.split_packet(packet, max_bytes)
    segments = [serialize_segment(APP1, XMP_PREFIX + packet)]
    chunk_bytes = MAX_PAYLOAD_BYTES - len(EXTENDED_XMP_PREFIX) - EXTENDED_XMP_HEADER.size
    for offset in range(0, len(extension), chunk_bytes):
        header = EXTENDED_XMP_PREFIX + EXTENDED_XMP_HEADER.pack(guid, len(extension), offset)
        segments.append(serialize_segment(APP1, header + extension[offset : offset + chunk_bytes]))
    return segments


def _split_into_segments(marker: int, prefix: bytes, data: bytes) -> list[bytes]:
    chunk_bytes = MAX_PAYLOAD_BYTES - len(prefix)
    return [
        serialize_segment(marker, prefix + data[offset : offset + chunk_bytes])
        for offset in range(0, len(data), chunk_bytes)
    ]
