"""Groups regions into the crops that the optimizer passes to the predictor."""

from typing import NamedTuple

import numpy as np

from recsal.image.geometry import Box, Shape, compute_reference_length, unite_boxes

CONTEXT_FACTOR = 1.4  # a crop's side over that of the regions in it
MAX_CROP_COUNT = 5
MAX_MERGE_GROWTH_FACTOR = 1.1  # of a group's longer side
MIN_EXTENT_FRACTION = 0.9  # of the smallest crop's side
MAX_CROP_ASPECT_RATIO = 1.5


class CropPlan(NamedTuple):
    box: Box
    region_indices: list[int]


def plan_crops(boxes: list[Box], shape: Shape, min_crop_fraction: float) -> list[CropPlan]:
    """Merge `boxes` greedily while that costs little resolution, and return each group's crop."""
    min_side = min_crop_fraction * compute_reference_length(shape)
    groups = [CropPlan(box, [index]) for index, box in enumerate(boxes)]

    def compute_growth(first: Box, second: Box) -> float:
        extent = max(*first.shape, *second.shape, min_side * MIN_EXTENT_FRACTION)
        return max(*unite_boxes(first, second).shape, extent) / extent

    while len(groups) > 1:
        growth, i, j = min(
            (compute_growth(first.box, second.box), i, j)
            for i, first in enumerate(groups)
            for j, second in enumerate(groups[:i])
        )
        if growth > MAX_MERGE_GROWTH_FACTOR and len(groups) <= MAX_CROP_COUNT:
            break
        first, second = groups.pop(i), groups.pop(j)
        groups.append(
            CropPlan(
                unite_boxes(first.box, second.box), second.region_indices + first.region_indices
            )
        )
    return [CropPlan(_add_context(box, shape, min_side), indices) for box, indices in groups]


def _add_context(box: Box, shape: Shape, min_side: float) -> Box:
    target_sides = np.multiply(box.shape, CONTEXT_FACTOR)
    # An elongated region's crop is not square, which keeps some resolution across it.
    min_side = max(min_side, target_sides.max() / MAX_CROP_ASPECT_RATIO)
    sides = np.minimum(np.maximum(target_sides, min_side), shape).astype(int).clip(1)
    corner = (np.add((box.y0, box.x0), (box.y1, box.x1)) - sides) // 2
    y, x = np.clip(corner, 0, shape - sides).tolist()
    return Box(x, y, x + int(sides[1]), y + int(sides[0]))
