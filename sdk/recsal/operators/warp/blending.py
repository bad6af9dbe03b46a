"""From a field of cells to per-pixel offsets, and the smooth correction that hides their seams.

Rendering copies single pixels, so the finest detail is always the photo's own. The correction
replaces the lower frequencies with the patch vote, the guide and the colors on the hole's boundary.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recsal import _kernels
from recsal.array_types import BoolMask, FloatImage
from recsal.image.geometry import (
    Box,
    compute_bounding_box,
    expand_box,
    get_image_box,
    intersect_boxes,
    translate_box,
)
from recsal.image.morphology import blur_masked, interpolate_push_pull
from recsal.image.roi import to_hwc
from recsal.operators.warp.pyramid import (
    COST_SCALE,
    KNOWN_PIXEL_WEIGHT,
    PADDING_PX,
    PATCH_SIZE_PX,
    PyramidLevel,
)
from recsal.operators.warp.search import MatchField

RING_WIDTH_PX = 2
VOTE_WINDOW = np.array([0, 1, 6, 15, 15, 6, 1, 0], np.uint8)
DETAIL_SIGMA_PX = 0.9
SHADING_SIGMA_PX = 4.0
SHADING_ALPHA = 0.6
GUIDE_OUTLIER_LEVELS = 24
AGREEMENT_SIGMA_PX = 1.5
RIGID_GUIDE_ALPHA = 200  # of 255: from this opacity on, the flow weight is 0
BOUNDARY_WEIGHT = 0.7
BOUNDARY_OUTLIER_LEVELS = 50  # a larger difference is another object, and is not interpolated


class HoleFill(NamedTuple):
    """Arrays over `box` of the finest level, without its padding."""

    box: Box
    offsets: NDArray[np.int32]  # (h, w, 2)
    valid_mask: BoolMask  # where the offsets are defined
    correction: FloatImage  # in gray levels
    flow_weights: FloatImage  # 0 where a displacement would bend a line or open a seam
    patch_error: float  # the mean patch distance, in gray levels
    guide_error: float  # the mean difference between the vote and the guide, in gray levels


def blend_patches(level: PyramidLevel, field: MatchField, threads: int) -> HoleFill:
    """Return the fill that `field` gives. `level` must be the finest, and on the host."""
    box = _get_fill_box(level)
    ring_kernel = np.ones((2 * RING_WIDTH_PX + 1,) * 2, np.uint8)
    vote_mask = np.asarray(cv2.dilate(level.hole_mask, ring_kernel), np.uint8)
    votes = _kernels.vote_patches(
        level.features,
        level.cell_weights,
        level.origin,
        field,
        vote_mask,
        VOTE_WINDOW,
        None,
        threads,
    )
    voted, guide = (_crop_colors(image, box) for image in (votes, level.features))
    hole, valid_mask = level.hole_mask[box.slices].view(bool), vote_mask[box.slices].view(bool)

    # Each pixel takes the offset of the cell that is centered on it.
    x0, y0, stride = level.origin
    rows, columns = (
        ((np.arange(start, stop) - first - (PATCH_SIZE_PX - stride) // 2) // stride).clip(
            0, count - 1
        )
        for start, stop, first, count in zip(
            (box.y0, box.x0), (box.y1, box.x1), (y0, x0), field.shape, strict=False
        )
    )
    offsets = field[..., :2].take(rows, 0).take(columns, 1)
    valid_mask = valid_mask & (level.cell_weights.take(rows, 0).take(columns, 1) > 0)
    weights = valid_mask.astype(np.float32)
    copied = 255 * to_hwc(
        _kernels.copy_patches(level.features, 3, offsets[None], weights[None], (0, 0, 1, 1), box)
    )

    # Where the two differ much, their mean would look translucent, and the vote is a real patch.
    agreement = _compute_agreement(guide - voted, hole, GUIDE_OUTLIER_LEVELS) * hole
    line_alpha = level.guide_alpha[box.slices] * np.float32(1 / 255) * agreement
    target = cv2.blendLinear(guide, voted, line_alpha, 1 - line_alpha)
    # Away from lines the guide has no texture, so only its shading is used.
    shading = blur_masked(guide - target, hole, SHADING_SIGMA_PX)
    target += shading * (SHADING_ALPHA * agreement)[..., None]
    correction = blur_masked(target - copied, valid_mask, DETAIL_SIGMA_PX)
    ring_mask = valid_mask & (level.pixel_weights[box.slices] == KNOWN_PIXEL_WEIGHT)
    correction += _match_boundary(guide - copied - correction, ring_mask)

    hole_bytes = hole.view(np.uint8)
    return HoleFill(
        translate_box(box, -PADDING_PX, -PADDING_PX),
        offsets * valid_mask[..., None],
        valid_mask,
        np.asarray(cv2.copyTo(correction, valid_mask.view(np.uint8)), np.float32),
        (1 - level.guide_alpha[box.slices] / np.float32(RIGID_GUIDE_ALPHA)).clip(0) * hole,
        float(np.average(field[..., 2], weights=level.cell_weights > 0)) / COST_SCALE,
        float(np.mean(cv2.mean(cv2.absdiff(voted, guide), hole_bytes)[:3])),
    )


def blend_nearest_pixels(level: PyramidLevel) -> HoleFill:
    """Return the guide as the fill, for a photo in which no whole patch is a valid source."""
    box = _get_fill_box(level)
    hole = level.hole_mask[box.slices]
    _, labels = cv2.distanceTransformWithLabels(
        hole, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest = np.argwhere(hole == 0)[np.asarray(labels, np.int32) - 1]
    offsets = (nearest - np.moveaxis(np.indices(hole.shape), 0, -1))[..., ::-1].astype(np.int32)
    guide = _crop_colors(level.features, box)
    correction = guide - guide[nearest[..., 0], nearest[..., 1]]
    box = translate_box(box, -PADDING_PX, -PADDING_PX)
    error = float(guide.std())
    return HoleFill(
        box,
        offsets,
        np.ones(hole.shape, bool),
        correction,
        np.zeros(hole.shape, np.float32),
        error,
        error,
    )


def _get_fill_box(level: PyramidLevel) -> Box:
    image_box = expand_box(get_image_box(level.hole_mask.shape), -PADDING_PX)
    return intersect_boxes(
        expand_box(compute_bounding_box(level.hole_mask), RING_WIDTH_PX), image_box
    )


def _crop_colors(features: NDArray[np.uint8], box: Box) -> FloatImage:
    return cv2.cvtColor(features[box.slices], cv2.COLOR_RGBA2RGB).astype(np.float32)


def _match_boundary(residual: FloatImage, ring_mask: BoolMask) -> FloatImage:
    """Interpolate `residual` from the ring across the hole (membrane interpolation)."""
    agreement = _compute_agreement(residual, ring_mask, BOUNDARY_OUTLIER_LEVELS)
    return interpolate_push_pull(
        residual * agreement[..., None], ring_mask * np.float32(BOUNDARY_WEIGHT)
    )


def _compute_agreement(difference: FloatImage, mask: BoolMask, outlier_levels: float) -> FloatImage:
    """Return 1 where `difference` is locally small, 0.5 at `outlier_levels`, and 0 beyond."""
    magnitude = blur_masked(
        np.maximum.reduce(cv2.split(np.abs(difference))), mask, AGREEMENT_SIGMA_PX
    )
    return np.asarray(1 / (1 + np.square(np.square(magnitude / outlier_levels))), np.float32)
