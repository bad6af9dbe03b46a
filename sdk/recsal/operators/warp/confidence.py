"""The likelihood that a fill passes as unedited.

A linear model predicts the fill's feature distance to the true background. It was fitted on the
tuning half of benchmarks/removal.py.
"""

import math

from recsal.operators.warp.blending import HoleFill

DISTANCE_INTERCEPT = -0.005
PATCH_ERROR_SLOPE, GUIDE_ERROR_SLOPE, RADIUS_SLOPE = 0.042, 0.06, 0.03
# About half of the fills at this distance show an artifact (model-labelled).
BORDERLINE_DISTANCE, DISTANCE_SCALE = 0.18, 0.045


def estimate_confidence(fill: HoleFill, radius_fraction: float) -> float:
    """Return a value in [0, 1]. `radius_fraction` is the hole's radius over the photo's size."""
    distance = (
        DISTANCE_INTERCEPT
        + PATCH_ERROR_SLOPE * math.log1p(fill.patch_error)
        + GUIDE_ERROR_SLOPE * math.log1p(fill.guide_error)
        + RADIUS_SLOPE * math.log(radius_fraction)
    )
    return 1 / (1 + math.exp((distance - BORDERLINE_DISTANCE) / DISTANCE_SCALE))
