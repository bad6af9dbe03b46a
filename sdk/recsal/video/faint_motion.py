"""Motion of an object whose contrast is too low for `detect_changes` and for its template."""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, FloatImage, RgbImage
from recsal.image.geometry import compute_bounding_box
from recsal.image.morphology import KERNEL_3X3, dilate
from recsal.video.change_detection import CHANGE_THRESHOLD_LEVELS, compute_fraction
from recsal.video.motion_estimation import create_translation, warp_mask
from recsal.video.template_search import correlate

SMOOTHING_SIGMA_PX = 1.0
MIN_THRESHOLD_LEVELS = 3  # of 255: above the rounding of a YUV conversion
THRESHOLD_TO_MEDIAN_RATIO = 4  # the median difference measures noise and compression
NOISE_SAMPLING_STEP_PX = 4
MIN_VACATED_FRACTION = 0.05  # of the region
MIN_DISPLACED_FRACTION = 0.04  # of the region
MAX_RESIDUAL_RATIO = 0.5  # of a displaced pixel's difference from the keyframe
MIN_EXPLAINED_FRACTION = 0.45  # of the exterior changes that the shifted region covers
MIN_MATCH_FRACTION = 0.7  # of the vacated content, at its destination
SURROUNDINGS_RADIUS_PX = 8
MAX_SURROUNDINGS_FRACTION = 0.15  # more changes around the region are parallax or an occluder


class FaintChanges(NamedTuple):
    """A keyframe and an aligned frame, both smoothed, and where they differ by more than noise."""

    keyframe: FloatImage
    image: FloatImage
    mask: BoolMask

    def is_vacated(self, region: BoolMask) -> bool:
        return compute_fraction(self.mask, region) >= MIN_VACATED_FRACTION

    def detect_displacement(self, region: BoolMask, exterior: BoolMask) -> bool:
        """Return whether content has moved from `region` into `exterior`."""
        exterior_changed, min_area = self.mask & exterior, MIN_DISPLACED_FRACTION * region.sum()
        if not self.is_vacated(region) or np.count_nonzero(exterior_changed) < min_area:
            return False
        translation = create_translation(*self._find_shift(region))
        destination = warp_mask(region, translation)
        shifted = np.asarray(
            cv2.warpAffine(self.keyframe, translation[:2], region.shape[::-1]), np.float32
        )
        residual, difference = (
            _compute_difference(self.image, x) for x in (shifted, self.keyframe)
        )
        is_explained = residual < MAX_RESIDUAL_RATIO * difference
        covered = destination & exterior_changed
        vacated_destination = warp_mask(region & self.mask, translation)
        both = region | destination
        surroundings = dilate(both, SURROUNDINGS_RADIUS_PX) & ~both
        return bool(
            np.count_nonzero(is_explained & covered) >= min_area
            and compute_fraction(is_explained, covered) >= MIN_EXPLAINED_FRACTION
            and compute_fraction(residual < CHANGE_THRESHOLD_LEVELS, vacated_destination)
            >= MIN_MATCH_FRACTION
            and compute_fraction(self.mask, surroundings) <= MAX_SURROUNDINGS_FRACTION
        )

    def _find_shift(self, region: BoolMask) -> tuple[int, int]:
        """Return the (x, y) shift of `region` that most reduces the changes' squared error."""
        box = compute_bounding_box(region.view(np.uint8))
        weights, content = region[box.slices], self.keyframe[box.slices]
        # (image - keyframe)² - (image - content)², expanded into products of the two arrays.
        constant = (self.keyframe * (self.keyframe - 2 * self.image)).sum(2)
        image_terms = np.dstack([constant, 2 * self.image, -np.ones_like(constant)])
        content_terms = np.dstack([weights, content, np.square(content).sum(2)])
        height, width = box.shape
        padded = np.pad(image_terms * self.mask[..., None], ((height,) * 2, (width,) * 2, (0, 0)))
        kernel = content_terms * weights[..., None]
        gains = correlate(padded[..., :4], kernel[..., :4])
        x, y = cv2.minMaxLoc(gains + correlate(padded[..., 4], kernel[..., 4]))[3]
        return x - width - box.x0, y - height - box.y0


def detect_faint_changes(keyframe: RgbImage, image: RgbImage) -> FaintChanges:
    """Compare two images under the same illumination, with a threshold adapted to their noise."""
    before, after = (
        np.asarray(
            cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), SMOOTHING_SIGMA_PX), np.float32
        )
        for pixels in (keyframe, image)
    )
    difference = _compute_difference(before, after)
    median = float(np.median(difference[::NOISE_SAMPLING_STEP_PX, ::NOISE_SAMPLING_STEP_PX]))
    is_changed = difference > max(THRESHOLD_TO_MEDIAN_RATIO * median, MIN_THRESHOLD_LEVELS)
    opened = cv2.morphologyEx(is_changed.view(np.uint8), cv2.MORPH_OPEN, KERNEL_3X3)
    return FaintChanges(before, after, opened > 0)


def _compute_difference(first: FloatImage, second: FloatImage) -> FloatImage:
    """Return the largest absolute difference among each pixel's channels."""
    return np.asarray(np.maximum.reduce(cv2.split(cv2.absdiff(first, second))))
