"""The tags of a TIFF file that libvips neither reads nor writes."""

import struct
from contextlib import suppress

import numpy as np

from recsal.photo.formats.detection import create_raw_error
from recsal.photo.metadata import exif
from recsal.photo.metadata.ifd import BYTE, LONG, Entry, Ifd, read_ifd, serialize_ifd
from recsal.photo.metadata.record import Metadata

SUBFILE_TYPE, COMPRESSION, PHOTOMETRIC, MAKE, SUB_IFDS, EXTRA_SAMPLES = 254, 259, 262, 271, 330, 338
PAGE_NUMBER, YCBCR_POSITIONING, DNG_VERSION = 297, 531, 50706
TILE_OFFSETS, TILE_BYTE_COUNTS = 324, 325
REDUCED_RESOLUTION_FLAG = 1
RAW_PHOTOMETRICS = (32803, 34892)  # color filter array, linear raw
RAW_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)  # camera vendors' own
RAW_FORMATS_BY_MAKE = {b"NIKON": "Nikon NEF", b"SONY": "Sony ARW", b"PENTAX": "Pentax PEF"}
# None, three CCITT schemes, LZW, JPEG, Deflate (two codes), PackBits and WebP.
SUPPORTED_COMPRESSIONS = (1, 2, 3, 4, 5, 7, 8, 32946, 32773, 50001)
MAX_SUB_IFD_COUNT = 16
RESOLUTION_TAGS = (exif.X_RESOLUTION, exif.Y_RESOLUTION, exif.RESOLUTION_UNIT)


def check_not_raw(data: bytes, root: Ifd) -> None:
    """Raise ValueError for a raw file. Its first image, which a decoder reads, is a thumbnail."""
    if DNG_VERSION in root.entries:
        raise create_raw_error("DNG")
    directories = [root]
    for offset in root.get_integers(SUB_IFDS)[:MAX_SUB_IFD_COUNT]:
        with suppress(ValueError):
            directories.append(read_ifd(data, offset))
    if any(map(_is_sensor_data, directories)):
        make = root.entries[MAKE].values.tobytes().upper() if MAKE in root.entries else b""
        names = (name for prefix, name in RAW_FORMATS_BY_MAKE.items() if make.startswith(prefix))
        raise create_raw_error(next(names, "TIFF-based"))
    is_reduced = (root.get_integer(SUBFILE_TYPE) or 0) & REDUCED_RESOLUTION_FLAG
    widths = [ifd.get_integer(exif.IMAGE_WIDTH) or 0 for ifd in directories]
    if is_reduced and max(widths) > widths[0]:
        raise ValueError("its first image is a thumbnail: export the full-size image first")


def _is_sensor_data(ifd: Ifd) -> bool:
    return (
        ifd.get_integer(PHOTOMETRIC) in RAW_PHOTOMETRICS
        or ifd.get_integer(COMPRESSION) in RAW_COMPRESSIONS
    )


def check_decodable(data: bytes, root: Ifd) -> None:
    """Raise ValueError if libvips cannot read the tiles: it would decode them as black."""
    tiles = zip(root.get_integers(TILE_OFFSETS), root.get_integers(TILE_BYTE_COUNTS), strict=False)
    if any(offset + byte_count > len(data) for offset, byte_count in tiles):
        raise ValueError("it is damaged (its tiles extend beyond the end of the file)")
    compression = root.get_integer(COMPRESSION) or 1
    if compression not in SUPPORTED_COMPRESSIONS:
        raise ValueError(
            f"its TIFF compression {compression} is not supported: "
            "save it uncompressed, or with LZW or Deflate"
        )


def count_extra_channels(root: Ifd) -> int:
    """Count the trailing channels that are not alpha, such as an editor's saved selections."""
    sample_types = np.array(root.get_integers(EXTRA_SAMPLES))
    return len(sample_types) - len(np.trim_zeros(sample_types, "b"))


def read_metadata(data: bytes) -> Metadata:
    root = read_ifd(data)
    for tag in (exif.IMAGE_WIDTH, exif.IMAGE_LENGTH, PAGE_NUMBER, YCBCR_POSITIONING):
        root.entries.pop(tag, None)
    return Metadata(exif=root)


def write_metadata(data: bytes, metadata: Metadata) -> bytes:
    """Append a first directory with `metadata` and the layout tags of a TIFF from libvips."""
    layout, tags = read_ifd(data), metadata.exif
    exif.convert_user_comment(tags, layout.byte_order)
    for tag in RESOLUTION_TAGS:  # libvips writes default values
        layout.entries.pop(tag, None)
    entries = tags.entries | layout.entries
    for tag in (YCBCR_POSITIONING, DNG_VERSION):  # in a TIFF, they would describe its pixels
        entries.pop(tag, None)
    for packet in metadata.xmp_packets:
        entries[exif.XMP] = Entry.create(BYTE, packet)
    if iptc := metadata.iptc:  # by convention typed as LONG, without byte swapping
        words = np.frombuffer(iptc + bytes(-len(iptc) % 4), f"{layout.byte_order}u4")
        entries[exif.IPTC] = Entry(LONG, words)
    if metadata.photoshop_resources:
        entries[exif.PHOTOSHOP_RESOURCES] = Entry.create(BYTE, metadata.photoshop_resources)
    padding = bytes(len(data) % 2)
    offset = len(data) + len(padding)
    directory = serialize_ifd(
        Ifd(entries=entries, children=tags.children), offset, layout.byte_order
    )
    pointer = struct.pack(f"{layout.byte_order}I", offset)
    return b"".join([data[:4], pointer, memoryview(data)[8:], padding, directory])
