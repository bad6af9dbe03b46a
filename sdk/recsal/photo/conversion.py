"""Conversion of pixels to the depth, color space and bands that an output format can hold."""

from typing import NamedTuple

import numpy as np

from recsal.array_types import Pixels
from recsal.image.color import ColorSpace, get_white_level, quantize
from recsal.photo.loading import Photo

STRIP_PIXELS = 1 << 20


class FormatCapabilities(NamedTuple):
    bit_depths: tuple[int, ...]
    channel_counts: tuple[int, ...]
    has_alpha: bool = True
    has_cicp: bool = False


CAPABILITIES = {
    "jpeg": FormatCapabilities((8,), (1, 3, 4), has_alpha=False),
    "png": FormatCapabilities((8, 16), (1, 3), has_cicp=True),
    "tiff": FormatCapabilities((8, 16), (1, 3, 4)),
    "webp": FormatCapabilities((8,), (3,)),
    "avif": FormatCapabilities((8, 10, 12), (1, 3), has_cicp=True),
    "heic": FormatCapabilities((8, 10, 12), (1, 3), has_cicp=True),
}


class ConvertedImage(NamedTuple):
    """(H, W, bands) pixels in the full range of uint8 or uint16, to be stored at `bit_depth`."""

    pixels: Pixels
    space: ColorSpace
    bit_depth: int


def convert_for_format(photo: Photo, format: str, losses: list[str]) -> ConvertedImage:
    """Convert `photo`, and add what the conversion discards to `losses`."""
    capabilities = CAPABILITIES[format]
    pixels, space = np.atleast_3d(photo.pixels), photo.space
    source_depth = _get_source_depth(photo)
    sufficient_depths = (depth for depth in capabilities.bit_depths if depth >= source_depth)
    bit_depth = next(sufficient_depths, capabilities.bit_depths[-1])
    if bit_depth < source_depth:
        losses.append(f"the depth beyond {bit_depth} bits")
    dtype = np.dtype(np.uint8 if bit_depth == 8 else np.uint16)
    loses_hdr = space.is_hdr and not space.profile and not capabilities.has_cicp
    if loses_hdr or space.channels not in capabilities.channel_counts:
        if space.needs_conversion:
            losses.append(f"the {'HDR range' if loses_hdr else 'color profile'}, so it is in sRGB")
        pixels, space = _convert_to_srgb(pixels, space, dtype), ColorSpace(3)
    pixels = _convert_dtype(pixels, dtype)
    if pixels.shape[2] > space.channels and not capabilities.has_alpha:
        pixels, alpha = np.split(pixels, [space.channels], 2)
        if alpha.min() < get_white_level(dtype):
            losses.append("the transparency, so it is on white")
            white = 0 if space.channels == 4 else 1
            opacity = alpha[..., :1] / np.float32(255)
            pixels = quantize(white + opacity * (pixels / np.float32(255) - white), dtype)
    return ConvertedImage(pixels, space, bit_depth)


def _get_source_depth(photo: Photo) -> int:
    """A float array counts as 16 bits: only a float file is known to hold more."""
    if photo.pixels.dtype == np.uint8:
        return 8
    return photo.file.header.bit_depth if photo.file else 16


def _convert_dtype(pixels: Pixels, dtype: np.dtype[np.generic]) -> Pixels:
    if pixels.dtype == dtype:
        return pixels
    return quantize(np.divide(pixels, get_white_level(pixels.dtype), dtype=np.float32), dtype)


def _convert_to_srgb(pixels: Pixels, space: ColorSpace, dtype: np.dtype[np.generic]) -> Pixels:
    """Convert in strips, which bounds the memory of the float intermediates."""
    alpha = pixels[..., space.channels :]
    result = np.empty((*pixels.shape[:2], 3 + alpha.shape[2]), dtype)
    row_count = max(STRIP_PIXELS // pixels.shape[1], 1)
    for top in range(0, len(pixels), row_count):
        rows = slice(top, top + row_count)
        result[rows, :, :3] = quantize(space.to_srgb(pixels[rows]), dtype)
    result[..., 3:] = _convert_dtype(alpha, dtype)
    return result
