"""The search for an object's template in a frame.

A score map has an element for each position at which the template overlaps the frame.
"""

import cv2
import numpy as np

from recsal.array_types import BoolMask, FloatImage, Pixels, RgbImage
from recsal.image.geometry import Box, expand_box
from recsal.image.morphology import dilate
from recsal.video.change_detection import compute_color_bins, compute_fraction
from recsal.video.object_template import (
    ObjectTemplate,
    Position,
    compute_gradients,
    crop_with_padding,
)

MIN_VISIBLE_ENERGY_FRACTION = 0.15  # of a template that is partly outside the frame
MIN_CHANGED_FRACTION = 0.4  # of a candidate that is far from the predicted position
LOCAL_SEARCH_RADIUS_PX = 12
MIN_TRACKING_CORRELATION = 0.5
MIN_DETECTION_CORRELATION = 0.7
MIN_CORRELATION_GAIN = 0.05  # over the previous position
MIN_MATCH_FRACTION = 0.5
MIN_COLOR_SCORE = 0.5
MIN_COLOR_SCORE_GAIN = 0.2  # over the previous position
MAX_COLOR_AREA_RATIO = 1.5  # to the object's area, around a candidate


def track_template(
    template: ObjectTemplate,
    image: RgbImage,
    changed: BoolMask,
    is_object_color: BoolMask,
    previous: Position,
    predicted: Position,
) -> Position | None:
    """Return a position that matches better than `previous`, by edges or else by color.

    A candidate far from `predicted` must lie on `changed` pixels, which excludes an identical
    static object. `is_object_color` has an element for each histogram bin.
    """
    box = _get_search_box(template, image)
    weights = template.mask / np.float32(template.mask.sum())
    is_candidate = correlate(crop_with_padding(changed, box), weights) > MIN_CHANGED_FRACTION
    rows, columns = np.ogrid[
        box.y0 : box.y0 + is_candidate.shape[0], box.x0 : box.x0 + is_candidate.shape[1]
    ]
    dx, dy = abs(columns - predicted[0]), abs(rows - predicted[1])
    is_candidate |= np.maximum(dx, dy) <= LOCAL_SEARCH_RADIUS_PX
    x, y = np.clip(np.subtract(previous, box[:2]), 0, np.subtract(is_candidate.shape[::-1], 1))

    scores = _correlate_gradients(template, image, box)
    min_score = max(float(scores[y, x]) + MIN_CORRELATION_GAIN, MIN_TRACKING_CORRELATION)
    position = _select_position(template, image, scores * is_candidate, min_score)
    if position or scores[y, x] >= MIN_TRACKING_CORRELATION:
        return position

    # Edges change with motion blur, rotation and the background.
    if not template.has_unique_colors:  # only continuous motion identifies it
        is_candidate &= (2 * dy <= template.mask.shape[0]) & (2 * dx <= template.mask.shape[1])
    has_object_color = is_object_color[compute_color_bins(image)]
    scores = correlate(crop_with_padding(has_object_color, box), weights)
    min_score = max(float(scores[y, x]) + MIN_COLOR_SCORE_GAIN, MIN_COLOR_SCORE)
    if position := _select_position(template, image, scores * is_candidate, min_score):
        surroundings = expand_box(template.get_box(position), min(template.mask.shape) // 2)
        color_area = crop_with_padding(has_object_color, surroundings).sum()
        if color_area <= MAX_COLOR_AREA_RATIO * template.mask.sum():
            return position
    return None


def detect_template(template: ObjectTemplate, image: RgbImage) -> Position | None:
    """Return the object's position in an image that may not contain it, or None."""
    scores = _correlate_gradients(template, image, _get_search_box(template, image))
    return _select_position(template, image, scores, MIN_DETECTION_CORRELATION)


def compute_match_fraction(template: ObjectTemplate, image: RgbImage, position: Position) -> float:
    """Return the fraction of the object that `image` shows at `position`, by pixels or colors."""
    bins = compute_color_bins(crop_with_padding(image, template.get_box(position)))
    return max(
        template.match_pixels(image, position)[1],
        compute_fraction(template.color_histogram[bins] > 0, template.mask),
    )


def _get_search_box(template: ObjectTemplate, image: RgbImage) -> Box:
    height, width = template.mask.shape
    return Box(-width, -height, image.shape[1] + width, image.shape[0] + height)


def _select_position(
    template: ObjectTemplate, image: RgbImage, scores: FloatImage, min_score: float
) -> Position | None:
    """Return the position of the highest score, if the object's colors are there."""
    _, score, _, (x, y) = cv2.minMaxLoc(scores)
    position = x - template.mask.shape[1], y - template.mask.shape[0]
    match_fraction = compute_match_fraction(template, image, position)
    return position if score >= min_score and match_fraction >= MIN_MATCH_FRACTION else None


def _correlate_gradients(template: ObjectTemplate, image: RgbImage, box: Box) -> FloatImage:
    """Return the normalized correlation of color gradients at each position in `box`."""
    weights = dilate(template.mask, 1).astype(np.float32)
    kernel = compute_gradients(template.pixels) * weights[..., None]
    gradients = crop_with_padding(compute_gradients(image), box)
    product = sum(
        correlate(gradients[..., channels], kernel[..., channels])
        for channels in (slice(0, 3), slice(3, 6))
    )
    kernel_energy = np.square(kernel).sum(2)
    in_view = crop_with_padding(np.ones(image.shape[:2], bool), box)
    visible_energy = correlate(in_view, kernel_energy).clip(0)
    image_energy = correlate(np.einsum("yxc,yxc->yx", gradients, gradients), weights)
    # The lower limit on the image's energy suppresses rounding noise in flat areas.
    norm = np.sqrt(np.maximum(image_energy, visible_energy / 4) * visible_energy)
    is_visible = visible_energy > MIN_VISIBLE_ENERGY_FRACTION * kernel_energy.sum()
    return np.asarray(is_visible * product / (norm + 1), np.float32)


def correlate(values: Pixels, kernel: Pixels) -> FloatImage:
    image, template = (np.ascontiguousarray(array, np.float32) for array in (values, kernel))
    return np.asarray(cv2.matchTemplate(image, template, cv2.TM_CCORR), np.float32)
