"""The appearance of a masked object in a keyframe."""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, FloatImage, Pixels, RgbImage
from recsal.image.geometry import (
    Box,
    compute_bounding_box,
    get_image_box,
    intersect_boxes,
    translate_box,
)
from recsal.image.morphology import KERNEL_3X3, dilate
from recsal.image.roi import Roi
from recsal.video.change_detection import (
    compute_color_bins,
    compute_color_histogram,
    compute_fraction,
    detect_changes,
)

# The ring around a mask that gives the background's colors. A tight mask needs the gap.
RING_INNER_RADIUS_PX, RING_OUTER_RADIUS_PX = 2, 12
MIN_COLOR_COUNT_RATIO = 5  # of an object color: its count in the mask over its count in the ring
MIN_UNIQUE_COLOR_FRACTION = 0.5
MIN_OBJECT_AREA_PX = 12
TEMPLATE_MARGIN_PX = 3
GRADIENT_SIGMA_PX = 1.0
MAX_SHADING_RESIDUAL_LEVELS = 12
MAX_SHADING_CHANGE = 0.7  # of the gain, from 1
MIN_CHROMATIC_RANGE_LEVELS = 50
MIN_UNOCCLUDED_CORRELATION = 0.9

type Position = tuple[int, int]  # (x, y) of a template's top-left corner


class ObjectTemplate(NamedTuple):
    pixels: RgbImage
    mask: BoolMask  # the pixels whose colors are rare around the object
    color_histogram: FloatImage
    has_unique_colors: bool  # whether most of its colors are rare in the rest of the keyframe

    def get_box(self, position: Position) -> Box:
        return translate_box(get_image_box(self.mask.shape), *position)

    def render_mask(self, values: BoolMask, position: Position, shape: tuple[int, ...]) -> BoolMask:
        """Return the template-sized `values` at `position` in an image of `shape`."""
        box = Box(-position[0], -position[1], shape[1] - position[0], shape[0] - position[1])
        return crop_with_padding(values, box)

    def match_pixels(self, image: RgbImage, position: Position) -> tuple[BoolMask, float]:
        """Return the template pixels that match `image`, and their fraction of the object."""
        box = self.get_box(position)
        in_view = crop_with_padding(np.ones(image.shape[:2], bool), box)
        matches = ~detect_changes(self.pixels, crop_with_padding(image, box)) & in_view
        return matches, compute_fraction(matches, self.mask & in_view)

    def match_shaded_pixels(self, image: RgbImage, position: Position) -> BoolMask:
        """Return the object pixels that differ from `image` only by a gain, as in a shadow.

        Any gray surface matches a gray pixel, so those count only if the object's edges match too.
        """
        box = self.get_box(position)
        expected, actual = self.pixels.astype(np.float32), crop_with_padding(image, box)
        gain = (expected * actual).sum(2) / (np.square(expected).sum(2) + 1)
        residual = np.abs(expected * gain[..., None] - actual).max(2)
        is_shaded = (residual < MAX_SHADING_RESIDUAL_LEVELS) & (abs(gain - 1) < MAX_SHADING_CHANGE)
        first, second = (
            compute_gradients(pixels)[self.mask].ravel() for pixels in (self.pixels, actual)
        )
        if first @ second < MIN_UNOCCLUDED_CORRELATION * np.linalg.norm(first) * np.linalg.norm(
            second
        ):
            is_shaded &= np.ptp(actual, 2) > MIN_CHROMATIC_RANGE_LEVELS
        return np.asarray(is_shaded & dilate(self.mask, 1))


def extract_template(image: RgbImage, region: BoolMask) -> tuple[ObjectTemplate, Position] | None:
    """Return the object in `region`, or None if its colors also occur around it.

    Background and occluders cross the region's boundary, so they are not part of the template.
    """
    bins = compute_color_bins(image)
    ring = dilate(region, RING_OUTER_RADIUS_PX) & ~dilate(region, RING_INNER_RADIUS_PX)
    region_counts, ring_counts = (compute_color_histogram(bins[mask]) for mask in (region, ring))
    is_object = region & (region_counts > MIN_COLOR_COUNT_RATIO * ring_counts)[bins]
    mask = cv2.morphologyEx(is_object.view(np.uint8), cv2.MORPH_OPEN, KERNEL_3X3) > 0
    if np.count_nonzero(mask) < MIN_OBJECT_AREA_PX:
        return None
    bounds = Roi(compute_bounding_box(mask.view(np.uint8)), region.shape)
    box = bounds.expand(TEMPLATE_MARGIN_PX).box
    histogram = compute_color_histogram(bins[mask])
    is_unique = histogram > MIN_COLOR_COUNT_RATIO * compute_color_histogram(bins[~region])
    has_unique_colors = compute_fraction(is_unique[bins], mask) > MIN_UNIQUE_COLOR_FRACTION
    pixels = image[box.slices].copy()
    return ObjectTemplate(pixels, mask[box.slices], histogram, has_unique_colors), box[:2]


def create_template(image: RgbImage, mask: BoolMask) -> ObjectTemplate:
    """Return the pixels of `image` in the non-empty `mask`, whatever their colors."""
    bounds = Roi(compute_bounding_box(mask.view(np.uint8)), mask.shape)
    box = bounds.expand(TEMPLATE_MARGIN_PX).box
    histogram = compute_color_histogram(compute_color_bins(image)[mask])
    return ObjectTemplate(image[box.slices], mask[box.slices], histogram, has_unique_colors=False)


def crop_with_padding(values: Pixels, box: Box) -> Pixels:
    """Return `values` in `box`, with zeros outside the array."""
    cropped = np.zeros_like(values, shape=(*box.shape, *values.shape[2:]))
    overlap = intersect_boxes(box, get_image_box(values.shape))
    if all(overlap.shape):
        cropped[translate_box(overlap, -box.x0, -box.y0).slices] = values[overlap.slices]
    return cropped


def compute_gradients(image: RgbImage) -> FloatImage:
    """Return (H, W, 6): the x and y derivatives of each channel."""
    blurred = cv2.GaussianBlur(image.astype(np.float32), (0, 0), GRADIENT_SIGMA_PX)
    return np.dstack([cv2.Sobel(blurred, cv2.CV_32F, *order) for order in ((1, 0), (0, 1))])
