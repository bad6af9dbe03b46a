"""Preparation of a source file's metadata for an edited, upright file.

Every copy of the source image is removed, because it would show what the edit removed.
"""

import re

from recsal.image.geometry import Shape
from recsal.photo.metadata import exif, photoshop, xmp
from recsal.photo.metadata.previews import contains_image, is_base64_data
from recsal.photo.metadata.record import Metadata, Resolution, TextEntry, decode_text
from recsal.photo.metadata.xmp_previews import remove_previews
from recsal.photo.metadata.xmp_regions import orient_regions, reset_orientation
from recsal.photo.orientation import orient_pair

DUBLIN_CORE = "dc", "http://purl.org/dc/elements/1.1/"
XMP_BASIC = "xmp", "http://ns.adobe.com/xap/1.0/"
# The prefix, namespace, name and array type of the XMP property for each PNG keyword.
TEXT_KEYWORD_PROPERTIES = {
    "Title": (*DUBLIN_CORE, "title", "Alt"),
    "Author": (*DUBLIN_CORE, "creator", "Seq"),
    "Description": (*DUBLIN_CORE, "description", "Alt"),
    "Copyright": (*DUBLIN_CORE, "rights", "Alt"),
    "Software": (*XMP_BASIC, "CreatorTool", None),
}
COMMENT_KEYWORD = "Comment"
INVALID_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def sanitize_metadata(metadata: Metadata, orientation: int, upright_shape: Shape) -> None:
    """Remove previews from `metadata` and apply `orientation` to it. One XMP packet remains."""
    _extract_nested_blocks(metadata)
    photoshop.sanitize_resources(metadata, orientation)
    _extract_nested_blocks(metadata)  # again, for an EXIF block that was among the resources
    photoshop.sanitize_iptc(metadata)
    exif.remove_unsafe_tags(metadata.exif, metadata.losses)
    _sanitize_xmp(metadata, orientation, upright_shape)
    exif.orient_tags(metadata.exif, orientation, upright_shape)
    if resolution := metadata.resolution:
        x, y = orient_pair((resolution.x, resolution.y), orientation)
        metadata.resolution = Resolution(x, y, resolution.unit)
    metadata.comments = [
        comment for comment in metadata.comments if _is_safe(comment, "a comment", metadata)
    ]
    metadata.text_entries = [
        entry
        for entry in metadata.text_entries
        if _is_safe(entry.text.encode(), f"the PNG text {entry.keyword!r}", metadata)
    ]
    metadata.native_blocks = [
        block
        for block in metadata.native_blocks
        if _is_safe(block.data, block.description, metadata)
    ]


def _is_safe(value: bytes, description: str, metadata: Metadata) -> bool:
    if may_hold_image := contains_image(value) or is_base64_data(value):
        metadata.losses.append(f"the binary data in {description}")
    return not may_hold_image


def _extract_nested_blocks(metadata: Metadata) -> None:
    """Move XMP, IPTC and Photoshop resources from their TIFF tags to their own fields."""
    for ifd in metadata.exif.list_directories():
        if entry := ifd.entries.pop(exif.XMP, None):
            metadata.xmp_packets.append(entry.values.tobytes())
        if entry := ifd.entries.pop(exif.IPTC, None):
            photoshop.read_resources_or_iptc(entry.values.tobytes(), metadata)
        if entry := ifd.entries.pop(exif.PHOTOSHOP_RESOURCES, None):
            metadata.photoshop_resources += entry.values.tobytes()


def _sanitize_xmp(metadata: Metadata, orientation: int, upright_shape: Shape) -> None:
    packets = [packet for packet in metadata.xmp_packets if packet.strip(b"\0 \r\n")]
    parsed = [xmp.parse_packet(packet) for packet in packets]
    if not all(is_well_formed for _, is_well_formed in parsed):
        metadata.losses.append("the damaged part of the XMP data")
    roots = [root for root, _ in parsed if root is not None]
    metadata.xmp_packets = []
    if not roots:
        return
    root = roots[0]
    original = xmp.serialize_element(root)
    for other_root in roots[1:]:
        xmp.merge_packets(root, other_root)
    remove_previews(root, metadata.losses)
    if orientation != 1:
        orient_regions(root, orientation, upright_shape)
    # An orientation in XMP alone is not applied to the pixels, so it is still valid.
    if orientation != 1 or exif.ORIENTATION in metadata.exif.entries:
        reset_orientation(root)
    packet = packets[0].rstrip(b"\0")
    if xmp.serialize_element(root) != original or not xmp.is_plain_packet(packet):
        packet = xmp.serialize_packet(root)
    metadata.xmp_packets = [packet]


def convert_for_container(metadata: Metadata, container: str) -> None:
    """Move what `container` has no block for to EXIF or XMP, or else add it to the losses."""
    if container == "png":
        comments, metadata.comments = metadata.comments, []
        metadata.text_entries += [
            TextEntry(COMMENT_KEYWORD, decode_text(comment.rstrip(b"\0"))) for comment in comments
        ]
    else:
        _convert_text_entries(metadata)
    if container in ("jpeg", "png"):
        metadata.resolution = metadata.resolution or exif.get_resolution(metadata.exif)
    else:
        exif.set_default_resolution(metadata.exif, metadata.resolution)
        comment = "\n".join(decode_text(comment.rstrip(b"\0")) for comment in metadata.comments)
        if comment and not exif.set_default_user_comment(metadata.exif, comment):
            metadata.losses.append("the comment")
    if container in ("webp", "heif"):
        metadata.losses += ["the IPTC data"] * bool(metadata.iptc)
        metadata.losses += ["the Photoshop resources"] * bool(metadata.photoshop_resources)
    blocks = metadata.native_blocks
    metadata.losses += [block.description for block in blocks if block.container != container]
    metadata.native_blocks = [block for block in blocks if block.container == container]


def _convert_text_entries(metadata: Metadata) -> None:
    if not metadata.text_entries:
        return
    root = xmp.parse_or_create_root(metadata.xmp_packets)
    for keyword, text, *_ in metadata.text_entries:
        xmp_property = TEXT_KEYWORD_PROPERTIES.get(keyword.capitalize())
        if keyword.capitalize() == COMMENT_KEYWORD:
            metadata.comments.append(text.encode())
        elif (
            xmp_property
            and not INVALID_XML_CHARACTER.search(text)
            and xmp.add_default_property(root, *xmp_property, text)
        ):
            metadata.xmp_packets = [xmp.serialize_packet(root)]
        else:
            metadata.losses.append(f"the PNG text {keyword!r}")
    metadata.text_entries = []
