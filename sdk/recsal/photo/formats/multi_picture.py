"""What follows a JPEG's primary image: a gain map, further images (CIPA DC-007) or a video.

A gain map is a second JPEG. Adobe's XMP (Ultra HDR), ISO 21496-1 or Apple's XMP describes it.
"""

import re
import struct
from contextlib import suppress
from typing import NamedTuple

from recsal.photo.formats import jpeg, jpeg_metadata
from recsal.photo.formats.jpeg_metadata import ISO_GAIN_MAP_PREFIX, MPF_PREFIX, XMP_PREFIX
from recsal.photo.metadata import xmp
from recsal.photo.metadata.apple_headroom import add_apple_headroom
from recsal.photo.metadata.ifd import LONG, UNDEFINED, Entry, Ifd, read_ifd, serialize_tiff
from recsal.photo.metadata.record import FRAMES_LOSS, GAIN_MAP_LOSS, MOTION_VIDEO_LOSS, Metadata
from recsal.photo.metadata.xmp_gain_map import (
    ADOBE_NAMESPACE,
    APPLE_NAMESPACE,
    GAIN_MAP_PROPERTY,
    filter_gain_map_xmp,
)

CONTAINER_NAMESPACE = "http://ns.google.com/photos/1.0/container/"
ITEM_NAMESPACE = "http://ns.google.com/photos/1.0/container/item/"
ISO_VERSION_BYTES = 4  # the whole payload of the primary image's ISO 21496-1 segment
IMAGE_OR_VIDEO_START = re.compile(
    rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef\xfe]|(?P<video>\0\0\0.ftyp)", re.DOTALL
)
MAX_STRAY_BYTES = 8  # encoders leave a few bytes of their buffer after the image

MPF_VERSION, MPF_IMAGE_COUNT, MPF_ENTRIES = 0xB000, 0xB001, 0xB002
MPF_ENTRY_FORMAT = "IIIHH"  # attributes, size, offset, two dependent images
MPF_PRIMARY_IMAGE, MPF_THUMBNAIL_CLASS = 0x030000, 0x01


class GainMap(NamedTuple):
    """A gain map's JPEG, and the metadata that tells a viewer how to apply it."""

    data: bytes
    xmp_packet: bytes
    iso_payload: bytes


class Trailer(NamedTuple):
    """A JPEG file's gain map, and the losses from discarding whatever else follows its image."""

    gain_map: GainMap | None
    losses: list[str]


def read_trailer(data: bytes) -> Trailer:
    offset = jpeg.find_image_end(data) or len(data)
    gain_map, losses, image_count = None, [], 0
    while offset < len(data):
        match = IMAGE_OR_VIDEO_START.search(data, offset)
        start = match.start() if match else len(data)
        if len(data[offset:start].strip(b"\0\xff")) > MAX_STRAY_BYTES:
            losses.append("the data after the JPEG image")
        if not match:
            break
        if match["video"]:
            losses.append(MOTION_VIDEO_LOSS)
            break
        offset = jpeg.find_image_end(data, start) or len(data)
        image = data[start:offset]
        if not gain_map and (gain_map := _read_gain_map(image, data)):
            continue
        if APPLE_NAMESPACE.encode() in image:
            losses.append(GAIN_MAP_LOSS)
        else:
            image_count += 1
    if image_count > _count_thumbnails(data):
        losses.append(FRAMES_LOSS)
    return Trailer(gain_map, losses)


def _read_gain_map(image: bytes, file_data: bytes) -> GainMap | None:
    segments = list(jpeg.iterate_segments(image))
    packet = b"".join(jpeg.list_payloads(segments, jpeg.APP1, XMP_PREFIX)[:1])
    packet = add_apple_headroom(packet, file_data)
    iso_payload = b"".join(jpeg.list_payloads(segments, jpeg.APP2, ISO_GAIN_MAP_PREFIX)[:1])
    if GAIN_MAP_PROPERTY.search(packet) or iso_payload[ISO_VERSION_BYTES:]:
        return GainMap(image, filter_gain_map_xmp(packet), iso_payload)
    return None


