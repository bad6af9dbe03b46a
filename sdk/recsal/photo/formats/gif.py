"""The extension blocks of a GIF file."""

from collections.abc import Iterator

from recsal.photo.metadata.record import Metadata

HEADER_BYTES, IMAGE_DESCRIPTOR_BYTES = 13, 10
EXTENSION, IMAGE, COMMENT_LABEL = b"!", b",", b"\xfe"
XMP_PREFIX = b"!\xff\x0bXMP DataXMP"
XMP_TRAILER_BYTES = 258  # makes the packet parse as sub-blocks
ICC_PREFIX = b"!\xff\x0bICCRGBG1012"


def read_icc_profile(data: bytes) -> bytes | None:
    profiles = (
        b"".join(data[block] for block in sub_blocks[1:])  # after the application's name
        for start, _, sub_blocks in _iterate_blocks(data)
        if data.startswith(ICC_PREFIX, start)
    )
    return next(profiles, None) if ICC_PREFIX in data else None


def read_metadata(data: bytes) -> Metadata:
    metadata = Metadata()
    for start, end, sub_blocks in _iterate_blocks(data):
        if data.startswith(EXTENSION + COMMENT_LABEL, start):
            metadata.comments.append(b"".join(data[block] for block in sub_blocks))
        elif data.startswith(XMP_PREFIX, start):
            metadata.xmp_packets.append(data[start + len(XMP_PREFIX) : end - XMP_TRAILER_BYTES])
    return metadata


def _iterate_blocks(data: bytes) -> Iterator[tuple[int, int, list[slice]]]:
    """Yield the start, the end and the data sub-blocks of each extension and image."""
    offset = HEADER_BYTES + _get_color_table_size(data[10:11])
    while data.startswith((EXTENSION, IMAGE), offset):
        start = offset
        if data.startswith(IMAGE, offset):
            offset += IMAGE_DESCRIPTOR_BYTES
            offset += _get_color_table_size(data[offset - 1 : offset]) + 1  # and the LZW code size
        else:
            offset += 2
        sub_blocks = []
        while offset < len(data) and data[offset]:
            sub_blocks.append(slice(offset + 1, offset + 1 + data[offset]))
            offset = sub_blocks[-1].stop
        offset += 1
        yield start, offset, sub_blocks


def _get_color_table_size(flags_byte: bytes) -> int:
    flags = int.from_bytes(flags_byte)
    return 3 * (2 << (flags & 0x07)) if flags & 0x80 else 0
