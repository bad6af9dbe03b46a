"""An editable model of a HEIF file's items, and its serialization."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from recsal.photo.formats.heif import BOX_HEADER_BYTES, HeifContainer, Reference, serialize_box

VERSION_0 = bytes(4)  # a full box's version and flags
HIDDEN_FLAG, WIDE_INDEX_FLAG, ESSENTIAL_FLAG = 1, 1, 0x8000
LOCATION_FIELD_SIZES = 0x44  # 4-byte offsets and lengths
# The replacement for each brand that requires a gain map or a sequence.
STILL_IMAGE_BRANDS = {b"tmap": b"mif1", b"msf1": b"mif1", b"avis": b"avif"}
HANDLER = VERSION_0 + bytes(4) + b"pict" + bytes(13)


class Property(NamedTuple):
    box: bytes
    is_essential: bool


class Item(NamedTuple):
    type: bytes
    data: bytes
    properties: list[Property]
    content_type: bytes = b""
    is_hidden: bool = False


@dataclass
class HeifFile:
    """`alternative_ids` lists the items that a viewer chooses among, the preferred one first."""

    file_type: bytes  # the payload of `ftyp`
    primary_id: int
    items: dict[int, Item]
    references: list[Reference]
    alternative_ids: list[int] = field(default_factory=list)

    def add_item(self, item: Item, reference_type: bytes, to_ids: list[int]) -> int:
        """Add `item` with a reference to `to_ids`, if there are any, and return its ID."""
        item_id = max(self.items) + 1
        self.items[item_id] = item
        if to_ids:
            self.references.append(Reference(reference_type, item_id, to_ids))
        return item_id


def read_item(container: HeifContainer, item_id: int) -> Item:
    properties = [
        Property(serialize_box(*container.properties[index - 1]), is_essential)
        for is_essential, index in container.associations.get(item_id, [])
        if 0 < index <= len(container.properties)
    ]
    return Item(container.item_types[item_id], container.read_item(item_id), properties)


def extract_image(container: HeifContainer, image_id: int | None = None) -> HeifFile:
    """Return a file of one image, by default the primary one, with its tiles and its alpha."""
    image_id = image_id or container.primary_id
    item_ids = {image_id}
    for reference in container.references:
        if reference.type == b"auxl" and image_id in reference.to_ids:
            item_ids.add(reference.from_id)
    for reference in container.references:
        if reference.type == b"dimg" and reference.from_id in item_ids:
            item_ids.update(reference.to_ids)
    item_ids &= container.item_types.keys()
    references = [
        reference
        for reference in container.references
        if item_ids.issuperset([reference.from_id, *reference.to_ids])
    ]
    items = {item_id: read_item(container, item_id) for item_id in sorted(item_ids)}
    file_type = bytes(container.file_boxes[b"ftyp"])
    for brand, still_image_brand in STILL_IMAGE_BRANDS.items():
        file_type = file_type.replace(brand, still_image_brand)
    return HeifFile(file_type, image_id, items, references)


def serialize_heif(file: HeifFile) -> bytes:
    file_type = serialize_box(b"ftyp", file.file_type)
    data_offset = len(file_type) + len(_serialize_meta(file, 0)) + BOX_HEADER_BYTES
    media = serialize_box(b"mdat", b"".join(item.data for item in file.items.values()))
    return b"".join([file_type, _serialize_meta(file, data_offset), media])


def _serialize_meta(file: HeifFile, data_offset: int) -> bytes:
    information = VERSION_0 + struct.pack(">H", len(file.items))
    locations = VERSION_0 + struct.pack(">BxH", LOCATION_FIELD_SIZES, len(file.items))
    for item_id, item in file.items.items():
        entry = struct.pack(">B2xBH2x4sx", 2, HIDDEN_FLAG * item.is_hidden, item_id, item.type)
        information += serialize_box(
            b"infe", entry + (item.content_type and item.content_type + b"\0")
        )
        locations += struct.pack(">H2xHII", item_id, 1, data_offset, len(item.data))  # one extent
        data_offset += len(item.data)
    references = b"".join(
        serialize_box(box_type, struct.pack(f">HH{len(to_ids)}H", from_id, len(to_ids), *to_ids))
        for box_type, from_id, to_ids in file.references
    )
    boxes = {
        b"hdlr": HANDLER,
        b"pitm": VERSION_0 + struct.pack(">H", file.primary_id),
        b"iloc": locations,
        b"iinf": information,
        b"iref": references and VERSION_0 + references,
        b"iprp": _serialize_properties(file),
    }
    if ids := file.alternative_ids:
        group = struct.pack(f">4xII{len(ids)}I", max(file.items) + 1, len(ids), *ids)
        boxes[b"grpl"] = serialize_box(b"altr", group)
    content = b"".join(serialize_box(*box) for box in boxes.items() if box[1])
    return serialize_box(b"meta", VERSION_0 + content)


def _serialize_properties(file: HeifFile) -> bytes:
    indices: dict[bytes, int] = {}
    associations = []
    for item_id, item in sorted(file.items.items()):
        values = [
            ESSENTIAL_FLAG * is_essential | indices.setdefault(box, len(indices) + 1)
            for box, is_essential in item.properties
        ]
        if values:
            associations.append(struct.pack(f">HB{len(values)}H", item_id, len(values), *values))
    table = struct.pack(">II", WIDE_INDEX_FLAG, len(associations)) + b"".join(associations)
    return serialize_box(b"ipco", b"".join(indices)) + serialize_box(b"ipma", table)
