"""The inputs of the patch search at each resolution."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from recsal.array_types import BoolMask, CoverageMask, FeatureImage
from recsal.backends.device import CudaDevice
from recsal.image.geometry import compute_bounding_box

PATCH_SIZE_PX = 8
PADDING_PX = PATCH_SIZE_PX  # on every side of a level, so that every cell lies inside it
CELL_STRIDE_PX = 2
COARSEST_HOLE_RADIUS_PX = 10
MIN_LEVEL_SIDE_PX = 12
MIN_SOURCE_COUNT = 30
HOLE_COVERAGE_THRESHOLD, EXCLUDED_COVERAGE_THRESHOLD = 127, 63  # of 255, after downscaling
KNOWN_PIXEL_WEIGHT, HOLE_PIXEL_WEIGHT, IGNORED_PIXEL_WEIGHT = 63, 10, 2
CELL_WEIGHT_DECAY_PER_PX, MIN_CELL_WEIGHT = 0.8, 12

COST_SCALE = 16  # cost units in one RMS gray level
INVALID_SOURCE = 0xFFFF
PADDING_SOURCE_COST = 12 * COST_SCALE
SALIENT_THRESHOLD = 0.3  # of the peak: faces, text and subjects
SALIENCY_COST = 32 * COST_SCALE  # at a saliency of 1
SALIENT_SOURCE_COST = 24 * COST_SCALE  # only a structure that enters the hole can outweigh it


@dataclass(frozen=True)
class PyramidLevel:
    """One resolution. Images are padded by `PADDING_PX`."""

    features: FeatureImage
    guide_alpha: CoverageMask  # the opacity of `features` over patch votes
    hole_mask: CoverageMask
    pixel_weights: NDArray[np.uint8]
    source_costs: NDArray[np.uint16]
    cell_weights: NDArray[np.uint8]  # 0 for a cell that does not overlap the hole
    origin: tuple[int, int, int]  # x0, y0 and stride of the cell grid
    default_source: tuple[int, int]
    source_count: int
    hole_radius_px: float

    def clamp_guide_alpha(self, min_alpha: int) -> Self:
        return replace(self, guide_alpha=np.maximum(self.guide_alpha, min_alpha))

    def to_device(self, device: CudaDevice) -> Self:
        return replace(
            self,
            features=device.copy_to_device(self.features),
            guide_alpha=device.copy_to_device(self.guide_alpha),
            hole_mask=device.copy_to_device(self.hole_mask),
            pixel_weights=device.copy_to_device(self.pixel_weights),
            source_costs=device.copy_to_device(self.source_costs),
            cell_weights=device.copy_to_device(self.cell_weights),
        )


def build_pyramid(
    features: FeatureImage,
    guide_alpha: CoverageMask,
    hole_mask: BoolMask,
    excluded_mask: BoolMask,
    saliency: CoverageMask,
) -> list[PyramidLevel]:
    """Return levels from the finest to the one at which a patch spans most of the hole's radius.

    Args:
        features: (H, W, 4), with the guide's estimate in the hole.
        guide_alpha: The opacity of that estimate over patch votes.
        hole_mask: The pixels to fill.
        excluded_mask: Other pixels that are neither sources nor context.
        saliency: From 0 to 255.
    """
    masks = [mask * np.uint8(255) for mask in (hole_mask, excluded_mask)]
    planes = [features, guide_alpha, *masks, saliency]
    levels = [_create_level(*planes)]
    while (
        levels[-1].hole_radius_px > COARSEST_HOLE_RADIUS_PX
        and min(planes[0].shape[:2]) >= 2 * MIN_LEVEL_SIDE_PX
    ):
        planes = [np.asarray(cv2.pyrDown(plane), np.uint8) for plane in planes]
        level = _create_level(*planes)
        if level.source_count < MIN_SOURCE_COUNT:
            break
        levels.append(level)
    return levels


def _create_level(
    features: FeatureImage,
    guide_alpha: CoverageMask,
    hole: CoverageMask,
    excluded: CoverageMask,
    saliency: CoverageMask,
) -> PyramidLevel:
    hole = (hole > HOLE_COVERAGE_THRESHOLD).view(np.uint8)
    excluded = (excluded > EXCLUDED_COVERAGE_THRESHOLD).view(np.uint8)
    pixel_weights = np.full(hole.shape, KNOWN_PIXEL_WEIGHT, np.uint8)
    pixel_weights[excluded.view(bool)] = IGNORED_PIXEL_WEIGHT
    pixel_weights[hole.view(bool)] = HOLE_PIXEL_WEIGHT
    source_costs = _compute_source_costs(_pad_image(hole | excluded), _pad_image(saliency))
    source_y, source_x = divmod(int(source_costs.argmin()), source_costs.shape[1])

    padded_hole = _pad_image(hole, cv2.BORDER_CONSTANT)
    # A cell is active if the hole overlaps more than its outermost pixels.
    box = compute_bounding_box(padded_hole)
    x0, y0 = box.x0 - PATCH_SIZE_PX + 2, box.y0 - PATCH_SIZE_PX + 2
    slices = np.s_[y0 : box.y1 + PATCH_SIZE_PX - 2, x0 : box.x1 + PATCH_SIZE_PX - 2]
    cells = np.s_[: -PATCH_SIZE_PX + 1 : CELL_STRIDE_PX, : -PATCH_SIZE_PX + 1 : CELL_STRIDE_PX]
    interior = np.pad(np.ones((PATCH_SIZE_PX - 2,) * 2, np.uint8), 1)
    is_active = cv2.dilate(padded_hole[slices], interior, anchor=(0, 0))[cells]
    # The padding repeats the hole, so that the image border does not count as context.
    depth = cv2.distanceTransform(_pad_image(hole)[slices], cv2.DIST_L2, 3).clip(
        max=max(hole.shape)
    )
    cell_depth = cv2.blur(depth, (PATCH_SIZE_PX,) * 2, anchor=(0, 0))[cells]
    cell_weights = np.maximum(255 * CELL_WEIGHT_DECAY_PER_PX**cell_depth, MIN_CELL_WEIGHT)

    return PyramidLevel(
        _pad_image(features),
        _pad_image(guide_alpha),
        padded_hole,
        _pad_image(pixel_weights, cv2.BORDER_CONSTANT),
        source_costs,
        (is_active * cell_weights).astype(np.uint8),
        (x0, y0, CELL_STRIDE_PX),
        (source_x, source_y),
        int(np.count_nonzero(source_costs != INVALID_SOURCE)),
        float(depth.max()),
    )


def _compute_source_costs(unknown: CoverageMask, saliency: CoverageMask) -> NDArray[np.uint16]:
    """Return the cost of the patch whose top left corner is each pixel of a padded level."""
    levels = np.arange(256) / 255
    lut = SALIENCY_COST * levels + SALIENT_SOURCE_COST * (levels > SALIENT_THRESHOLD)
    patch = np.ones((PATCH_SIZE_PX,) * 2, np.uint8)
    costs = cv2.LUT(cv2.dilate(saliency, patch, anchor=(0, 0)), lut.astype(np.uint16))
    costs += PADDING_SOURCE_COST
    inner = slice(PADDING_PX, 1 - PADDING_PX - PATCH_SIZE_PX)
    costs[inner, inner] -= PADDING_SOURCE_COST
    is_invalid = cv2.dilate(unknown, patch, anchor=(0, 0), borderValue=(1,))
    costs[is_invalid.view(bool)] = INVALID_SOURCE
    return np.asarray(costs, np.uint16)


def _pad_image(image: NDArray[np.uint8], border: int = cv2.BORDER_REPLICATE) -> NDArray[np.uint8]:
    padded = cv2.copyMakeBorder(image, PADDING_PX, PADDING_PX, PADDING_PX, PADDING_PX, border)
    return np.asarray(padded, np.uint8)
