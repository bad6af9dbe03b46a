"""Image file directories (IFDs): the tag structure of TIFF files and EXIF blocks.

Entries keep their type and bytes, so unknown tags and text in any encoding are written unchanged.
"""

import struct
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, IFD, UTF8 = (
    1, 2, 3, 4, 5, 7, 10, 13, 129,
)  # fmt: skip
DTYPES = {
    1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4", 10: "i4",
    11: "f4", 12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8", 129: "u1",
}  # fmt: skip
EXIF_IFD, GPS_IFD, INTEROPERABILITY_IFD = 34665, 34853, 40965
MAX_DEPTH = 2  # IFD0, the EXIF IFD, the interoperability IFD
SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEADER_BYTES, ENTRY_BYTES, INLINE_VALUE_BYTES = 8, 12, 4


class Entry(NamedTuple):
    """A tag's type and values. A rational is two consecutive values."""

    type: int
    values: NDArray[Any]

    @classmethod
    def create(cls, type: int, values: bytes | ArrayLike) -> "Entry":
        if isinstance(values, bytes):
            return cls(type, np.frombuffer(values, np.uint8))
        return cls(type, np.array(values, DTYPES[type], ndmin=1))


@dataclass
class Ifd:
    """A directory. `children` holds the EXIF, GPS and interoperability IFDs by pointer tag."""

    byte_order: str = "<"
    entries: dict[int, Entry] = field(default_factory=dict)
    children: dict[int, "Ifd"] = field(default_factory=dict)
    unreadable_tags: list[int] = field(default_factory=list)

    def get_integers(self, tag: int) -> list[int]:
        entry = self.entries.get(tag)
        return entry.values.tolist() if entry and entry.values.dtype.kind in "iu" else []

    def get_integer(self, tag: int) -> int | None:
        return next(iter(self.get_integers(tag)), None)

    def list_directories(self) -> list["Ifd"]:
        """Return this directory and all of its descendants."""
        return [
            self,
            *(ifd for child in self.children.values() for ifd in child.list_directories()),
        ]


def read_ifd(data: bytes, offset: int | None = None) -> Ifd:
    """Read the directory at `offset` of a TIFF or BigTIFF structure, by default the first.

    Raises:
        ValueError: The header or the directory's offset is invalid.
    """
    if not data.startswith(SIGNATURES):
        raise ValueError(f"it is damaged (expected a TIFF header, got {data[:4]!r})")
    reader = _IfdReader(data)
    try:
        return reader.read_directory(
            reader.read_first_offset() if offset is None else offset, depth=0
        )
    except (struct.error, OverflowError) as error:
        raise ValueError("it is damaged (its tag directory is outside the file)") from error


class _IfdReader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.byte_order = "<" if data.startswith(b"II") else ">"
        is_bigtiff = b"+" in data[2:4]
        self.offset_struct = struct.Struct(self.byte_order + ("Q" if is_bigtiff else "I"))
        self.count_struct = struct.Struct(self.byte_order + ("Q" if is_bigtiff else "H"))
        self.entry_struct = struct.Struct(self.byte_order + ("HHQQ" if is_bigtiff else "HHII"))
        self.remaining_bytes = 2 * len(data)  # bounds the total size of overlapping values

    def read_first_offset(self) -> int:
        return int(self.offset_struct.unpack_from(self.data, self.offset_struct.size)[0])

    def read_directory(self, offset: int, depth: int) -> Ifd:
        ifd, start = Ifd(self.byte_order), offset + self.count_struct.size
        end = start + self.count_struct.unpack_from(self.data, offset)[0] * self.entry_struct.size
        end = min(end, len(self.data) - self.entry_struct.size + 1)
        for entry_offset in range(start, end, self.entry_struct.size):
            tag, type, count, pointer = self.entry_struct.unpack_from(self.data, entry_offset)
            if tag in ifd.entries or tag in ifd.children:
                continue
            try:
                if tag not in (EXIF_IFD, GPS_IFD, INTEROPERABILITY_IFD):
                    ifd.entries[tag] = self._read_entry(entry_offset, type, count, pointer)
                elif pointer and depth < MAX_DEPTH:
                    ifd.children[tag] = self.read_directory(pointer, depth + 1)
            except (KeyError, ValueError, OverflowError, struct.error):
                ifd.unreadable_tags.append(tag)
        return ifd

    def _read_entry(self, entry_offset: int, type: int, count: int, pointer: int) -> Entry:
        dtype = np.dtype(self.byte_order + DTYPES[type])
        count *= 2 if type in (RATIONAL, SIGNED_RATIONAL) else 1
        if count * dtype.itemsize <= self.offset_struct.size:
            pointer = entry_offset + self.entry_struct.size - self.offset_struct.size
        values = np.frombuffer(self.data, dtype, count, pointer)
        if values.nbytes > self.remaining_bytes:
            raise ValueError("the values overlap")
        self.remaining_bytes -= values.nbytes
        return Entry(type, values)


def serialize_tiff(ifd: Ifd) -> bytes:
    """Return a TIFF header followed by `ifd`, which is the content of an EXIF block."""
    signature = SIGNATURES[ifd.byte_order == ">"]
    offset = struct.pack(f"{ifd.byte_order}I", HEADER_BYTES)
    return signature + offset + serialize_ifd(ifd, HEADER_BYTES, ifd.byte_order)


def serialize_ifd(ifd: Ifd, offset: int, byte_order: str) -> bytes:
    """Return `ifd`, its values and its children, as they are stored from the even `offset` on."""
    tags = sorted({*ifd.entries, *ifd.children})
    table = bytearray(struct.pack(f"{byte_order}H", len(tags)))
    values_offset = offset + len(table) + ENTRY_BYTES * len(tags) + 4
    values = bytearray()
    for tag in tags:
        pointer = values_offset + len(values)
        if tag in ifd.children:
            type, count = LONG, 1
            value = serialize_ifd(ifd.children[tag], pointer, byte_order)
        else:
            type, array = ifd.entries[tag]
            count = array.size // (2 if type in (RATIONAL, SIGNED_RATIONAL) else 1)
            value = array.astype(byte_order + DTYPES[type]).tobytes()
        if len(value) > INLINE_VALUE_BYTES:
            values += value + bytes(len(value) % 2)
            value = struct.pack(f"{byte_order}I", pointer)
        table += struct.pack(f"{byte_order}HHI4s", tag, type, count, value)
    return bytes(table + bytes(4) + values)
