"""AVIF through libavif, and HEIC through the optional pillow-heif, whose wheels are GPL."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import pyvips

from recsal.array_types import Pixels
from recsal.image.cicp import Cicp
from recsal.image.geometry import Box, get_image_box, intersect_boxes
from recsal.image.icc import matches_channel_count
from recsal.photo.decoders.header import ImageHeader
from recsal.photo.decoders.samples import expand_to_16_bits
from recsal.photo.formats.heif import HeifContainer
from recsal.photo.formats.heif_writing import extract_image, serialize_heif
from recsal.photo.metadata.record import (
    DEPTH_MAP_LOSS,
    FRAMES_LOSS,
    GAIN_MAP_LOSS,
    MOTION_VIDEO_LOSS,
)
from recsal.photo.orientation import orient_pair, orient_pixels

# The EXIF orientation by counterclockwise quarter turns (`irot`), then by `imir` axis.
ORIENTATIONS = (
    {None: 1, 0: 4, 1: 2},
    {None: 8, 0: 5, 1: 7},
    {None: 3, 0: 2, 1: 4},
    {None: 6, 0: 7, 1: 5},
)
# By a substring of an auxiliary image's type. Alpha is decoded.
AUXILIARY_IMAGE_LOSSES = {
    b"alpha": None,
    b"auxid:1": None,
    b"gainmap": GAIN_MAP_LOSS,
    b"depth": DEPTH_MAP_LOSS,
    b"auxid:2": DEPTH_MAP_LOSS,
    b"": "the auxiliary images",
}
UNSUPPORTED_FEATURE_MESSAGE = re.compile(r"unsupported|not implemented|reformat failed", re.I)
IMAGE_ITEM_TYPES = (b"av01", b"hvc1", b"grid", b"iovl", b"iden")


def import_pillow_heif() -> ModuleType:
    try:
        import pillow_heif
    except ImportError as error:
        raise ValueError("HEIC needs an extra: install recsal[heic]") from error
    module: ModuleType = pillow_heif
    return module


def read_header(data: bytes, format: str) -> ImageHeader:
    container = HeifContainer(data)
    properties = dict(container.list_properties(container.primary_id))
    quarter_turns = int.from_bytes(properties.get(b"irot", b"")) & 3
    mirror_axis = int.from_bytes(properties[b"imir"]) & 1 if b"imir" in properties else None
    orientation = ORIENTATIONS[quarter_turns][mirror_axis]
    cicp, losses = container.get_cicp(), _list_losses(container)
    with _translate_errors():
        if format == "avif":
            import imagecodecs

            info: Any = imagecodecs.avif_info(_extract_primary_image(container), index=0)
            shape = orient_pair(_get_clean_aperture(container, info["shape"]).shape, orientation)
            is_gray, has_alpha = info["pixelformat"].name == "YUV400", info["hasalpha"]
            bit_depth, profile = info["bitspersample"], info["iccprofile"]
            cicp = cicp or Cicp(int(info["primaries"]), int(info["transfer"]))
        else:
            image = import_pillow_heif().open_heif(data, convert_hdr_to_8bit=False)
            shape = image.size[1], image.size[0]
            is_gray, has_alpha = not image.mode.startswith("RGB"), image.has_alpha
            bit_depth, profile = image.info["bit_depth"], image.info.get("icc_profile")
    # A monochrome image is decoded as RGB, unless its profile is for one channel.
    channel_count = 1 if is_gray and matches_channel_count(profile, 1) else 3
    band_count = channel_count + has_alpha
    return ImageHeader(shape, band_count, bit_depth, orientation, profile, cicp, losses=losses)


def decode(data: bytes, format: str, header: ImageHeader) -> Pixels:
    with _translate_errors():
        pixels = _decode_avif(data, header) if format == "avif" else _decode_heic(data, header)
    layers = np.atleast_3d(expand_to_16_bits(pixels, header.bit_depth))
    if layers.shape[2] < header.band_count:
        return layers.take([0, 0, 0, 1][: header.band_count], 2)
    return pixels


def _decode_avif(data: bytes, header: ImageHeader) -> Pixels:
    """libavif leaves cropping, rotation and mirroring to its caller."""
    import imagecodecs

    container = HeifContainer(data)
    pixels = imagecodecs.avif_decode(
        _extract_primary_image(container), index=0, numthreads=pyvips.concurrency_get()
    )
    aperture = _get_clean_aperture(container, pixels.shape)
    return orient_pixels(np.ascontiguousarray(pixels[aperture.slices]), header.orientation)


def _extract_primary_image(container: HeifContainer) -> bytes:
    """Remove image groups: libavif rejects a whole file for a group that it cannot parse."""
    if b"grpl" not in container.meta_boxes or container.primary_id not in container.item_types:
        return container.data
    return serialize_heif(extract_image(container))


def _decode_heic(data: bytes, header: ImageHeader) -> Pixels:
    image = import_pillow_heif().open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    pixels = np.array(image)
    if image.premultiplied_alpha:
        opacity = np.maximum(pixels[..., -1:], 1, dtype=np.float32)
        white_level = 2**header.bit_depth - 1
        pixels[..., :-1] = np.rint(np.minimum(pixels[..., :-1] / opacity, 1) * white_level)
    return pixels


def _get_clean_aperture(container: HeifContainer, shape: tuple[int, ...]) -> Box:
    """Return the part of the stored image that is displayed."""
    image_box = get_image_box((shape[0], shape[1]))
    payload = dict(container.list_properties(container.primary_id)).get(b"clap", b"")
    if len(payload) != 32 or not all((values := struct.unpack(">8i", payload))[1::2]):
        return image_box
    # Four fractions: the size, and the offset of its center from the image's.
    width, height, offset_x, offset_y = np.divide(values[::2], values[1::2])
    left, top = int((shape[1] - width) / 2 + offset_x), int((shape[0] - height) / 2 + offset_y)
    box = intersect_boxes(Box(left, top, left + round(width), top + round(height)), image_box)
    return box if all(box.shape) else image_box


def _list_losses(container: HeifContainer) -> tuple[str, ...]:
    losses: list[str | None] = []
    dependent_ids = {container.primary_id}
    for reference_type, from_id, to_ids in container.references:
        if reference_type == b"dimg":
            dependent_ids.update(to_ids)
        elif reference_type in (b"thmb", b"auxl"):
            dependent_ids.add(from_id)
        if reference_type == b"auxl" and container.primary_id in to_ids:
            name = dict(container.list_properties(from_id)).get(b"auxC", b"")
            losses.append(next(loss for key, loss in AUXILIARY_IMAGE_LOSSES.items() if key in name))
    for item_id, item_type in container.item_types.items():
        if item_type == b"tmap":
            losses.append(GAIN_MAP_LOSS)
        elif item_type in IMAGE_ITEM_TYPES and item_id not in dependent_ids:
            losses.append(FRAMES_LOSS)
    losses += [FRAMES_LOSS] * (b"moov" in container.file_boxes)
    losses += [MOTION_VIDEO_LOSS] * (b"mpvd" in container.file_boxes)
    return tuple(filter(None, losses))


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, IndexError, RuntimeError, SyntaxError, ValueError) as error:
        if isinstance(error.__cause__, ImportError):
            raise
        reason = " ".join(str(error).split())
        is_unsupported = UNSUPPORTED_FEATURE_MESSAGE.search(reason)
        problem = "it uses an unsupported feature" if is_unsupported else "it is damaged"
        raise ValueError(f"{problem} ({reason})") from error
