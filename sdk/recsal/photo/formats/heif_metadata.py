"""The metadata items and properties of a HEIC or AVIF file."""

import struct

from recsal.photo.formats.heif import HeifContainer, serialize_box
from recsal.photo.formats.heif_writing import (
    HeifFile,
    Item,
    Property,
    extract_image,
    serialize_heif,
)
from recsal.photo.metadata import exif, photoshop
from recsal.photo.metadata.record import (
    CONTENT_CREDENTIALS_LOSS,
    NO_UNIT,
    Metadata,
    NativeBlock,
    Resolution,
)

XMP_CONTENT_TYPE = b"application/rdf+xml"
EXIF_OFFSET_BYTES = 4  # an EXIF item starts with the offset of its TIFF header
C2PA_UUID = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
COPIED_PROPERTIES = {
    b"clli": "the HDR content light level",
    b"mdcv": "the HDR mastering display",
    b"amve": "the HDR viewing environment",
    b"ndwt": "the HDR diffuse white",
    b"udes": "the HEIF description",
}


def read_metadata(data: bytes) -> Metadata:
    container, metadata = HeifContainer(data), Metadata()
    described_ids = {
        reference.from_id: reference.to_ids
        for reference in container.references
        if reference.type == b"cdsc"
    }
    for item_id, item_type in container.item_types.items():
        if container.primary_id not in described_ids.get(item_id, [container.primary_id]):
            continue  # it describes another image
        content_type = container.content_types[item_id]
        if item_type == b"Exif":
            item = container.read_item(item_id)
            block = item[EXIF_OFFSET_BYTES + int.from_bytes(item[:EXIF_OFFSET_BYTES]) :]
            exif.read_exif_block(block if block.startswith((b"II", b"MM")) else item, metadata)
        elif item_type == b"mime" and content_type == XMP_CONTENT_TYPE:
            metadata.xmp_packets.append(container.read_item(item_id))
        elif item_type == b"iptc":
            photoshop.read_resources_or_iptc(container.read_item(item_id), metadata)
        elif item_type == b"mime":
            metadata.losses.append(f"the HEIF item of type {content_type.decode('latin-1')!r}")
    for box_type, payload in container.list_properties(container.primary_id):
        if description := COPIED_PROPERTIES.get(box_type):
            block = serialize_box(box_type, payload)
            metadata.native_blocks.append(NativeBlock("heif", description, block))
        elif box_type == b"pasp" and len(payload) == 8:
            pixel_width, pixel_height = struct.unpack(">II", payload)
            if pixel_width and pixel_height and pixel_width != pixel_height:
                metadata.resolution = Resolution(pixel_height, pixel_width, NO_UNIT)
    if container.file_boxes.get(b"uuid", b"")[: len(C2PA_UUID)] == C2PA_UUID:
        metadata.losses.append(CONTENT_CREDENTIALS_LOSS)
    return metadata


def write_metadata(data: bytes, metadata: Metadata) -> bytes:
    """Add `metadata` to a still image from an encoder."""
    return serialize_heif(add_metadata(extract_image(HeifContainer(data)), metadata))


def add_metadata(file: HeifFile, metadata: Metadata) -> HeifFile:
    """Add `metadata` to the primary image of `file`, and return `file`."""
    if block := exif.serialize_exif(metadata.exif):
        # Apple's writers include the prefix, and some readers expect it.
        content = struct.pack(">I", len(exif.PREFIX)) + exif.PREFIX + block
        file.add_item(Item(b"Exif", content, []), b"cdsc", [file.primary_id])
    for packet in metadata.xmp_packets:
        file.add_item(Item(b"mime", packet, [], XMP_CONTENT_TYPE), b"cdsc", [file.primary_id])
    boxes = [block.data for block in metadata.native_blocks]
    if (resolution := metadata.resolution) and resolution.unit == NO_UNIT:
        aspect_ratio = struct.pack(">II", round(resolution.y), round(resolution.x))
        boxes.append(serialize_box(b"pasp", aspect_ratio))
    # Descriptive properties precede the transformative ones, such as a crop.
    file.items[file.primary_id].properties[:0] = [Property(box, False) for box in boxes]
    return file
