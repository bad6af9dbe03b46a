"""Warp: a dense displacement field that covers a region with pixels from its surroundings."""

from dataclasses import dataclass

import cv2
import numpy as np

from recsal.array_types import FloatImage
from recsal.image.geometry import compute_reference_length, translate_box
from recsal.image.morphology import compute_inscribed_radius
from recsal.image.roi import ImageSampler, Roi, RoiArray, to_hwc
from recsal.operators.base import (
    BoundOperator,
    Operator,
    ParameterSet,
    RegionContext,
)
from recsal.operators.warp.blending import HoleFill, blend_nearest_pixels, blend_patches
from recsal.operators.warp.confidence import estimate_confidence
from recsal.operators.warp.guide import compute_features, fill_hole
from recsal.operators.warp.pyramid import MIN_SOURCE_COUNT, PyramidLevel, build_pyramid
from recsal.operators.warp.rendering import (
    CORRECTION_KEY,
    FLOW_KEY,
    OFFSETS_KEY,
    WEIGHTS_KEY,
    BoundWarp,
    create_patch_copy,
)
from recsal.operators.warp.search import PatchSearch, SearchOptions
from recsal.optimization.adam import ParameterConstraint

# At the search resolution.
MAX_HOLE_AREA_PX = 36_000  # over all regions
MAX_SEARCH_AREA_PX = 400_000
CONTEXT_RADIUS_RATIO, MIN_CONTEXT_PX = 4, 32
FLOW_NODE_SPACING_PX = 24  # closer nodes bend straight lines
MAX_FLOW_PX = 2
MIN_FLOW_WEIGHT = 0.25  # with less at every node, optimization is skipped

FLOW_TV_WEIGHT = 0.3
CANDIDATES = (SearchOptions(min_guide_alpha=80, seed=0), SearchOptions(min_guide_alpha=0, seed=1))
ALL_CANDIDATES_MIN_BUDGET_FRACTION = 0.15
ARTIFACT_COST = 0.7  # at a confidence of 0


@dataclass(frozen=True)
class Warp(Operator):
    """Erases a region by copying each of its pixels from elsewhere in the photo."""

    name = "warp"
    can_erase = True
    supports_emphasis = False
    max_step_count = 6

    def create_initial_parameters(self, context: RegionContext) -> list[ParameterSet]:
        radius_px = compute_inscribed_radius(context.mask.values)
        # The whole photo is searched only if the neighborhood has too few sources.
        for context_px in (
            round(CONTEXT_RADIUS_RATIO * radius_px) + MIN_CONTEXT_PX,
            max(context.working_image.shape),
        ):
            roi = _choose_search_roi(context, context_px)
            levels = _build_levels(context, roi)
            if levels and levels[0].source_count >= MIN_SOURCE_COUNT:
                break
        if not levels:
            return []
        if levels[0].source_count:
            fills = _search_fills(context, levels)
        elif context.protected_mask.values.any():
            return []
        else:
            fills = [blend_nearest_pixels(levels[0])]
        radius_fraction = radius_px / compute_reference_length(context.working_image.shape)
        return [
            _create_parameters(fill, roi, estimate_confidence(fill, radius_fraction))
            for fill in fills
        ]

    def bind_roi(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> BoundOperator:
        return BoundWarp(parameters, sampler, roi)

    def fill_native_channels(
        self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi
    ) -> FloatImage:
        return to_hwc(create_patch_copy(parameters, sampler, roi).copy_pixels())


def _choose_search_roi(context: RegionContext, context_px: int) -> Roi:
    roi = context.mask.roi.expand(context_px)
    hole_fraction = (
        MAX_HOLE_AREA_PX * context.budget_fraction / np.count_nonzero(context.mask.values)
    )
    search_fraction = MAX_SEARCH_AREA_PX / np.prod(roi.box.shape)
    return roi.scale(np.sqrt(min(hole_fraction, search_fraction, 1)))


def _build_levels(context: RegionContext, roi: Roi) -> list[PyramidLevel]:
    hole_mask = context.mask.resample(roi, cv2.BORDER_CONSTANT) > 0
    unknown_mask = hole_mask | (context.excluded_source_mask.resample(roi) > 0)
    if unknown_mask.all() or not hole_mask.any():
        return []
    excluded_mask = (unknown_mask | (context.protected_mask.resample(roi) > 0)) & ~hole_mask
    features = compute_features(context.working_image.resample(roi), unknown_mask)
    guide_alpha = fill_hole(features, hole_mask, excluded_mask)
    saliency = cv2.convertScaleAbs(context.saliency.resample(roi), alpha=255)
    return build_pyramid(
        features, guide_alpha, hole_mask, excluded_mask, np.asarray(saliency, np.uint8)
    )


def _search_fills(context: RegionContext, levels: list[PyramidLevel]) -> list[HoleFill]:
    device, threads = context.device, context.working_image.threads
    candidates = (
        CANDIDATES
        if context.budget_fraction >= ALL_CANDIDATES_MIN_BUDGET_FRACTION
        else CANDIDATES[:1]
    )
    with device.make_current():
        device_levels = [device.copy_to_device(level) for level in levels]
        fields = [
            PatchSearch(device_levels, options, device, threads).compute_field(
                context.check_cancelled
            )
            for options in candidates
        ]
    return [blend_patches(levels[0], field, threads) for field in fields]


def _create_parameters(fill: HoleFill, search_roi: Roi, confidence: float) -> ParameterSet:
    roi = Roi(translate_box(fill.box, search_roi.box.x0, search_roi.box.y0), search_roi.shape)
    # Displacements are fractions of the photo's width and height, so they replay at any size.
    pixel_size = 1 / np.array(roi.shape[::-1], np.float32)
    fields = {
        OFFSETS_KEY: RoiArray(fill.offsets.astype(np.float32) * pixel_size, roi),
        WEIGHTS_KEY: RoiArray(fill.valid_mask[..., None].astype(np.float32), roi),
        CORRECTION_KEY: RoiArray(fill.correction / 255, roi),
    }
    flow_roi = roi.scale(1 / FLOW_NODE_SPACING_PX).expand(1)
    # A node moves only as far as the most rigid pixel near it allows.
    weights = cv2.erode(fill.flow_weights, np.ones((FLOW_NODE_SPACING_PX + 1,) * 2, np.uint8))
    falloff = RoiArray(weights, roi).resample(flow_roi)
    optimizes_flow = falloff.max() >= MIN_FLOW_WEIGHT
    max_flow = falloff * (MAX_FLOW_PX * pixel_size[:, None, None])
    return ParameterSet(
        {FLOW_KEY: np.zeros_like(max_flow)[None]},
        {FLOW_KEY: ParameterConstraint(max_flow, (2, 3), FLOW_TV_WEIGHT)} if optimizes_flow else {},
        {FLOW_KEY: flow_roi},
        fields,
        artifact_cost=ARTIFACT_COST * (1 - confidence),
        confidence=confidence,
    )
