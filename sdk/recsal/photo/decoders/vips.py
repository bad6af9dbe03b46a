"""PNG, TIFF, WebP and GIF, through libvips."""

from typing import Any

import numpy as np
import pyvips

from recsal.array_types import Pixels
from recsal.photo.decoders.header import ImageHeader
from recsal.photo.decoders.samples import expand_limited_range
from recsal.photo.formats import gif, png, png_metadata, tiff
from recsal.photo.metadata.ifd import read_ifd
from recsal.photo.metadata.record import FRAMES_LOSS
from recsal.photo.orientation import normalize_orientation, orient_pair, orient_pixels

LAB_INTERPRETATIONS = ("lab", "labs", "labq")  # decoded as 16-bit sRGB
BIT_DEPTHS = {"uchar": 8, "ushort": 16}  # by band format; floats have 32 or more


def get_error_reason(error: pyvips.Error) -> str:
    return str(error.detail.strip() or error.message).splitlines()[0].split(": ", 1)[-1]


def open_vips_image(data: bytes, format: str, **options: Any) -> pyvips.Image:
    """Callers do not keep the result: freeing it takes locks that a fork cannot wait for."""
    pyvips.vips_lib.vips_error_clear()  # the global buffer holds the warnings of earlier files
    load = getattr(pyvips.Image, f"{format}load_source")
    # Sequential access needs no temporary file.
    return load(pyvips.Source.new_from_memory(data), access="sequential", **options)


def to_array(image: pyvips.Image) -> Pixels:
    shape = (image.height, image.width, image.bands)
    return np.reshape(image.numpy(), shape if image.bands > 1 else shape[:2])


def read_header(data: bytes, format: str) -> ImageHeader:
    losses, cicp, extra_channel_count, frame_count = [], None, 0, 1
    if format == "tiff":
        tiff.check_not_raw(data, root := read_ifd(data))
        tiff.check_decodable(data, root)
        if extra_channel_count := tiff.count_extra_channels(root):
            losses.append("the spare channels")
    elif format == "png":
        cicp, frame_count = png.get_cicp(png.read_color_chunks(data)), png.count_frames(data)
    image = _open(data, format)
    if (_get_field(image, "n-pages") or frame_count) > 1:
        losses.append(FRAMES_LOSS)
    is_lab = image.interpretation in LAB_INTERPRETATIONS
    if is_lab:
        losses.append("the Lab color space, so it is in sRGB")
    orientation = normalize_orientation(_get_field(image, "orientation"))
    if format == "png" and orientation == 1:
        orientation = png_metadata.read_orientation(data)  # libvips misses EXIF after the pixels
    return ImageHeader(
        orient_pair((image.height, image.width), orientation),
        (3 if image.coding == "labq" else image.bands) - extra_channel_count,
        16 if is_lab else BIT_DEPTHS.get(image.format, 32),
        orientation,
        gif.read_icc_profile(data) if format == "gif" else _get_field(image, "icc-profile-data"),
        cicp,
        image.interpretation == "cmyk",
        tuple(losses),
    )


def decode(data: bytes, format: str, header: ImageHeader) -> Pixels:
    image = _open(data, format)
    if image.interpretation in LAB_INTERPRETATIONS:
        image = image.colourspace("rgb16")
    if image.bands > header.band_count:
        image = image[: header.band_count]
    pixels = to_array(image)
    if format == "png" and png.is_limited_range(png.read_color_chunks(data)):
        pixels = expand_limited_range(pixels)
    return orient_pixels(pixels, header.orientation)


def _open(data: bytes, format: str) -> pyvips.Image:
    # By default, libvips limits a PNG's text chunk count, and decodes a large WebP to disk.
    options = {"png": {"unlimited": True}, "webp": {"memory": True}}.get(format, {})
    return open_vips_image(data, format, fail_on="error", **options)


def _get_field(image: pyvips.Image, name: str) -> Any:
    return image.get(name) if image.get_typeof(name) else None
