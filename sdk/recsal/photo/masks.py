"""Conversion of any mask that a caller passes to uint8 coverage of the upright photo."""

from collections.abc import Sequence
from numbers import Number
from typing import TypeGuard, cast

import cv2
import numpy as np

from recsal.array_types import CoverageMask, Pixels
from recsal.errors import MaskError
from recsal.image.color import get_white_level
from recsal.image.geometry import Box, Shape, get_image_box, has_same_aspect_ratio, intersect_boxes
from recsal.image.resize import resize
from recsal.photo.decoding import EncodedImage
from recsal.photo.loading import FLOAT_RANGE_TOLERANCE, MAX_PIXELS, PhotoSource
from recsal.photo.sources import open_image

type MaskSource = PhotoSource | Box | list[MaskSource]

MASK_NOISE_THRESHOLD = 8  # of 255: lower coverage must not widen an edit
JPEG_RINGING_THRESHOLD = 64  # of 255: the amplitude of JPEG artifacts beside a hard edge
MIN_BINARY_FRACTION = 0.95  # of the opaque pixels, for an image to count as black and white
MAX_UNIT_SCALE_VALUE = 1.5  # a mask whose maximum is lower is on the scale 0..1


def read_mask(source: MaskSource, shape: Shape, max_pixels: int = MAX_PIXELS) -> CoverageMask:
    """Read a mask.

    Args:
        source: An image with the photo's aspect ratio, a box, or a list of masks to unite.
        shape: The upright photo's (height, width).
        max_pixels: The largest accepted height times width of an image.

    Returns:
        A new array of `shape`.

    Raises:
        MaskError: `source` cannot be read, is ambiguous, or does not fit the photo.
        TooLargeError: It has more than `max_pixels` pixels.
    """
    if _is_mask_list(source):
        union = np.zeros(shape, np.uint8)
        for item in source:
            np.maximum(union, read_mask(item, shape, max_pixels), out=union)
        return union
    if isinstance(source, tuple | list):
        coverage = np.zeros(shape, np.uint8)
        coverage[clip_box_to_image(cast(Box, source), shape).slices] = 255
        return coverage
    image = open_image(source, max_pixels, MaskError)
    mask_shape = image.shape[0], image.shape[1]
    if not has_same_aspect_ratio(mask_shape, shape):
        is_rotated = has_same_aspect_ratio(mask_shape[::-1], shape)
        raise MaskError(
            f"the mask is {mask_shape[1]}x{mask_shape[0]} and the photo {shape[1]}x{shape[0]}, "
            f"another aspect ratio{': it looks rotated; masks are upright' * is_rotated}"
        )
    coverage = _decode_coverage(image) if isinstance(image, EncodedImage) else _to_coverage(image)
    return _resize_coverage(coverage, shape)


def read_protected_mask(
    keep: MaskSource | None, shape: Shape, max_pixels: int
) -> CoverageMask | None:
    """Read the option `keep`. An error names it, since a call can have two masks."""
    try:
        return None if keep is None else read_mask(keep, shape, max_pixels)
    except (MaskError, TypeError) as error:
        raise type(error)(f"keep: {error}") from error


def copy_mask_source(source: MaskSource | None, max_pixels: int) -> object:
    """Return the same mask, undecoded, and unaffected by later writes to the caller's array."""
    if _is_mask_list(source):
        return [copy_mask_source(item, max_pixels) for item in source]
    if source is None or isinstance(source, tuple | list):
        return source and tuple(source)
    image = open_image(source, max_pixels, MaskError)
    return image if isinstance(image, EncodedImage) else image.copy()


def clip_box_to_image(corners: Box, shape: Shape) -> Box:
    """Round a box and clip it. Raise MaskError if it is invalid or outside the image."""
    try:
        box = Box(*(round(corner) for corner in corners))
    except (TypeError, ValueError, OverflowError) as error:
        raise MaskError(
            f"a box must be four numbers (x0, y0, x1, y1), got {corners!r:.80}"
        ) from error
    if max(corners) <= 1 and box != tuple(corners):
        raise MaskError(f"the box {tuple(corners)} looks like fractions: give it in pixels")
    clipped_box = intersect_boxes(box, get_image_box(shape))
    if not all(clipped_box.shape):
        raise MaskError(
            f"the box {tuple(corners)} covers no pixel of the {shape[1]}x{shape[0]} photo"
        )
    return clipped_box


