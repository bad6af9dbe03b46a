"""The tags and chapters that an output keeps."""

import os
import re
import struct
from collections.abc import Mapping
from typing import BinaryIO

from av.container import InputContainer, OutputContainer
from av.stream import Stream

from recsal.photo.metadata.previews import contains_image, is_opaque_data
from recsal.photo.metadata.xmp import parse_packet, serialize_packet
from recsal.photo.metadata.xmp_previews import remove_previews

# These describe the source's encoding, so the muxer writes its own.
ENCODING_TAG_PATTERN = re.compile(
    r"major_brand|minor_version|compatible_brands|encoder|vendor_id|duration|alpha_mode|stereo_mode"
    r"|(bps|duration|number_of_\w+|_statistics_\w+)(-\w+)?",
    re.IGNORECASE,
)
# These can hold an image of the unedited video.
IMAGE_TAG_PATTERN = re.compile(r"artwork|cover_?art|picture|thumbnail|preview|xmp", re.IGNORECASE)
XMP_BOX_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")

# The tags that FFmpeg's QuickTime muxers write as standard atoms. Any other requires `mdta` keys.
COMMON_ATOM_TAGS = {
    *("album", "artist", "comment", "copyright", "creation_time", "date", "description", "genre"),
    *("keywords", "location", "timecode", "title"),
}
STANDARD_ATOM_TAGS = {
    "mov": COMMON_ATOM_TAGS | {"make", "model"},
    "mp4": COMMON_ATOM_TAGS | {"album_artist", "composer", "grouping", "lyrics", "synopsis"},
}
QUICKTIME_TRACK_TAGS = {"creation_time", "handler_name", "language", "name", "timecode", "title"}


def filter_tags(tags: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return the tags to copy, and the keys of those that may hold an image."""
    copied, image_keys = {}, []
    for key, value in tags.items():
        data = value.encode(errors="replace")
        if IMAGE_TAG_PATTERN.search(key) or contains_image(data) or is_opaque_data(data):
            image_keys.append(key)
        elif key.lower() == "creation_time":
            copied[key] = value.split(";")[0]  # FFmpeg joins the values of repeated tags
        elif not ENCODING_TAG_PATTERN.fullmatch(key):
            copied[key] = value
    return copied, image_keys


def select_muxer_options(container_format: str, source: InputContainer) -> dict[str, str]:
    """Return the options with which `container_format` stores all tags of `source`."""
    tags = {key.lower(): value for key, value in filter_tags(source.metadata)[0].items()}
    # FFmpeg reports a tag that has a language twice, as `key` and as `key-eng`.
    keys = {key for key, value in tags.items() if key[-4:-3] != "-" or tags.get(key[:-4]) != value}
    if keys <= STANDARD_ATOM_TAGS.get(container_format, keys):
        return {}
    return {"movflags": "use_metadata_tags"}


def copy_container_metadata(source: InputContainer, output: OutputContainer) -> list[str]:
    """Copy the tags and chapters. Return the losses."""
    tags, image_keys = filter_tags(source.metadata)
    output.metadata.update(tags)
    output.set_chapters(source.chapters())
    return [f"the tag {key!r}" for key in image_keys]


def copy_stream_metadata(source: Stream, output: Stream, keep_metadata: bool) -> list[str]:
    """Copy the disposition and the tags, or only the language tag. Return the losses."""
    output.disposition = source.disposition
    if not keep_metadata:
        output.metadata.update({"language": source.language} if source.language else {})
        return []
    tags, lost_keys = filter_tags(source.metadata)
    if output.container.format.name in STANDARD_ATOM_TAGS:
        lost_keys += [key for key in tags if key.lower() not in QUICKTIME_TRACK_TAGS]
    output.metadata.update(tags)
    return [f"the tag {key!r} of stream {source.index}" for key in lost_keys]


def append_unparsed_tags(file: BinaryIO, container_format: str, tags: dict[str, str]) -> list[str]:
    """Append the XMP packet, without its previews, to a complete file. Return the losses."""
    root, is_well_formed = parse_packet(tags.get("xmp", "").encode(errors="surrogateescape"))
    losses = [f"the tag {key!r}" for key in tags if key != "xmp"]
    if root is not None and is_well_formed and container_format in STANDARD_ATOM_TAGS:
        remove_previews(root, losses)
        payload = XMP_BOX_UUID + serialize_packet(root)
        file.seek(0, os.SEEK_END)
        file.write(struct.pack(">I4s", 8 + len(payload), b"uuid") + payload)
    elif "xmp" in tags:
        losses.append("the XMP data")
    return losses
