"""Color samples from a region and from its surroundings."""

import cv2
import numpy as np

from recsal.array_types import FloatArray
from recsal.image.morphology import compute_inscribed_radius
from recsal.operators.base import RegionContext

SAMPLE_COUNT = 600
# The surroundings extend by the larger of these multiples of the region's inscribed radius and of
# the image's longer side.
MARGIN_RADIUS_RATIO, MIN_MARGIN_IMAGE_FRACTION = 1.5, 0.03
MAX_WORKING_SIDE_PX = 128
DISTANCE_FALLOFF_PX = 8
SALIENCY_WEIGHT_OFFSET = 1.02  # above 1, so that the peak has a non-zero weight
SALIENCY_WEIGHT_EXPONENT, COVERAGE_WEIGHT_EXPONENT = 4, 4
MIN_SAMPLE_WEIGHT = 1e-12


def sample_palettes(context: RegionContext) -> tuple[FloatArray, FloatArray]:
    """Return (SAMPLE_COUNT, 3) sRGB samples of the region, and of its surroundings."""
    margin_px = max(
        MARGIN_RADIUS_RATIO * compute_inscribed_radius(context.mask.values),
        MIN_MARGIN_IMAGE_FRACTION * max(context.working_image.shape),
    )
    neighborhood = context.mask.roi.expand(round(margin_px))
    roi = neighborhood.scale(min(MAX_WORKING_SIDE_PX / max(neighborhood.box.shape), 1))
    colors = context.working_image.read_srgb(roi).reshape(-1, 3)
    coverage = context.mask.resample_alpha(roi)
    distance = cv2.distanceTransform((coverage == 0).view(np.uint8), cv2.DIST_L2, 3).ravel()
    is_source = context.excluded_source_mask.resample(roi).ravel() == 0
    # Salient pixels probably belong to the subject, so their colors are rarely sampled.
    saliency = context.saliency.resample(roi).ravel()
    saliency_weights = (SALIENCY_WEIGHT_OFFSET - saliency) ** SALIENCY_WEIGHT_EXPONENT
    surrounding_weights = is_source * saliency_weights / (1 + distance / DISTANCE_FALLOFF_PX) ** 2
    rng = np.random.default_rng(0)
    region_colors, surrounding_colors = (
        colors[rng.choice(len(colors), SAMPLE_COUNT, p=weights / weights.sum())]
        for weights in (
            coverage.ravel().astype(float) ** COVERAGE_WEIGHT_EXPONENT + MIN_SAMPLE_WEIGHT,
            surrounding_weights.astype(float) + MIN_SAMPLE_WEIGHT,
        )
    )
    return region_colors, surrounding_colors