def _count_thumbnails(data: bytes) -> int:
    """Count the images that the index lists as previews, which are removed without a report."""
    for payload in jpeg.list_payloads(list(jpeg.iterate_segments(data)), jpeg.APP2, MPF_PREFIX):
        with suppress(KeyError, ValueError, struct.error):  # a damaged index lists none
            ifd = read_ifd(payload)
            table = ifd.entries[MPF_ENTRIES].values.tobytes()
            entries = struct.iter_unpack(ifd.byte_order + MPF_ENTRY_FORMAT, table)
            return sum(entry[0] >> 16 & 0xFF == MPF_THUMBNAIL_CLASS for entry in entries)
    return 0


def write_with_gain_map(data: bytes, metadata: Metadata, gain_map: GainMap) -> bytes:
    """Return one file of the primary JPEG `data`, with `metadata`, and of `gain_map`."""
    secondary = _insert_iso_segment(gain_map.data, gain_map.iso_payload)
    packets = [gain_map.xmp_packet] if gain_map.xmp_packet else []
    secondary = jpeg_metadata.write_metadata(secondary, Metadata(xmp_packets=packets))
    if ADOBE_NAMESPACE.encode() in gain_map.xmp_packet:
        _add_container_directory(metadata, len(secondary))
    primary = _insert_iso_segment(data, gain_map.iso_payload[:ISO_VERSION_BYTES])
    primary = jpeg_metadata.write_metadata(primary, metadata)
    # The index follows the other application segments. Its offsets are relative to its own header.
    segments = jpeg.iterate_segments(primary)
    index_start = max(end for marker, _, end in segments if jpeg.APP0 <= marker <= jpeg.APP2)
    primary_size = len(primary) + len(_serialize_index(0, 0, 0))
    secondary_offset = primary_size - (index_start + 4 + len(MPF_PREFIX))
    index = _serialize_index(primary_size, len(secondary), secondary_offset)
    return b"".join([primary[:index_start], index, memoryview(primary)[index_start:], secondary])


def _insert_iso_segment(data: bytes, payload: bytes) -> bytes:
    if not payload:
        return data
    segment = jpeg.serialize_segment(jpeg.APP2, ISO_GAIN_MAP_PREFIX + payload)
    return jpeg.START_OF_IMAGE + segment + data.removeprefix(jpeg.START_OF_IMAGE)


def _add_container_directory(metadata: Metadata, gain_map_size: int) -> None:
    root = xmp.parse_or_create_root(metadata.xmp_packets)
    xmp.get_rdf_element(root).insert(
        0,
        xmp.parse_element(
            f'<rdf:Description xmlns:rdf="{xmp.RDF[1:-1]}" xmlns:hdrgm="{ADOBE_NAMESPACE}" '
            f'xmlns:Container="{CONTAINER_NAMESPACE}" xmlns:Item="{ITEM_NAMESPACE}" '
            'hdrgm:Version="1.0"><Container:Directory><rdf:Seq><rdf:li rdf:parseType="Resource">'
            '<Container:Item Item:Semantic="Primary" Item:Mime="image/jpeg"/></rdf:li>'
            '<rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="GainMap" '
            f'Item:Mime="image/jpeg" Item:Length="{gain_map_size}"/></rdf:li>'
            "</rdf:Seq></Container:Directory></rdf:Description>"
        ),
    )
    metadata.xmp_packets = [xmp.serialize_packet(root)]


def _serialize_index(primary_size: int, secondary_size: int, secondary_offset: int) -> bytes:
    table = struct.pack(
        ">" + MPF_ENTRY_FORMAT * 2,
        *(MPF_PRIMARY_IMAGE, primary_size, 0, 0, 0),
        *(0, secondary_size, secondary_offset, 0, 0),
    )
    entries = {
        MPF_VERSION: Entry.create(UNDEFINED, b"0100"),
        MPF_IMAGE_COUNT: Entry.create(LONG, 2),
        MPF_ENTRIES: Entry.create(UNDEFINED, table),
    }
    return jpeg.serialize_segment(jpeg.APP2, MPF_PREFIX + serialize_tiff(Ifd(">", entries)))
