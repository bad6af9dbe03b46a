"""Alpha mattes that keep the mask's outline from showing in an edit."""

from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from recsal.array_types import BoolMask, FloatImage
from recsal.image.morphology import (
    KERNEL_3X3,
    compute_inscribed_radius,
    dilate,
    interpolate_push_pull,
)
from recsal.image.opponent import SRGB_TO_OPPONENT
from recsal.image.roi import Roi, RoiArray
from recsal.operators.base import RegionContext

MAX_WORKING_RADIUS_PX = 24  # regions with a larger inscribed radius are downscaled to this
MAX_WORKING_AREA_PX = 128 * 128
PADDING_PX = 6
OUTLINE_WIDTH_PX = 2
LOCAL_MEAN_KERNEL_SIZE_PX, LOCAL_MEAN_SIGMA_PX = 13, 1.8
EDGE_COLOR_DISTANCE = 0.12  # an edge of this contrast hides a discontinuity in the matte
MATTE_RAMP_FRACTION = 0.3  # of the inscribed radius
# Each pair is the start and the width of a linear ramp from 0 to 1.
LOCAL_EDGE_RAMP, MEAN_EDGE_RAMP = (0.3, 0.4), (0.5, 0.2)


class _DownscaledRegion(NamedTuple):
    roi: Roi
    mask: BoolMask
    colors: FloatImage  # in the opponent color space
    depth: FloatImage  # the distance from the outline, relative to the inscribed radius


def estimate_matte(context: RegionContext) -> RoiArray:
    """Estimate the alpha of the object within the mask, for edits that adjust its color.

    Alpha is 1 where the mask's outline follows an image edge. Elsewhere it ramps up from the
    outline, and only on pixels that differ from the background.
    """
    roi, mask, colors, depth = _downscale_region(context)
    foreground = cv2.blur(interpolate_push_pull(colors, mask), (3, 3))
    background = interpolate_push_pull(cv2.blur(colors, (3, 3)), ~dilate(mask, OUTLINE_WIDTH_PX))
    contrast = cv2.dilate(_compute_contrast(foreground - background), KERNEL_3X3)

    outline = mask & dilate(~mask, OUTLINE_WIDTH_PX)
    color_step = _compute_local_mean(colors, mask) - _compute_local_mean(colors, ~dilate(mask, 1))
    edge_strength = cv2.blur(_compute_contrast(color_step), (3, 3))
    local_strength = interpolate_push_pull(edge_strength[..., None], outline)[..., 0]
    # A loose outline crosses some edges by chance, so the mean over the outline must be high too.
    mean_strength = edge_strength[outline].sum() / max(int(outline.sum()), 1)
    edge_alignment = _apply_ramp(local_strength, *LOCAL_EDGE_RAMP) * _apply_ramp(
        mean_strength, *MEAN_EDGE_RAMP
    )
    ramp = (depth / MATTE_RAMP_FRACTION).clip(0, 1)
    return RoiArray(
        np.asarray(edge_alignment + (1 - edge_alignment) * ramp * contrast, np.float32), roi
    )


def _downscale_region(context: RegionContext) -> _DownscaledRegion:
    radius = compute_inscribed_radius(context.mask.values)
    area = np.prod(context.mask.roi.box.shape)
    scale = min(MAX_WORKING_RADIUS_PX / radius, np.sqrt(MAX_WORKING_AREA_PX / area), 1)
    roi = context.mask.roi.scale(scale).expand(PADDING_PX)
    mask = context.mask.resample_alpha(roi) > 0
    distance = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
    colors = cv2.transform(context.working_image.read_srgb(roi), SRGB_TO_OPPONENT)
    depth = (distance - 1) / (radius * scale + 1 / MATTE_RAMP_FRACTION)
    return _DownscaledRegion(roi, mask, np.asarray(colors), depth)


def _compute_local_mean(colors: FloatImage, mask: BoolMask) -> FloatImage:
    """Return the Gaussian-weighted mean of the nearby `colors` that lie in `mask`."""
    weights = mask.astype(np.float32)[..., None]
    kernel_size = (LOCAL_MEAN_KERNEL_SIZE_PX,) * 2
    blurred = cv2.GaussianBlur(
        np.dstack([colors * weights, weights]), kernel_size, LOCAL_MEAN_SIGMA_PX
    )
    return np.asarray(blurred[..., :3] / (blurred[..., 3:] + 1e-9))


def _compute_contrast(color_difference: MatLike) -> MatLike:
    """Return the squared color distance relative to EDGE_COLOR_DISTANCE, clipped to 1."""
    return np.asarray((np.square(color_difference).sum(2) / EDGE_COLOR_DISTANCE**2).clip(max=1))


def _apply_ramp(values: FloatImage | np.floating, start: float, width: float) -> MatLike:
    return np.asarray(np.clip((values - start) / width, 0, 1))
