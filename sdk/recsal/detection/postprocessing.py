"""Post-processing of a segment: components, holes, and its prompt's excluded points."""

from collections.abc import Sequence

import cv2
import numpy as np

from recsal.array_types import BoolMask, FloatImage, RgbImage
from recsal.image.geometry import Point, get_image_shape
from recsal.image.morphology import dilate, fill_holes, label_components
from recsal.image.resize import resize
from recsal.networks.crop_network import Segment
from recsal.networks.prompt import Prompt

BACKGROUND_LOGIT, FOREGROUND_LOGIT = -4.0, 4.0
MIN_CONNECTING_LOGIT = -2.0
MAX_PART_AREA_FRACTION = 0.3  # of the clicked component
CLICK_TOLERANCE_CELLS = 3  # the distance at which a click still selects a component
EXCLUSION_RADIUS_CELLS = 3  # more than edge refinement can move a boundary
# A cell's distance to the nearest excluded point, over that to the nearest included point.
EXCLUSION_SEED_DISTANCE_RATIO, INCLUSION_SEED_DISTANCE_RATIO = 0.3, 1.5
MIN_FILLED_HOLE_LOGIT = -2.5  # a hole's mean; a true gap has lower logits
INCLUDED_MARKER, EXCLUDED_MARKER = 1, 2


def select_components(segment: Segment, prompt: Prompt) -> Segment:
    """Remove the components without an included point, unless the prompt has a box.

    A small component stays if uncertain cells connect it to a clicked one, as at a thin joint.
    """
    if prompt.box is not None:
        return segment
    clicks = dilate(_rasterize_points(prompt.included, segment), CLICK_TOLERANCE_CELLS)
    count, labels = label_components(segment.logits > 0)
    groups = label_components(segment.logits > MIN_CONNECTING_LOGIT)[1]
    areas = np.bincount(labels.ravel(), minlength=count)
    is_clicked, is_connected = np.zeros((2, count), bool)
    is_clicked[labels[clicks]] = True
    is_connected[labels[np.isin(groups, groups[clicks & (labels > 0)])]] = True
    is_part = is_connected & (areas < MAX_PART_AREA_FRACTION * areas[1:][is_clicked[1:]].sum())
    return clear_cells(segment, ~(is_clicked | is_part)[labels] & (labels > 0))


def fill_uncertain_holes(segment: Segment, prompt: Prompt) -> Segment:
    """Fill each hole whose mean logit exceeds `MIN_FILLED_HOLE_LOGIT`, unless it is excluded."""
    is_inside = segment.logits > 0
    if not (holes := fill_holes(is_inside) & ~is_inside).any():
        return segment
    count, labels = label_components(holes)
    sums = np.bincount(labels[holes], segment.logits[holes] - MIN_FILLED_HOLE_LOGIT, count)
    is_filled = sums > 0
    is_filled[labels[_rasterize_points(prompt.excluded, segment)]] = False
    logits = np.where(is_filled[labels], np.float32(FOREGROUND_LOGIT), segment.logits)
    return segment._replace(logits=logits)


def enforce_exclusions(segment: Segment, prompt: Prompt, image: RgbImage) -> Segment:
    """Cut off each part that the network selected despite an excluded point, along image edges."""
    if not prompt.excluded:
        return segment
    is_inside, excluded = segment.logits > 0, _rasterize_points(prompt.excluded, segment)
    if (violations := excluded & is_inside).any():
        excluded_distances = _compute_distances(violations)
        included = _rasterize_points(prompt.included, segment)
        if not included.any():
            depths = _compute_distances(np.pad(~is_inside, 1, constant_values=True))[1:-1, 1:-1]
            included.flat[(depths * excluded_distances).argmax()] = True
        ratios = excluded_distances / (_compute_distances(included) + 1e-6)
        markers = np.select(
            [ratios < EXCLUSION_SEED_DISTANCE_RATIO, ratios > INCLUSION_SEED_DISTANCE_RATIO],
            [EXCLUDED_MARKER, INCLUDED_MARKER],
        )
        pixels = resize(image[segment.window.slices], get_image_shape(is_inside))
        # The watershed labels its outermost pixels as boundaries, hence the padding.
        labels = cv2.watershed(
            np.pad(pixels, [(1, 1), (1, 1), (0, 0)], "edge"), np.pad(markers, 1).astype(np.int32)
        )
        segment = clear_cells(segment, is_inside & (labels[1:-1, 1:-1] != INCLUDED_MARKER))
    return clear_cells(segment, dilate(excluded, EXCLUSION_RADIUS_CELLS))


def clear_cells(segment: Segment, mask: BoolMask) -> Segment:
    """Return `segment` with the logits under `mask` set to background."""
    return segment._replace(logits=np.where(mask, np.float32(BACKGROUND_LOGIT), segment.logits))


def _rasterize_points(points: Sequence[Point], segment: Segment) -> BoolMask:
    """Return the cells of `segment.logits` that contain one of `points`."""
    mask, window = np.zeros(segment.logits.shape, bool), segment.window
    for x, y in points:
        offset = np.array([y - window.y0, x - window.x0]) + 0.5
        if (offset >= 0).all() and (offset < window.shape).all():
            mask[*(offset / window.shape * mask.shape).astype(int)] = True
    return mask


def _compute_distances(mask: BoolMask) -> FloatImage:
    return np.asarray(cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3), np.float32)
