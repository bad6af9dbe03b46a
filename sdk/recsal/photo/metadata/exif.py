"""EXIF: which tags an edited file keeps, and their values for the upright image."""

from fractions import Fraction

import numpy as np

from recsal.image.geometry import Shape
from recsal.photo.metadata import ifd as types
from recsal.photo.metadata.ifd import EXIF_IFD, Entry, Ifd, read_ifd, serialize_tiff
from recsal.photo.metadata.previews import contains_image, is_base64_data, is_opaque_data
from recsal.photo.metadata.record import CENTIMETER, INCH, NO_UNIT, Metadata, Resolution
from recsal.photo.orientation import orient_pair, orient_point

PREFIX = b"Exif\0\0"
MAX_PREFIX_BYTES = 64
IMAGE_WIDTH, IMAGE_LENGTH, ORIENTATION = 256, 257, 274
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
XMP, IPTC, PHOTOSHOP_RESOURCES, ICC_PROFILE, PHOTOSHOP_LAYERS = 700, 33723, 34377, 34675, 37724
USER_COMMENT, SUBJECT_AREA, SUBJECT_LOCATION, PADDING = 37510, 37396, 41492, 59932
UNICODE_COMMENT_PREFIX = b"UNICODE\0"
MAX_RESOLUTION, MAX_RESOLUTION_DENOMINATOR = 400_000, 10_000  # their product fits 32 bits

# Each as (x, y): the image size and pixel dimensions, then the resolution and the focal plane's.
DIMENSION_TAG_PAIRS = ((IMAGE_WIDTH, IMAGE_LENGTH), (40962, 40963))
AXIS_TAG_PAIRS = (*DIMENSION_TAG_PAIRS, (X_RESOLUTION, Y_RESOLUTION), (41486, 41487))
# These describe how the source's pixels are stored, or point at data outside the directory.
LAYOUT_TAGS = {
    254, 255, 258, 259, 262, 263, 266, 273, *range(277, 282), 284, 288, 289, 292, 293, 317, 320,
    *range(322, 326), 330, 332, *range(338, 342), 347, 400, *range(512, 522), 529, 530, 532,
    32997, 32998, ICC_PROFILE, PADDING,
}  # fmt: skip
# Maker notes and their offset, DNG private data and original file, and Windows's thumbnail.
PREVIEW_TAGS = {37500, 59933, 50740, 50828, *range(0x5012, 0x503C)}
# Text in UTF-16 or a legacy encoding: UserComment, and Windows's title to subject.
ENCODED_TEXT_TAGS = {USER_COMMENT, *range(40091, 40096)}
# TransferFunction, GeoTIFF's transforms and keys, and rational polynomial coefficients.
NUMERIC_TABLE_TAGS = {301, 33550, 33922, 34264, 34735, 34736, 50844}


def read_exif_block(block: bytes, metadata: Metadata) -> None:
    """Merge a block into `metadata`. Writers put various prefixes before its TIFF header."""
    offsets = (block.find(signature, 0, MAX_PREFIX_BYTES) for signature in types.SIGNATURES)
    try:
        ifd = read_ifd(block[min((offset for offset in offsets if offset >= 0), default=0) :])
    except ValueError:
        if block.removeprefix(PREFIX).strip(b"\0"):
            metadata.losses.append("the damaged EXIF data")
        return
    if metadata.exif.entries or metadata.exif.children:
        _merge_directories(metadata.exif, ifd)
    else:
        metadata.exif = ifd


def _merge_directories(target: Ifd, source: Ifd) -> None:
    target.entries = source.entries | target.entries
    for tag, child in source.children.items():
        _merge_directories(target.children.setdefault(tag, Ifd(child.byte_order)), child)


def serialize_exif(ifd: Ifd) -> bytes:
    """Return an EXIF block without a prefix, or no bytes if `ifd` is empty."""
    return serialize_tiff(ifd) if ifd.entries or ifd.children else b""


def remove_unsafe_tags(root: Ifd, losses: list[str]) -> None:
    """Remove layout tags, previews and opaque data, and add the unexpected ones to `losses`."""
    for ifd in root.list_directories():
        # GPS and interoperability tags have their own numbering, which is below all of these.
        for tag in ifd.entries.keys() & (LAYOUT_TAGS | PREVIEW_TAGS):
            del ifd.entries[tag]
        if ifd.entries.pop(PHOTOSHOP_LAYERS, None):
            losses.append("the Photoshop layers")
        if tags := sorted(set(ifd.unreadable_tags) - LAYOUT_TAGS - PREVIEW_TAGS):
            losses.append(f"the damaged EXIF {describe_tags(tags)}")
        if tags := [tag for tag, entry in ifd.entries.items() if _may_hold_image(tag, entry)]:
            losses.append(f"the binary data in EXIF {describe_tags(tags)}")
            ifd.entries = {tag: entry for tag, entry in ifd.entries.items() if tag not in tags}


