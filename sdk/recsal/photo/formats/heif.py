"""The boxes and items of a HEIF file (ISO/IEC 23008-12), the container of HEIC and AVIF."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from recsal.image.cicp import Cicp

BOX_HEADER_BYTES, FULL_BOX_HEADER_BYTES = 8, 4  # the latter holds the version and the flags
FILE_OFFSET_METHOD = 0  # the other construction methods are relative to `idat` or to an item


class Location(NamedTuple):
    """Where an item's data is: (offset, length) extents."""

    construction_method: int
    extents: list[tuple[int, int]]


class Reference(NamedTuple):
    type: bytes
    from_id: int
    to_ids: list[int]


def iterate_boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each box's type and payload."""
    offset, view = 0, memoryview(data)
    while offset + BOX_HEADER_BYTES <= len(data):
        size, box_type = struct.unpack_from(">I4s", data, offset)
        start = offset + BOX_HEADER_BYTES
        if size == 1:
            size, start = int.from_bytes(view[start : start + 8]), start + 8
        offset = max(offset + size, start) if size else len(data)
        yield box_type, view[start:offset]


def serialize_box(box_type: bytes, payload: bytes | memoryview) -> bytes:
    return struct.pack(">I4s", BOX_HEADER_BYTES + len(payload), box_type) + payload


class _FieldReader:
    """Reads the big-endian integers of a full box, after its version and flags."""

    def __init__(self, payload: memoryview) -> None:
        self.payload, self.offset = payload, 0
        self.version, self.flags = self.read(1), self.read(3)

    def read(self, byte_count: int) -> int:
        self.offset += byte_count
        if self.offset > len(self.payload):
            raise ValueError("it is damaged (a HEIF box is truncated)")
        return int.from_bytes(self.payload[self.offset - byte_count : self.offset])

    def read_id(self, first_wide_version: int) -> int:
        """Read an item ID or a count: 16 bits before `first_wide_version`, and then 32."""
        return self.read(2 if self.version < first_wide_version else 4)

    def get_remainder(self) -> memoryview:
        return self.payload[self.offset :]


class HeifContainer:
    """The content of a file's `meta` box. A sequence without still images has no items.

    Raises:
        ValueError: A box is truncated.
    """

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.file_boxes = dict(iterate_boxes(data))
        meta = self.file_boxes.get(b"meta", b"")
        self.meta_boxes = dict(iterate_boxes(meta[FULL_BOX_HEADER_BYTES:]))
        self.primary_id = 0
        self.item_types: dict[int, bytes] = {}
        self.content_types: dict[int, bytes] = {}
        self.locations: dict[int, Location] = {}
        self.references: list[Reference] = []
        self.properties: list[tuple[bytes, memoryview]] = []
        # By item: whether each property is essential, and its index, from 1.
        self.associations: dict[int, list[tuple[bool, int]]] = defaultdict(list)
        for box_type, payload in self.meta_boxes.items():
            if box_type == b"pitm":
                self.primary_id = _FieldReader(payload).read_id(1)
            elif box_type == b"iinf":
                self._read_item_information(_FieldReader(payload))
            elif box_type == b"iloc":
                self._read_locations(_FieldReader(payload))
            elif box_type == b"iref":
                self._read_references(_FieldReader(payload))
            elif box_type == b"iprp":
                self._read_properties(payload)

    def list_properties(self, item_id: int) -> list[tuple[bytes, bytes]]:
        """Return the type and payload of an item's properties, in the order that they apply."""
        indices = (index - 1 for _, index in self.associations.get(item_id, []))
        properties = (self.properties[i] for i in indices if 0 <= i < len(self.properties))
        return [(box_type, bytes(payload)) for box_type, payload in properties]

    def read_item(self, item_id: int) -> bytes:
        method, extents = self.locations.get(item_id, Location(FILE_OFFSET_METHOD, []))
        source = self.data if method == FILE_OFFSET_METHOD else self.meta_boxes.get(b"idat", b"")
        if sum(length or len(source) for _, length in extents) > len(source):
            return b""
        return b"".join(
            source[start : start + (length or len(source))] for start, length in extents
        )

    def get_cicp(self) -> Cicp | None:
        """Return the primary image's code points. A grid may state them only on its tiles."""
        tile_ids = (
            reference.to_ids[0]
            for reference in self.references
            if reference[:2] == (b"dimg", self.primary_id) and reference.to_ids
        )
        for item_id in (self.primary_id, *tile_ids):
            for box_type, payload in self.list_properties(item_id):
                if box_type == b"colr" and payload.startswith(b"nclx"):
                    return Cicp(int.from_bytes(payload[4:6]), int.from_bytes(payload[6:8]))
        return None

    def _read_item_information(self, reader: _FieldReader) -> None:
        reader.read_id(1)
        for _, payload in iterate_boxes(reader.get_remainder()):
            entry = _FieldReader(payload)
            item_id, _ = entry.read_id(3), entry.read(2)  # then the protection index
            self.item_types[item_id] = entry.read(4).to_bytes(4)
            strings = bytes(entry.get_remainder()).split(b"\0")  # the name comes first
            self.content_types[item_id] = b"".join(strings[1:2])

    def _read_locations(self, reader: _FieldReader) -> None:
        offset_size, length_size = divmod(reader.read(1), 16)
        base_size, index_size = divmod(reader.read(1), 16)
        for _ in range(reader.read_id(2)):
            item_id = reader.read_id(2)
            method = reader.read(2) & 0x0F if reader.version else FILE_OFFSET_METHOD
            reader.read(2)  # the data reference index
            base_offset, extent_count, extents = reader.read(base_size), reader.read(2), []
            for _ in range(extent_count if offset_size or length_size else 1):
                reader.read(index_size if reader.version else 0)
                extents.append((base_offset + reader.read(offset_size), reader.read(length_size)))
            self.locations[item_id] = Location(method, extents)

    def _read_references(self, reader: _FieldReader) -> None:
        id_size = 4 if reader.version else 2
        for box_type, payload in iterate_boxes(reader.get_remainder()):
            offsets = range(id_size + 2, len(payload), id_size)  # after the source and the count
            to_ids = [int.from_bytes(payload[offset : offset + id_size]) for offset in offsets]
            self.references.append(Reference(box_type, int.from_bytes(payload[:id_size]), to_ids))

    def _read_properties(self, payload: memoryview) -> None:
        for box_type, content in iterate_boxes(payload):
            if box_type == b"ipco":
                self.properties = list(iterate_boxes(content))
            elif box_type == b"ipma":
                reader = _FieldReader(content)
                index_size = 2 if reader.flags & 1 else 1
                for _ in range(reader.read(4)):
                    item_id = reader.read_id(1)
                    for _ in range(reader.read(1)):
                        essential, index = divmod(reader.read(index_size), 1 << 8 * index_size - 1)
                        self.associations[item_id].append((bool(essential), index))
