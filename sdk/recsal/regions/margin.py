"""The margin around a mask that an erasing edit needs to cover the object's edge, halo and blur."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, CoverageMask, FloatImage, RgbImage
from recsal.errors import MaskError
from recsal.image.geometry import unite_boxes
from recsal.image.morphology import dilate
from recsal.image.roi import ImageSampler, Roi, RoiArray, crop_to_bounds, subtract_mask
from recsal.regions.mask_grouping import RegionMask
from recsal.regions.region import rasterize_masks

type Margin = int | Literal["auto"]

MAX_BACKGROUND_COVERAGE_FRACTION = 0.2  # of the mask's peak
MAX_MARGIN_FRACTION = 0.01  # of the photo's long side
# At the working resolution.
RESAMPLING_SPREAD_PX = 2  # how far downscaling and upscaling a mask can extend it
BACKGROUND_RING_WIDTH_PX = 4
MIN_MARGIN_PX = 1
MAX_MISSED_DILATION_PX = 2
INNER_BOUNDARY_WIDTH_PX = 3  # of the ring inside the mask that gives the object's color
# A ring is part of the object if its outward gradient exceeds the background's by both of these.
EDGE_EXCESS_FACTOR, EDGE_EXCESS_LEVELS = 1.3, 0.6
MIN_OBJECT_CONTRAST_LEVELS = 25
MIN_OBJECT_CONTRAST_DEVIATIONS = 2.5
MIN_OBJECT_FRACTION = 0.3  # of the color distance from the background to the object
# A segmenter's probabilities and a feathered edge mean the whole object. Darker grays still blend.
OPACITY_LUT = np.interp(np.arange(256), (0, 128, 176), (0, 128, 255)).astype(np.uint8)


class ErasureMasks(NamedTuple):
    edited: RegionMask  # the pixels that the edit changes
    hole: RoiArray  # at the working resolution: those, and the rest of the object's edge


def remove_background_coverage(coverage: CoverageMask) -> CoverageMask:
    """Clear a probability mask's low values, which would exclude the background as a source."""
    threshold = int(MAX_BACKGROUND_COVERAGE_FRACTION * int(coverage.max()))
    return np.asarray(cv2.threshold(coverage, threshold, 0, cv2.THRESH_TOZERO)[1], np.uint8)


def add_margins(
    masks: list[RegionMask],
    margin: Margin,
    working_image: ImageSampler,
    protected_mask: CoverageMask | None,
) -> list[ErasureMasks]:
    """Grow each of `masks` by `margin`.

    Raises:
        MaskError: A margin in pixels extends the masks over the whole photo.
    """
    erasures = [_add_margin(mask, margin, working_image, protected_mask) for mask in masks]
    if not rasterize_masks((erasure.hole for erasure in erasures), working_image.shape).all():
        return erasures
    if margin in ("auto", 0):  # the few uncovered pixels are the only sources
        return [ErasureMasks(mask, mask.working) for mask in masks]
    raise MaskError(
        f"with margin={margin} the mask covers the whole photo, which leaves no surroundings"
    )


def _add_margin(
    mask: RegionMask,
    margin: Margin,
    working_image: ImageSampler,
    protected_mask: CoverageMask | None,
) -> ErasureMasks:
    """Grow `mask` by `margin` pixels, or by as much as the object extends beyond it."""
    shape = mask.full.roi.shape
    max_margin_px = MAX_MARGIN_FRACTION * max(working_image.shape)
    max_margin_px -= RESAMPLING_SPREAD_PX * (shape != working_image.shape)
    roi = mask.working.roi.expand(int(max_margin_px) + BACKGROUND_RING_WIDTH_PX + 1)
    object_mask = mask.full.resample(roi, cv2.BORDER_CONSTANT) > 0
    hole_mask = _find_object_extent(working_image.resample(roi), object_mask, int(max_margin_px))

    if margin:
        mask = RegionMask(*(RoiArray(cv2.LUT(x.values, OPACITY_LUT), x.roi) for x in mask))

    # The margin is as opaque as the mask beside it, so that a soft mask still blends.
    if margin == "auto":
        opacity = _dilate_square(
            mask.working.resample(roi, cv2.BORDER_CONSTANT), int(max_margin_px)
        )
        working = crop_to_bounds(opacity * hole_mask, roi)
        full_roi = working.roi.expand(1).rescale_to(shape)
        dilated = working.resample(full_roi, cv2.BORDER_CONSTANT)
        coverage = np.maximum(dilated, mask.full.resample(full_roi, cv2.BORDER_CONSTANT))
    else:
        full_roi = mask.full.roi.expand(margin)
        coverage = mask.full.resample(full_roi, cv2.BORDER_CONSTANT)
        if margin:
            coverage = _dilate_square(coverage, margin) * (
                _compute_distance(coverage > 0) <= margin
            )
        working_roi = full_roi.rescale_to(working_image.shape)
        working = RoiArray(
            RoiArray(coverage, full_roi).resample(working_roi, cv2.BORDER_CONSTANT), working_roi
        )
    full = crop_to_bounds(*subtract_mask(RoiArray(coverage, full_roi), protected_mask))

    hole_roi = Roi(unite_boxes(roi.box, working.roi.box), roi.shape)
    holes = RoiArray(hole_mask.view(np.uint8), roi), working
    hole = np.logical_or(*(x.resample(hole_roi, cv2.BORDER_CONSTANT) for x in holes))
    return ErasureMasks(RegionMask(full, working), crop_to_bounds(hole * np.uint8(255), hole_roi))


