"""Mask morphology, and interpolation across holes."""

import cv2
import numpy as np

from recsal.array_types import BoolMask, CoverageMask, FloatImage, IntArray, Pixels
from recsal.image.geometry import Point

KERNEL_3X3 = np.ones((3, 3), np.uint8)
GAUSSIAN_RADIUS_SIGMAS = 2.5
PYRAMID_WEIGHT_EPSILON, BLUR_WEIGHT_EPSILON = 1e-12, 1e-6


def interpolate_push_pull(values: Pixels, weights: BoolMask | FloatImage) -> FloatImage:
    """Keep (h, w, C) `values` where the (h, w) `weights` are 1, and interpolate elsewhere."""
    weights = np.atleast_3d(weights).astype(np.float32)
    pyramid = [np.dstack([values * weights, weights])]
    while max(pyramid[-1].shape[:2]) > 1:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    top = pyramid.pop()
    filled = top[..., :-1] / np.maximum(top[..., -1:], PYRAMID_WEIGHT_EPSILON)
    for depth, level in reversed(list(enumerate(pyramid))):
        # A coarse pixel averages more fine ones, so a smaller weight determines it.
        gain = np.minimum(2.0**depth, 1 / np.maximum(level[..., -1:], PYRAMID_WEIGHT_EPSILON))
        coarse = np.atleast_3d(cv2.pyrUp(filled, dstsize=level.shape[1::-1]))
        filled = level[..., :-1] * gain + (1 - level[..., -1:] * gain) * coarse
    return np.asarray(filled)


def blur_masked(values: Pixels, mask: BoolMask, sigma_px: float) -> FloatImage:
    """Return the Gaussian-weighted mean of `values` inside `mask`, or 0 far from it."""
    kernel_size = (2 * round(GAUSSIAN_RADIUS_SIGMAS * sigma_px) + 1,) * 2
    masked = cv2.copyTo(values, mask.view(np.uint8)).astype(np.float32, copy=False)
    total, weight = (
        np.asarray(cv2.GaussianBlur(image, kernel_size, sigma_px), np.float32)
        for image in (masked, mask.astype(np.float32))
    )
    weight += BLUR_WEIGHT_EPSILON
    return np.asarray(total / cv2.merge([weight] * np.atleast_3d(values).shape[2]), np.float32)


def dilate[Mask: (BoolMask, CoverageMask)](mask: Mask, radius_px: int) -> Mask:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)
    return cv2.dilate(mask.view(np.uint8), disc).view(mask.dtype)


def compute_inscribed_radius(mask: CoverageMask) -> float:
    """Return the radius of the largest disc that fits inside a uint8 mask."""
    return float(cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3).max())


def find_innermost_point(mask: CoverageMask) -> Point:
    """Return the center of the largest disc that fits inside a uint8 mask."""
    x, y = cv2.minMaxLoc(cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3))[3]
    return Point(x - 1, y - 1)


def label_components(mask: BoolMask) -> tuple[int, IntArray]:
    """Return the label count and each pixel's label. The background has the label 0."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    return count, np.asarray(labels, np.int32)


def fill_holes(mask: BoolMask) -> BoolMask:
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, (1,), cv2.FILLED) > 0
