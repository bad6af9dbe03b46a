"""The metadata chunks of a PNG file."""

import binascii
import struct
import zlib
from itertools import islice

from recsal.photo.formats.png import (
    CHUNK_OVERHEAD_BYTES,
    COLOR_CHUNKS,
    HEADER_END,
    iterate_chunks,
    serialize_chunk,
)
from recsal.photo.metadata import exif, photoshop
from recsal.photo.metadata.record import (
    CENTIMETER,
    CENTIMETERS_PER_INCH,
    CONTENT_CREDENTIALS_LOSS,
    GAIN_MAP_LOSS,
    INCH,
    NO_UNIT,
    Metadata,
    NativeBlock,
    Resolution,
    TextEntry,
    decode_text,
)
from recsal.photo.orientation import normalize_orientation

TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
# Valid for edited pixels too.
COPIED_CHUNKS = (b"tIME", b"oFFs", b"pCAL", b"sCAL", b"sTER", b"cLLI", b"mDCV", b"cLLi", b"mDCv")
# The pixels and their encoding, which the encoder writes again.
PIXEL_CHUNKS = (
    b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"iCCP", b"sBIT", b"bKGD", b"hIST", b"sPLT",
    b"iDOT", b"vpAg", b"acTL", b"fcTL", b"fdAT", *COLOR_CHUNKS,
)  # fmt: skip
CHUNK_LOSSES = {b"caBX": CONTENT_CREDENTIALS_LOSS, b"gmAP": GAIN_MAP_LOSS, b"gdAT": GAIN_MAP_LOSS}
XMP_KEYWORD, RAW_PROFILE_KEYWORD = "XML:com.adobe.xmp", "Raw profile type "
MAX_TEXT_BYTES = 64 << 20  # of one file, after decompression
RAW_PROFILE_LINE_BYTES = 36
MAX_INTEGER = 2**31 - 1
CENTIMETERS_PER_METER = 100
METERS_PER_INCH = CENTIMETERS_PER_INCH / CENTIMETERS_PER_METER
PIXELS_PER_METER = {NO_UNIT: 1, INCH: 1 / METERS_PER_INCH, CENTIMETER: CENTIMETERS_PER_METER}


def read_orientation(data: bytes) -> int:
    return normalize_orientation(read_metadata(data).exif.get_integer(exif.ORIENTATION))


def read_metadata(data: bytes) -> Metadata:
    metadata, remaining_bytes = Metadata(), MAX_TEXT_BYTES
    for chunk_type, payload in iterate_chunks(data):
        if chunk_type in PIXEL_CHUNKS:
            continue
        description = f"the PNG chunk {chunk_type.decode('latin-1')!r}"
        try:
            if chunk_type in TEXT_CHUNKS:
                keyword, text, *translation = _parse_text(
                    chunk_type, bytes(payload), remaining_bytes
                )
                remaining_bytes -= len(text)
                _store_text(metadata, keyword, text, translation)
            elif chunk_type in (b"eXIf", b"exIf"):
                exif.read_exif_block(bytes(payload), metadata)
            elif chunk_type == b"pHYs":
                metadata.resolution = _parse_resolution(bytes(payload))
            elif chunk_type in COPIED_CHUNKS:
                chunk = serialize_chunk(chunk_type, bytes(payload))
                metadata.native_blocks.append(NativeBlock("png", description, chunk))
            else:
                metadata.losses.append(CHUNK_LOSSES.get(chunk_type, description))
        except (ValueError, struct.error, zlib.error):
            metadata.losses.append(f"{description}, which is damaged")
    return metadata


def _parse_text(chunk_type: bytes, payload: bytes, max_bytes: int) -> list[bytes]:
    """Return the keyword and the text, and for iTXt the language and the translated keyword."""
    keyword, text = payload.split(b"\0", 1)
    is_compressed, translation = chunk_type == b"zTXt", []
    if chunk_type == b"iTXt":
        is_compressed = text[:1] == b"\1"
        language, translated_keyword, text = text[2:].split(b"\0", 2)
        translation = [language, translated_keyword]
    elif is_compressed:
        text = text[1:]
    if is_compressed:
        decompressor = zlib.decompressobj()
        text = decompressor.decompress(text, max(max_bytes, 1))
        if not decompressor.eof:
            raise ValueError("the text is truncated or too large")
    return [keyword, text, *translation]


