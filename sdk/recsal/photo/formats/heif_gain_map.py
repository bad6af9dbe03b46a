"""The HDR gain map of a HEIC or AVIF file.

It is an auxiliary image that XMP describes, an input of an ISO 21496-1 `tmap` item, or both.
"""

import struct
from typing import NamedTuple

from recsal.image.geometry import Shape
from recsal.photo.formats.heif import HeifContainer, Reference, serialize_box
from recsal.photo.formats.heif_metadata import XMP_CONTENT_TYPE, add_metadata
from recsal.photo.formats.heif_writing import (
    VERSION_0,
    Item,
    Property,
    extract_image,
    read_item,
    serialize_heif,
)
from recsal.photo.metadata.apple_headroom import add_apple_headroom
from recsal.photo.metadata.record import Metadata
from recsal.photo.metadata.xmp_gain_map import GAIN_MAP_PROPERTY, filter_gain_map_xmp

TONE_MAP_BRAND = b"tmap"
TONE_MAP_HEADER = struct.Struct(">BHHB")  # version, minimum reader version, writer version, flags
MULTICHANNEL_FLAG = 0x80
# Two headrooms, then for each channel a minimum, a maximum, a gamma and two offsets.
HEADROOM_FRACTION_COUNT, CHANNEL_FRACTION_COUNT, GAMMA_INDEX, FRACTION_BYTES = 2, 5, 2, 8
# The alternate image's color space, depth and light levels. Its geometry is written again.
TONE_MAP_PROPERTY_TYPES = (b"colr", b"pixi", b"clli", b"mdcv")


class HeifGainMap(NamedTuple):
    """A gain map as a HEIF file of its own, and the parts of its source that describe it."""

    data: bytes
    auxiliary_type: list[Property]  # its `auxC`, if it is an auxiliary image
    xmp_packet: bytes
    tone_map_item: Item | None


def find_gain_map(data: bytes) -> HeifGainMap | None:
    """Return the primary image's gain map, if the file has one with its parameters."""
    container = HeifContainer(data)
    image_id, tone_map_item = None, None
    for reference_type, from_id, to_ids in container.references:
        if to_ids[:1] != [container.primary_id]:
            continue
        if reference_type == b"dimg" and container.item_types.get(from_id) == b"tmap":
            image_id, tone_map_item = to_ids[-1], read_item(container, from_id)
            break
        if b"gainmap" in dict(container.list_properties(from_id)).get(b"auxC", b""):
            image_id = from_id
    if image_id is None or image_id not in container.item_types.keys() - {container.primary_id}:
        return None
    packets = (
        add_apple_headroom(container.read_item(from_id), data)
        for reference_type, from_id, to_ids in container.references
        if reference_type == b"cdsc" and image_id in to_ids
    )
    packet = next(filter(GAIN_MAP_PROPERTY.search, packets), b"")
    if tone_map_item and not _has_valid_parameters(tone_map_item.data):
        tone_map_item = None  # decoders would reject the whole output file
    if not packet and not tone_map_item:
        return None
    file = extract_image(container, image_id)
    properties = file.items[image_id].properties
    auxiliary_type = _select_properties(properties, b"auxC")
    properties[:] = [item for item in properties if item not in auxiliary_type]
    xmp_packet = filter_gain_map_xmp(packet)
    return HeifGainMap(
        serialize_heif(file), auxiliary_type if packet else [], xmp_packet, tone_map_item
    )


def _has_valid_parameters(payload: bytes) -> bool:
    header, fractions = payload[: TONE_MAP_HEADER.size], payload[TONE_MAP_HEADER.size :]
    if not fractions:
        return False
    version, min_version, writer_version, flags = TONE_MAP_HEADER.unpack(header)
    channel_count = 3 if flags & MULTICHANNEL_FLAG else 1
    size = FRACTION_BYTES * (HEADROOM_FRACTION_COUNT + CHANNEL_FRACTION_COUNT * channel_count)
    # Only a later writer version may append fields.
    has_expected_size = len(fractions) >= size if writer_version else len(fractions) == size
    if version or min_version or not has_expected_size:
        return False
    numerators, denominators = zip(*struct.iter_unpack(">II", fractions[:size]), strict=True)
    gammas = numerators[HEADROOM_FRACTION_COUNT + GAMMA_INDEX :: CHANNEL_FRACTION_COUNT]
    return all(denominators) and all(gammas)


def write_with_gain_map(
    data: bytes, shape: Shape, metadata: Metadata, gain_map: HeifGainMap
) -> bytes:
    """Return one file of the encoded image `data` of `shape`, with `metadata` and `gain_map`."""
    file = add_metadata(extract_image(HeifContainer(data)), metadata)
    container = HeifContainer(gain_map.data)
    item = read_item(container, container.primary_id)
    item = item._replace(properties=gain_map.auxiliary_type + item.properties, is_hidden=True)
    image_id = file.add_item(item, b"auxl", [file.primary_id] if gain_map.auxiliary_type else [])
    if gain_map.xmp_packet:
        file.add_item(Item(b"mime", gain_map.xmp_packet, [], XMP_CONTENT_TYPE), b"cdsc", [image_id])
    if item_with_parameters := gain_map.tone_map_item:
        size = serialize_box(b"ispe", VERSION_0 + struct.pack(">II", shape[1], shape[0]))
        properties = _select_properties(item_with_parameters.properties, *TONE_MAP_PROPERTY_TYPES)
        item = item_with_parameters._replace(properties=[Property(size, False), *properties])
        tone_map_id = file.add_item(item, b"dimg", [file.primary_id, image_id])
        file.file_type += TONE_MAP_BRAND
        file.alternative_ids = [tone_map_id, file.primary_id]
        file.references = [
            Reference(name, from_id, [*to_ids, tone_map_id])
            if name == b"cdsc" and to_ids == [file.primary_id]
            else Reference(name, from_id, to_ids)
            for name, from_id, to_ids in file.references
        ]
    return serialize_heif(file)


def _select_properties(properties: list[Property], *box_types: bytes) -> list[Property]:
    return [item for item in properties if item.box.startswith(box_types, 4)]