def _find_object_extent(image: RgbImage, mask: BoolMask, max_margin_px: int) -> BoolMask:
    """Return `mask` with a uniform margin for blur, and more where it misses part of the object."""
    distance = _compute_distance(mask)
    background_mask = (distance > max_margin_px) & (
        distance <= max_margin_px + BACKGROUND_RING_WIDTH_PX
    )
    if max_margin_px < 1 or not background_mask.any():
        return distance <= min(MIN_MARGIN_PX, max(max_margin_px, 0))
    margin_px = _measure_edge_width(image, distance, max_margin_px)
    missed_mask = _find_missed_pixels(image, mask, distance, background_mask, max_margin_px)
    extent = (distance < margin_px + 0.5) | dilate(
        missed_mask, min(margin_px, MAX_MISSED_DILATION_PX)
    )
    return np.asarray(extent & (distance <= max_margin_px))


def _measure_edge_width(image: RgbImage, distance: FloatImage, max_margin_px: int) -> int:
    """Return the outermost ring around the mask whose outward gradient exceeds the baseline."""
    ring_count = max_margin_px + BACKGROUND_RING_WIDTH_PX
    rows, columns = np.nonzero((distance > 0) & (distance < ring_count + 0.5))
    normal_y, normal_x = (
        cv2.Sobel(distance, cv2.CV_32F, axis, 1 - axis)[rows, columns] for axis in (0, 1)
    )
    length = np.hypot(normal_x, normal_y) + 1e-6
    outer_rows = np.rint(rows + normal_y / length).astype(int).clip(0, image.shape[0] - 1)
    outer_columns = np.rint(columns + normal_x / length).astype(int).clip(0, image.shape[1] - 1)
    gradient = np.abs(
        image[rows, columns].astype(np.int16) - image[outer_rows, outer_columns]
    ).mean(1)
    rings = np.rint(distance[rows, columns]).astype(int)
    counts = np.bincount(rings, minlength=ring_count + 1)
    profile = np.bincount(rings, gradient, ring_count + 1) / np.maximum(counts, 1)
    baseline = gradient[rings > max_margin_px].mean() if counts[max_margin_px + 1 :].any() else 0
    is_edge = profile[: max_margin_px + 1] > EDGE_EXCESS_FACTOR * baseline + EDGE_EXCESS_LEVELS
    return int(np.flatnonzero(is_edge).max(initial=MIN_MARGIN_PX))


def _find_missed_pixels(
    image: RgbImage,
    mask: BoolMask,
    distance: FloatImage,
    background_mask: BoolMask,
    max_margin_px: int,
) -> BoolMask:
    """Return the pixels connected to `mask` whose color is the object's, not the background's."""
    is_candidate = (distance > 0) & (distance <= max_margin_px)
    window = (2 * (max_margin_px + BACKGROUND_RING_WIDTH_PX) + 1,) * 2

    def compute_local_mean(values: RgbImage | FloatImage, where: BoolMask) -> FloatImage:
        masked = cv2.copyTo(values, where.view(np.uint8))
        total = cv2.boxFilter(masked, cv2.CV_32F, window, normalize=False)[is_candidate]
        count = cv2.boxFilter(where.view(np.uint8), cv2.CV_32F, window, normalize=False)
        return np.asarray(
            total.reshape(len(total), -1) / np.maximum(count[is_candidate], 1)[:, None], np.float32
        )

    inner_boundary_mask = mask & dilate(~mask, INNER_BOUNDARY_WIDTH_PX)
    foreground, background = (
        compute_local_mean(image, where) for where in (inner_boundary_mask, background_mask)
    )
    squared_norm = np.asarray(
        cv2.transform(np.square(image, dtype=np.float32), np.ones((1, 3))), np.float32
    )
    variance = compute_local_mean(squared_norm, background_mask)[:, 0] - np.square(background).sum(
        1
    )
    squared_contrast = np.square(foreground - background).sum(1)
    is_distinct = squared_contrast > np.maximum(
        3 * MIN_OBJECT_CONTRAST_LEVELS**2, MIN_OBJECT_CONTRAST_DEVIATIONS**2 * variance
    )
    projection = ((image[is_candidate] - background) * (foreground - background)).sum(1)
    object_mask = mask.copy()
    object_mask[is_candidate] = (
        is_distinct & background.any(1) & (projection > MIN_OBJECT_FRACTION * squared_contrast)
    )
    label_count, label_image = cv2.connectedComponents(object_mask.view(np.uint8))
    labels = np.asarray(label_image, np.int32)
    is_connected = np.zeros(label_count, bool)
    is_connected[labels[inner_boundary_mask]] = True
    return np.asarray(is_connected[labels] & ~mask)


def _compute_distance(mask: BoolMask) -> FloatImage:
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(distance, np.float32)


def _dilate_square(coverage: CoverageMask, radius_px: int) -> CoverageMask:
    radius_px = min(radius_px, max(coverage.shape))
    for shape in ((1, 2 * radius_px + 1), (2 * radius_px + 1, 1)):
        coverage = np.asarray(cv2.dilate(coverage, np.ones(shape, np.uint8)), np.uint8)
    return coverage
