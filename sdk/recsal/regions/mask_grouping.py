"""Groups a mask's connected components into regions."""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import CoverageMask
from recsal.image.geometry import Box, compute_reference_length, limit_shape
from recsal.image.morphology import KERNEL_3X3
from recsal.image.roi import ImageSampler, Roi, RoiArray, crop_to_bounds
from recsal.photo import Photo

MAX_WORKING_AREA_PX = 1_100_000  # the limit of the resolution for searching and scoring
MAX_REGION_COUNT = 32
MERGE_RADIUS_FRACTION = 0.006  # of the reference length


class RegionMask(NamedTuple):
    """One region's uint8 coverage at two resolutions."""

    full: RoiArray
    working: RoiArray  # rounded outward, so that it covers the object's downscaled edge


def create_working_image(photo: Photo, threads: int = 1) -> ImageSampler:
    """Return the photo as uint8 sRGB of at most `MAX_WORKING_AREA_PX`."""
    max_side = max(photo.shape) * np.sqrt(MAX_WORKING_AREA_PX / np.prod(photo.shape))
    return ImageSampler(photo.create_preview(limit_shape(photo.shape, max_side)), threads=threads)


def split_mask(coverage: CoverageMask, working_coverage: CoverageMask) -> list[RegionMask]:
    """Group nearby components, at increasing distances until `MAX_REGION_COUNT` regions remain."""
    is_covered = (working_coverage > 0).view(np.uint8)
    radius_px = max(round(MERGE_RADIUS_FRACTION * compute_reference_length(is_covered.shape)), 1)
    while True:
        merged = cv2.dilate(is_covered, np.ones((2 * radius_px + 1,) * 2, np.uint8))
        label_count, labels, statistics, _ = cv2.connectedComponentsWithStats(merged)
        if label_count <= MAX_REGION_COUNT + 1:
            break
        radius_px += max(radius_px // 2, 1)
    masks = []
    for label, (x, y, width, height, _) in enumerate(statistics[1:].tolist(), 1):
        roi = Roi(Box(x, y, x + width, y + height), working_coverage.shape)
        label_mask = (labels[roi.box.slices] == label) * np.uint8(255)
        full_roi = roi.rescale_to(coverage.shape)
        selected = cv2.copyTo(
            coverage[full_roi.box.slices], RoiArray(label_mask, roi).resample(full_roi)
        )
        full = crop_to_bounds(np.asarray(selected, np.uint8), full_roi)
        if full.values.size:
            working = working_coverage[roi.box.slices] & label_mask
            # Downscaling lowers the coverage of thin lines, so the peak is restored.
            gain = int(full.values.max()) / int(working.max())
            working = cv2.convertScaleAbs(cv2.dilate(working, KERNEL_3X3), alpha=gain)
            masks.append(RegionMask(full, crop_to_bounds(np.asarray(working, np.uint8), roi)))
    return masks
