"""Differences between two aligned frames that illumination does not explain."""

import cv2
import numpy as np

from recsal.array_types import (
    BoolMask,
    DoubleArray,
    FloatArray,
    FloatImage,
    IntArray,
    Pixels,
    RgbImage,
)
from recsal.image.color import get_white_level

CHANGE_THRESHOLD_LEVELS = 20  # of 255
ILLUMINATION_SAMPLE_COUNT = 4000
ILLUMINATION_REGULARIZER = 8 / 255  # of the white level
MIN_GAIN = 1e-3
BINS_PER_CHANNEL = 32
CROSS_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def estimate_illumination(reference: Pixels, image: Pixels) -> DoubleArray:
    """Return the 3x4 color transform, a gain and an offset per channel, from `reference`."""
    white_level = get_white_level(image.dtype)
    step = max(round(np.sqrt(image.size / 3 / ILLUMINATION_SAMPLE_COUNT)), 1)
    before, after = (
        pixels[::step, ::step].reshape(-1, 3).astype(np.float32) for pixels in (reference, image)
    )
    epsilon = ILLUMINATION_REGULARIZER * white_level
    gain = np.median((after + epsilon) / (before + epsilon), 0)
    # The line through the medians of the dark and the bright half also models flare and flashes.
    pairs = np.hstack([before, after])[np.argsort(before.sum(1))]
    dark, bright = (np.median(half, 0) for half in np.array_split(pairs.repeat(2, 0), 2))
    spans = (bright - dark).clip(0)
    slope = (spans[3:] + gain * epsilon) / (spans[:3] + epsilon)
    models: list[tuple[FloatArray, FloatArray]] = [
        (np.ones_like(gain), np.zeros_like(gain)),
        (gain, (gain - 1) * epsilon),
        (slope, dark[3:] - slope * dark[:3]),
    ]
    max_residual = CHANGE_THRESHOLD_LEVELS / 255 * white_level
    costs = [
        np.abs((before * scale + offset).clip(0, white_level) - after).clip(0, max_residual).sum()
        for scale, offset in models
    ]
    scale, offset = models[int(np.argmin(costs))]
    return np.column_stack([np.diag(scale), offset]).astype(np.float64)


def normalize_illumination(image: RgbImage, illumination: DoubleArray) -> RgbImage:
    """Return `image` under the reference's illumination."""
    inverse_gain = 1 / np.maximum(illumination.diagonal(), MIN_GAIN)
    matrix = np.column_stack([np.diag(inverse_gain), -illumination[:, 3] * inverse_gain])
    return np.asarray(cv2.transform(image, matrix), np.uint8)


def detect_changes(expected: RgbImage, image: RgbImage) -> BoolMask:
    """Return where `image` differs from `expected`, with one pixel of spatial tolerance."""
    low, high = cv2.erode(expected, CROSS_KERNEL), cv2.dilate(expected, CROSS_KERNEL)
    excess = cv2.max(cv2.subtract(image, high), cv2.subtract(low, image))
    is_changed = np.maximum.reduce(cv2.split(excess)) > CHANGE_THRESHOLD_LEVELS
    return np.asarray(cv2.medianBlur(is_changed.view(np.uint8), 3) > 0)


def compute_color_bins(image: RgbImage) -> IntArray:
    """Return each pixel's index into a flattened RGB histogram."""
    red, green, blue = cv2.split(image // (256 // BINS_PER_CHANNEL))
    return (red.astype(np.int32) * BINS_PER_CHANNEL + green) * BINS_PER_CHANNEL + blue


def compute_color_histogram(bins: IntArray) -> FloatImage:
    """Return, for each bin, the number of `bins` that equal it or one of its 26 neighbors."""
    counts = np.bincount(bins, minlength=BINS_PER_CHANNEL**3).astype(np.float32)
    volume = np.pad(counts.reshape((BINS_PER_CHANNEL,) * 3), 1)
    for _ in range(3):
        volume = np.moveaxis(volume[:-2] + volume[1:-1] + volume[2:], 0, -1)
    return volume.ravel()


def compute_fraction(mask: BoolMask, within: BoolMask) -> float:
    """Return the fraction of `within` that is in `mask`, or 0 if `within` is empty."""
    return int(np.count_nonzero(mask & within)) / max(int(np.count_nonzero(within)), 1)