def describe_tags(tags: list[int], max_count: int = 8) -> str:
    names = [f"0x{tag:04X}" for tag in tags[:max_count]] + ["..."] * (len(tags) > max_count)
    return ("tag " if len(tags) == 1 else "tags ") + ", ".join(names)


def _may_hold_image(tag: int, entry: Entry) -> bool:
    if tag in NUMERIC_TABLE_TAGS and entry.values.itemsize > 1:
        return False
    is_bigtiff_integer = entry.values.itemsize == 8 and entry.values.dtype.kind != "f"
    value = entry.values.tobytes()
    if entry.type == types.IFD or is_bigtiff_integer or contains_image(value):
        return True
    if entry.type in (types.ASCII, types.UTF8) or tag in ENCODED_TEXT_TAGS:
        return is_base64_data(value)
    return is_opaque_data(value)


def orient_tags(root: Ifd, orientation: int, upright_shape: Shape) -> None:
    """Update the tags that refer to the stored image's axes."""
    if ORIENTATION in root.entries:
        root.entries[ORIENTATION] = Entry.create(types.SHORT, 1)
    if orientation == 1:
        return
    for ifd in root.list_directories():
        for tags in AXIS_TAG_PAIRS:
            entries = [ifd.entries.pop(tag, None) for tag in tags]
            for tag, entry in zip(orient_pair(tags, orientation), entries, strict=True):
                if entry:
                    ifd.entries[tag] = entry
        for tag in (SUBJECT_AREA, SUBJECT_LOCATION):
            # The center, then a circle's diameter or a rectangle's width and height.
            if len(values := ifd.get_integers(tag)) >= 2:
                last_pixel = upright_shape[1] - 1, upright_shape[0] - 1
                center = orient_point((values[0], values[1]), orientation, last_pixel)
                size = (
                    orient_pair((values[2], values[3]), orientation) if values[3:] else values[2:]
                )
                ifd.entries[tag] = Entry.create(types.SHORT, np.clip([*center, *size], 0, 0xFFFF))


def get_resolution(ifd: Ifd) -> Resolution | None:
    x, y = ifd.get_integers(X_RESOLUTION), ifd.get_integers(Y_RESOLUTION)
    unit = ifd.get_integer(RESOLUTION_UNIT) or INCH
    if len(x) != 2 or len(y) != 2 or min(*x, *y) <= 0 or unit not in (NO_UNIT, INCH, CENTIMETER):
        return None
    return Resolution(x[0] / x[1], y[0] / y[1], unit)


def set_default_resolution(ifd: Ifd, resolution: Resolution | None) -> None:
    """Store `resolution`, unless `ifd` already has one."""
    if resolution and not get_resolution(ifd) and max(resolution) <= MAX_RESOLUTION:
        for tag, value in ((X_RESOLUTION, resolution.x), (Y_RESOLUTION, resolution.y)):
            ratio = Fraction(value).limit_denominator(MAX_RESOLUTION_DENOMINATOR)
            ifd.entries[tag] = Entry.create(types.RATIONAL, ratio.as_integer_ratio())
        ifd.entries[RESOLUTION_UNIT] = Entry.create(types.SHORT, resolution.unit)


def set_default_user_comment(root: Ifd, text: str) -> bool:
    """Store `text` as UserComment, unless there is one. Return whether it was stored."""
    ifd = root.children.setdefault(EXIF_IFD, Ifd(root.byte_order))
    existing = ifd.entries.get(USER_COMMENT)
    if existing and existing.values.tobytes()[len(UNICODE_COMMENT_PREFIX) :].strip(b"\0 "):
        return False
    if text.isascii():
        value = b"ASCII\0\0\0" + text.encode()
    else:
        encoding = "utf-16-le" if root.byte_order == "<" else "utf-16-be"
        value = UNICODE_COMMENT_PREFIX + text.encode(encoding)
    ifd.entries[USER_COMMENT] = Entry.create(types.UNDEFINED, value)
    return True


def convert_user_comment(root: Ifd, byte_order: str) -> None:
    """Convert a UTF-16 UserComment to `byte_order`. Its type, UNDEFINED, is not byte-swapped."""
    for ifd in root.list_directories():
        value = entry.values.tobytes() if (entry := ifd.entries.get(USER_COMMENT)) else b""
        if root.byte_order != byte_order and value.startswith(UNICODE_COMMENT_PREFIX):
            text = value.removeprefix(UNICODE_COMMENT_PREFIX)
            swapped = np.frombuffer(text, np.uint16, len(text) // 2).byteswap().tobytes()
            ifd.entries[USER_COMMENT] = Entry.create(
                types.UNDEFINED, UNICODE_COMMENT_PREFIX + swapped
            )
