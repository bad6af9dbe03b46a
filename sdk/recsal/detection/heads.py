"""The box of a person's head, estimated from a saliency peak and the person's mask."""

import cv2
import numpy as np

from recsal.array_types import RgbImage
from recsal.detection.segmentation import (
    MIN_PERSON_PROBABILITY,
    rasterize_segment,
    segment_with_zoom,
)
from recsal.image.geometry import (
    Box,
    Point,
    compute_reference_length,
    expand_box,
    get_image_shape,
    translate_box,
)
from recsal.image.roi import RoiArray
from recsal.networks.crop_network import CropNetwork
from recsal.networks.prompt import Prompt

HEAD_HEIGHT_TO_WIDTH_RATIO = 1.35
CRANIUM_HEIGHT_FRACTION = 0.6  # of the head: it includes the widest row, and no shoulder
MIN_CRANIUM_HEIGHT_FRACTION = 0.05  # of the mask's height; a smaller top is noise
FACE_RADIUS_FRACTION = 0.035  # of the reference length


def find_head_boxes(image: RgbImage, peak: Point, network: CropNetwork) -> list[Box]:
    """Return the boxes that cover the head if the saliency `peak` is on a person.

    A peak at the height of the head gets its own box, because the mask of a person in a
    group may include others.
    """
    shape = get_image_shape(image)
    (segment,) = segment_with_zoom(image, [Prompt((peak,))], network)
    mask, length = rasterize_segment(segment, shape), compute_reference_length(shape)
    if segment.person_probability < MIN_PERSON_PROBABILITY or not mask.values.size:
        return []
    x, y = int(peak.x), int(peak.y)
    face = expand_box(Box(x, y, x + 1, y + 1), round(FACE_RADIUS_FRACTION * length))
    head = estimate_head(mask, peak)
    return [head, face] if peak.y < head.y1 else [head]


def estimate_head(mask: RoiArray, peak: Point) -> Box:
    """Return the top of a person's non-empty `mask`, as far as it has a head's proportions.

    Above the saliency `peak`, which is usually on the face, a raised arm is a separate component.
    """
    x0, y0, _, _ = mask.roi.box
    upper_part = mask.values[: max(int(peak.y) - y0, 0) + 1]
    labels = cv2.connectedComponents(upper_part)[1]
    points = np.argwhere(labels)
    nearest_point = points[np.square(points - (peak.y - y0, peak.x - x0)).sum(1).argmin()]
    component = labels == labels[*nearest_point]
    top = int(component.any(1).argmax())
    covered_columns = np.logical_or.accumulate(component[top:])  # by the rows down to each one
    depths, widths = np.arange(1, len(covered_columns) + 1), covered_columns.sum(1)
    is_below_cranium = depths >= np.maximum(
        CRANIUM_HEIGHT_FRACTION * HEAD_HEIGHT_TO_WIDTH_RATIO * widths,
        MIN_CRANIUM_HEIGHT_FRACTION * len(mask.values),
    )
    is_below_cranium[-1] = True
    columns = np.flatnonzero(covered_columns[is_below_cranium.argmax()])
    height = min(round(HEAD_HEIGHT_TO_WIDTH_RATIO * len(columns)), len(mask.values) - top)
    head = Box(int(columns[0]), top, int(columns[-1]) + 1, top + height)
    return translate_box(head, x0, y0)
