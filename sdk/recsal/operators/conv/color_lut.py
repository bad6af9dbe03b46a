"""3D color lookup tables that initialize the conv operator.

A LUT depends on a pixel's color alone, so edges stay sharp. A spatially varying map would lower
the object's contrast.
"""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import FloatArray
from recsal.image.opponent import OPPONENT_TO_SRGB, SRGB_TO_OPPONENT

# Distances and brightness in this module are in the opponent color space.
LUT_SIZE = 13  # nodes along each sRGB axis
IDENTITY_LUT = np.moveaxis(np.mgrid[:LUT_SIZE, :LUT_SIZE, :LUT_SIZE], 0, -1).astype(np.float32) / (
    LUT_SIZE - 1
)
MEAN_SHIFT_BANDWIDTH = 0.12  # converges on one color cluster; the mean of several is desaturated
SHADOW_BRIGHTNESS = 0.35  # darker colors are brightened less, so that black does not turn gray
RETAINED_CHROMA_FRACTION = 0.05
BRIGHTNESS_EPSILON = 0.01
PIVOT_BRIGHTNESS_RANGE = (0.15, 0.85)
SURROUNDING_COLOR_DISTANCE = 0.25  # colors this close to the surrounding colors get little gain
SAMPLES_PER_NEIGHBOR = 8  # that distance is to the k-th nearest of 8k samples


class ColorLutOptions(NamedTuple):
    bandwidth: float  # of the first mean-shift step: more distant colors get less weight
    # The fractions of the brightness difference from the target color that remain, as shading.
    retained_highlight_fraction: float
    retained_shadow_fraction: float


def build_camouflage_lut(surrounding_colors: FloatArray, options: ColorLutOptions) -> FloatArray:
    """Build a LUT that moves each color to the nearest mode of (n, 3) sRGB samples."""
    palette = surrounding_colors @ SRGB_TO_OPPONENT.T
    source = target = IDENTITY_LUT.reshape(-1, 3) @ SRGB_TO_OPPONENT.T
    for bandwidth in (options.bandwidth, MEAN_SHIFT_BANDWIDTH, MEAN_SHIFT_BANDWIDTH):
        squared_norms = np.square(target).sum(1)[:, None] + np.square(palette).sum(1)
        weights = 1 / np.square(1 + (squared_norms - target @ (2 * palette.T)) / bandwidth**2)
        target = weights @ palette / weights.sum(1, keepdims=True)
    source_brightness, target_brightness = source[:, :1], target[:, :1]
    blend_weights = np.where(
        source_brightness > target_brightness,
        1 - options.retained_highlight_fraction,
        (1 - options.retained_shadow_fraction)
        * np.minimum(source_brightness / SHADOW_BRIGHTNESS, 1),
    )
    brightness = source_brightness + (target_brightness - source_brightness) * blend_weights
    chroma = target[:, 1:] * np.minimum(brightness / (target_brightness + BRIGHTNESS_EPSILON), 1)
    chroma = chroma + RETAINED_CHROMA_FRACTION * (source[:, 1:] - chroma)
    lut = np.hstack([brightness, chroma]) @ OPPONENT_TO_SRGB.T
    return np.asarray(lut.reshape(IDENTITY_LUT.shape), np.float32)


def build_contrast_lut(surrounding_colors: FloatArray, gain: float) -> FloatArray:
    """Build a LUT that increases contrast around the mean brightness of (n, 3) sRGB samples."""
    pivot = np.clip((surrounding_colors @ SRGB_TO_OPPONENT[0]).mean(), *PIVOT_BRIGHTNESS_RANGE)
    # The gain applies to the log-odds, so that no value clips.
    numerator = IDENTITY_LUT**gain / pivot ** (gain - 1)
    stretched = numerator / (numerator + (1 - IDENTITY_LUT) ** gain / (1 - pivot) ** (gain - 1))
    # Surrounding colors are preserved, or the background inside a loose mask would form a halo.
    source, palette = (
        colors.reshape(-1, 3) @ SRGB_TO_OPPONENT.T for colors in (IDENTITY_LUT, surrounding_colors)
    )
    neighbor_count = len(palette) // SAMPLES_PER_NEIGHBOR + 1
    distances = cv2.batchDistance(source, palette, cv2.CV_32F, K=neighbor_count)[0][:, -1]
    blend_weights = np.tanh(np.square(distances / SURROUNDING_COLOR_DISTANCE))
    blend_weights = blend_weights.reshape(*IDENTITY_LUT.shape[:3], 1)
    return np.asarray(IDENTITY_LUT + blend_weights * (stretched - IDENTITY_LUT), np.float32)