def _store_text(
    metadata: Metadata, raw_keyword: bytes, text: bytes, translation: list[bytes]
) -> None:
    keyword = raw_keyword.decode("latin-1")
    if keyword == XMP_KEYWORD:
        metadata.xmp_packets.append(text)
    elif keyword.startswith(RAW_PROFILE_KEYWORD):
        # ImageMagick's convention: the profile's name, its length, and hexadecimal digits.
        _, length, digits = text.removeprefix(b"\n").split(b"\n", 2)
        profile = binascii.a2b_hex(b"".join(digits.split())[: 2 * int(length)])
        _store_raw_profile(metadata, keyword.removeprefix(RAW_PROFILE_KEYWORD).lower(), profile)
    else:
        # tEXt is specified as Latin-1, but many writers store UTF-8 in it.
        metadata.text_entries.append(TextEntry(keyword, decode_text(text), *translation))


def _store_raw_profile(metadata: Metadata, name: str, profile: bytes) -> None:
    if name == "xmp" or (name == "app1" and profile.startswith(b"http:")):
        metadata.xmp_packets.append(profile)
    elif name in ("exif", "app1"):
        exif.read_exif_block(profile, metadata)
    elif name in ("iptc", "8bim"):
        photoshop.read_resources_or_iptc(profile, metadata)
    else:
        metadata.losses.append(f"the PNG raw profile {name!r}")


def _parse_resolution(payload: bytes) -> Resolution | None:
    x, y, is_per_meter = struct.unpack(">II?", payload)
    if not x or not y or (x == y and not is_per_meter):
        return None
    if not is_per_meter:
        return Resolution(x, y, NO_UNIT)
    # An integer DPI is stored rounded to pixels per meter.
    dpi = [round(value * METERS_PER_INCH) for value in (x, y)]
    if all(
        abs(rounded / METERS_PER_INCH - value) < 1
        for rounded, value in zip(dpi, (x, y), strict=True)
    ):
        return Resolution(dpi[0], dpi[1], INCH)
    return Resolution(x / CENTIMETERS_PER_METER, y / CENTIMETERS_PER_METER, CENTIMETER)


def write_metadata(data: bytes, metadata: Metadata) -> bytes:
    """Insert `metadata` into a PNG from libvips, replacing its default resolution."""
    chunks = [block.data for block in metadata.native_blocks]
    if resolution := metadata.resolution:
        x, y = (round(value * PIXELS_PER_METER[resolution.unit]) for value in resolution[:2])
        if 0 < min(x, y) <= max(x, y) <= MAX_INTEGER:
            payload = struct.pack(">II?", x, y, resolution.unit != NO_UNIT)
            chunks.append(serialize_chunk(b"pHYs", payload))
    if block := exif.serialize_exif(metadata.exif):
        chunks.append(serialize_chunk(b"eXIf", block))
    entries = [TextEntry(XMP_KEYWORD, packet.decode()) for packet in metadata.xmp_packets]
    if resources := photoshop.serialize_resources(metadata):
        digits = resources.hex("\n", -RAW_PROFILE_LINE_BYTES)
        text = f"\nIPTC profile\n{len(resources):8}\n{digits}\n"
        entries.append(TextEntry(f"{RAW_PROFILE_KEYWORD}iptc", text))
    chunks += map(_serialize_text, entries + metadata.text_entries)
    start = HEADER_END
    for chunk_type, view in islice(iterate_chunks(data), 1, None):
        if chunk_type == b"IDAT":
            break
        start += len(view) + CHUNK_OVERHEAD_BYTES
        if chunk_type != b"pHYs":
            chunks.insert(0, serialize_chunk(chunk_type, bytes(view)))
    return b"".join([data[:HEADER_END], *chunks, memoryview(data)[start:]])


def _serialize_text(entry: TextEntry) -> bytes:
    keyword, text = entry.keyword.encode("latin-1"), entry.text.encode()
    has_translation = entry.language or entry.translated_keyword
    if entry.text.isascii() and entry.keyword != XMP_KEYWORD and not has_translation:
        return serialize_chunk(b"tEXt", keyword + b"\0" + text)
    header = keyword + bytes(3) + entry.language + b"\0" + entry.translated_keyword + b"\0"
    return serialize_chunk(b"iTXt", header + text)
