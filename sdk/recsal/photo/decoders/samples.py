"""Conversion of decoded samples to the full range of their dtype."""

import numpy as np

from recsal.array_types import Pixels
from recsal.image.color import quantize

LIMITED_RANGE_BLACK, LIMITED_RANGE_WHITE = 16, 235  # at 8 bits


def expand_to_16_bits(samples: Pixels, bit_depth: int) -> Pixels:
    """Scale uint16 samples of `bit_depth` in place, so that white is 65535.

    The high bits repeat in the low ones, so a right shift restores the original samples.
    """
    if samples.dtype == np.uint16 and bit_depth < 16:
        samples <<= 16 - bit_depth
        samples |= samples >> bit_depth
    return samples


def expand_limited_range(pixels: Pixels) -> Pixels:
    """Return `pixels` with the color bands expanded from video range. Alpha is unchanged."""
    scale, expanded = 256 ** (pixels.itemsize - 1), np.array(pixels)
    levels = np.arange(256 * scale) / scale - LIMITED_RANGE_BLACK
    lookup_table = quantize(levels / (LIMITED_RANGE_WHITE - LIMITED_RANGE_BLACK), pixels.dtype)
    bands = np.atleast_3d(expanded)
    color = bands[..., : 1 if bands.shape[2] < 3 else 3]
    color[:] = lookup_table[color]
    return expanded
