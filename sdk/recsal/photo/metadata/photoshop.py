"""Photoshop's image resources, and the IPTC IIM datasets that one of them holds."""

import struct
from collections.abc import Iterator

from recsal.photo.metadata.exif import read_exif_block
from recsal.photo.metadata.previews import contains_image, is_opaque_data
from recsal.photo.metadata.record import Metadata

RESOURCE_SIGNATURES = (b"8BIM", b"PHUT", b"AgHg", b"DCSR", b"MeSa")
MIN_RESOURCE_BYTES = 12
IPTC_ID, EXIF_ID, XMP_ID = 0x0404, 0x0422, 0x0424
THUMBNAIL_IDS = (0x0409, 0x040C)
ICC_PROFILE_ID = 0x040F
PATH_IDS = range(0x07D0, 0x0BB8)  # vector paths, and the name of the clipping path
# Print settings and slices: large, but not pixels.
DESCRIPTOR_IDS = (0x041A, 0x043A, 0x043B, 0x043C, 0x043D, 0x043E, 0x043F)

DATASET_MARKER, DATASET_HEADER_BYTES, EXTENDED_LENGTH_FLAG = 0x1C, 5, 0x8000
# The rasterized caption, and the object preview's format, version and data.
PREVIEW_DATASETS = ((2, 125), (2, 200), (2, 201), (2, 202))
OBJECT_DATA_RECORD = 8


def read_resources_or_iptc(data: bytes, metadata: Metadata) -> None:
    """Store a block that is labeled IPTC. Writers put either datasets or resources in one."""
    if data.startswith(RESOURCE_SIGNATURES):
        metadata.photoshop_resources += data
    else:
        metadata.iptc = metadata.iptc or data


def sanitize_resources(metadata: Metadata, orientation: int) -> None:
    """Remove previews from the resources, and move IPTC, EXIF and XMP to their own fields."""
    kept_resources = []
    for resource_id, value, resource in _iterate_resources(metadata.photoshop_resources):
        if resource_id == IPTC_ID:
            metadata.iptc = metadata.iptc or value
        elif resource_id == EXIF_ID:
            read_exif_block(value, metadata)
        elif resource_id == XMP_ID:
            metadata.xmp_packets.append(value)
        elif resource_id in (*THUMBNAIL_IDS, ICC_PROFILE_ID):
            continue
        elif resource_id in PATH_IDS and orientation != 1:
            metadata.losses.append("the Photoshop paths")
        elif contains_image(value) or (
            resource_id not in PATH_IDS
            and resource_id not in DESCRIPTOR_IDS
            and is_opaque_data(value)
        ):
            metadata.losses.append(f"the binary data in Photoshop resource 0x{resource_id:04X}")
        else:
            kept_resources.append(resource)
    metadata.photoshop_resources = b"".join(kept_resources)


def serialize_resources(metadata: Metadata) -> bytes:
    """Return the resources, preceded by one that holds the IPTC datasets."""
    if not metadata.iptc:
        return metadata.photoshop_resources
    return serialize_resource(IPTC_ID, metadata.iptc) + metadata.photoshop_resources


def serialize_resource(resource_id: int, value: bytes) -> bytes:
    return struct.pack(">4sH2xI", b"8BIM", resource_id, len(value)) + value + bytes(len(value) % 2)


def _iterate_resources(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield each resource's ID, its value, and the whole resource with its padding."""
    offset = 0
    while data.startswith(RESOURCE_SIGNATURES, offset) and offset + MIN_RESOURCE_BYTES <= len(data):
        value_start = offset + 10 + (data[offset + 6] + 2 & ~1)  # after a padded Pascal string
        value_end = value_start + int.from_bytes(data[value_start - 4 : value_start])
        padding = bytes((value_end - value_start) % 2)
        resource_id = int.from_bytes(data[offset + 4 : offset + 6])
        yield resource_id, data[value_start:value_end], data[offset:value_end] + padding
        # Some writers omit the padding.
        is_padded = not data.startswith(RESOURCE_SIGNATURES, value_end)
        offset = value_end + len(padding) * is_padded


def sanitize_iptc(metadata: Metadata) -> None:
    """Remove the IPTC datasets that hold an image."""
    data, offset, kept_datasets = metadata.iptc, 0, []
    while offset + DATASET_HEADER_BYTES <= len(data) and data[offset] == DATASET_MARKER:
        record, dataset, length = struct.unpack_from(">xBBH", data, offset)
        start = offset + DATASET_HEADER_BYTES
        if length & EXTENDED_LENGTH_FLAG:
            length_start, start = start, start + length - EXTENDED_LENGTH_FLAG
            length = int.from_bytes(data[length_start:start])
        end = start + length
        if (record, dataset) not in PREVIEW_DATASETS and record != OBJECT_DATA_RECORD:
            if contains_image(data[start:end]):
                metadata.losses.append(f"the binary data in IPTC dataset {record}:{dataset}")
            else:
                kept_datasets.append(data[offset:end])
        offset = end
    if data[offset:].strip(b"\0"):
        metadata.losses.append("the damaged IPTC data")
    metadata.iptc = b"".join(kept_datasets)
