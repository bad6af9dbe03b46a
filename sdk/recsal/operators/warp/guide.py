"""Patch features, and an initial estimate of them inside the hole that continues straight lines."""

from enum import IntEnum

import cv2
import numpy as np

from recsal import _kernels
from recsal.array_types import BoolMask, CoverageMask, FeatureImage, RgbImage
from recsal.image.geometry import compute_bounding_box, expand_box, get_image_box, intersect_boxes
from recsal.image.morphology import KERNEL_3X3, blur_masked, interpolate_push_pull

TEXTURE_SIGMA_PX = 1.3
TEXTURE_LUT = np.rint(10 * np.sqrt(np.arange(256))).astype(np.uint8)  # of |Laplacian|
TEXTURE_GAIN = 1.1
ENDPOINT_CONTEXT_PX = 8
ENDPOINT_SIGMA_PX = 1.0
MIN_LINE_STRENGTH, FULL_LINE_STRENGTH = 0.7, 2.2  # contrast across a chord over that along it
MAX_LINE_ALPHA = 0.9
BOUNDARY_ALPHA, BOUNDARY_DECAY_PX = 0.7, 5


class PixelState(IntEnum):
    KNOWN = 0
    HOLE = 1
    IGNORED = 2


def compute_features(image: RgbImage, unknown_mask: BoolMask) -> FeatureImage:
    """Append local texture energy, without which a smooth patch is any texture's best match."""
    laplacian = cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
    energy = cv2.LUT(cv2.convertScaleAbs(laplacian), TEXTURE_LUT)
    valid_mask = cv2.dilate(unknown_mask.view(np.uint8), KERNEL_3X3) == 0
    features = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), np.uint8)
    texture = blur_masked(energy, valid_mask, TEXTURE_SIGMA_PX)
    features[..., 3] = cv2.convertScaleAbs(texture, alpha=TEXTURE_GAIN)
    return features


def fill_hole(features: FeatureImage, hole_mask: BoolMask, ignored_mask: BoolMask) -> CoverageMask:
    """Interpolate `features` in place across the hole, along the edges that meet it.

    Returns:
        The estimate's opacity over patch votes, which is high on lines and near the boundary.
    """
    box = expand_box(compute_bounding_box(hole_mask.view(np.uint8)), ENDPOINT_CONTEXT_PX)
    slices = intersect_boxes(box, get_image_box(hole_mask.shape)).slices
    crop, hole = features[slices], hole_mask[slices]
    states = ignored_mask[slices] * np.uint8(PixelState.IGNORED)
    states[hole] = PixelState.HOLE
    # An endpoint is compared with its neighbors, some of which lie in the hole.
    smoothed = blur_masked(crop, states == PixelState.KNOWN, ENDPOINT_SIGMA_PX)
    samples = np.asarray(
        cv2.copyTo(smoothed, hole.view(np.uint8), crop.astype(np.float32)), np.float32
    )
    rows, columns = np.nonzero(hole)
    sums = _kernels.interpolate_directions(samples, smoothed, states)[rows, columns]
    has_chord = sums[:, -1] > 0
    means = sums[:, :-1] / np.maximum(sums[:, -1:], np.finfo(np.float32).tiny)
    if not has_chord.all():
        known_mask = ~(hole_mask | ignored_mask)
        if known_mask[slices].any():
            fallback = interpolate_push_pull(crop, known_mask[slices])
        else:  # the hole is enclosed by ignored pixels
            fallback = interpolate_push_pull(features, known_mask)[slices]
        means[~has_chord, :-1] = fallback[rows[~has_chord], columns[~has_chord]]
    crop[rows, columns] = np.rint(means[:, :-1]).clip(0, 255)

    opacity = np.interp(means[:, -1], (MIN_LINE_STRENGTH, FULL_LINE_STRENGTH), (0, MAX_LINE_ALPHA))
    depth = cv2.distanceTransform(hole.view(np.uint8), cv2.DIST_L2, 3)[rows, columns]
    opacity = np.maximum(opacity, BOUNDARY_ALPHA * np.exp(-depth / BOUNDARY_DECAY_PX))
    alpha = np.zeros(hole_mask.shape, np.uint8)
    alpha[slices][rows, columns] = 255 * opacity
    return np.asarray(cv2.dilate(alpha, KERNEL_3X3), np.uint8)