def _is_mask_list(source: object) -> TypeGuard[Sequence[MaskSource]]:
    """Return whether `source` is a sequence of masks. A sequence of numbers is a box."""
    return isinstance(source, tuple | list) and not any(
        isinstance(item, Number) or getattr(item, "ndim", None) == 0 for item in source
    )


def _decode_coverage(file: EncodedImage) -> CoverageMask:
    pixels = file.decode()
    coverage = _to_coverage(~pixels[..., :4].max(2) if file.header.is_cmyk else pixels)
    if file.format != "jpeg":
        return coverage
    limits = JPEG_RINGING_THRESHOLD, 255 - JPEG_RINGING_THRESHOLD
    lookup_table = np.interp(np.arange(256), limits, (0, 255)).astype(np.uint8)
    return np.asarray(cv2.LUT(coverage, lookup_table), np.uint8)


def _resize_coverage(coverage: CoverageMask, shape: Shape) -> CoverageMask:
    if coverage.shape == shape:
        return coverage
    resized = resize(coverage, shape)
    if coverage.size > resized.size:
        return resized
    # Interpolation alone would extend the mask beyond its nonzero pixels.
    support = cv2.resize(coverage, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(cv2.copyTo(resized, support), np.uint8)


def _to_coverage(pixels: Pixels) -> CoverageMask:
    samples = _to_uint8(np.atleast_3d(pixels))
    bands: list[Pixels] = list(cv2.split(samples)) if samples.shape[2] > 1 else [samples[..., 0]]
    alpha = bands.pop() if len(bands) in (2, 4) else None
    coverage = bands[0] if len(bands) == 1 else np.maximum.reduce(bands)
    is_brush_layer = len(bands) > 1 and any(
        cv2.norm(band, coverage, cv2.NORM_INF) > JPEG_RINGING_THRESHOLD for band in bands
    )
    if alpha is not None and alpha.min() < 255:
        if _is_black_and_white(coverage, alpha):
            coverage = cv2.multiply(coverage, alpha, scale=1 / 255)
        else:
            coverage, is_brush_layer = alpha, True
    peak = int(coverage.max())
    if 1 < peak <= MASK_NOISE_THRESHOLD and pixels.dtype.kind in "iu":
        raise MaskError(
            f"the mask reaches only {peak} of 255: if it holds labels, pick one, as mask == 1"
        )
    # The peak of a 0/1 mask, or of a colored or translucent brush, means full coverage.
    if peak == 1 or (is_brush_layer and peak > MASK_NOISE_THRESHOLD):
        coverage = cv2.convertScaleAbs(coverage, alpha=255 / peak)
    return np.asarray(
        cv2.threshold(coverage, MASK_NOISE_THRESHOLD, 0, cv2.THRESH_TOZERO)[1], np.uint8
    )


def _is_black_and_white(levels: Pixels, alpha: Pixels) -> bool:
    """Return whether this is a binary mask with some transparent parts, not a brush layer."""
    opaque_levels = levels[alpha > 127]
    black_count = np.count_nonzero(opaque_levels < JPEG_RINGING_THRESHOLD)
    white_count = np.count_nonzero(opaque_levels > 255 - JPEG_RINGING_THRESHOLD)
    min_count = max(MIN_BINARY_FRACTION * opaque_levels.size, levels.size / 2)
    return bool(black_count and white_count and black_count + white_count > min_count)


def _to_uint8(values: Pixels) -> Pixels:
    if values.dtype == bool:
        return values.view(np.uint8)
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "fiu":
        raise MaskError(f"a mask must hold booleans or numbers, got {values.dtype}")
    minimum, maximum = float(values.min()), float(values.max())
    if not np.isfinite([minimum, maximum]).all():
        raise MaskError("the mask holds NaN or infinity")
    full_scale = 1 if maximum < MAX_UNIT_SCALE_VALUE else 255
    if values.dtype == np.uint16 and maximum > 255:
        full_scale = get_white_level(values.dtype)
    tolerance = FLOAT_RANGE_TOLERANCE * full_scale
    if minimum < -tolerance or maximum > full_scale + tolerance:
        raise MaskError(f"the mask ranges from {minimum:.4g} to {maximum:.4g}: use 0..1 or 0..255")
    scaled: Pixels = np.rint(values * np.float32(255 / full_scale)).clip(0, 255).astype(np.uint8)
    if full_scale != 255 or values.dtype.kind == "f":
        scaled[scaled <= MASK_NOISE_THRESHOLD] = 0  # on these scales, not labels or a 0/1 mask
    return scaled
