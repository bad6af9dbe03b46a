"""Scores candidate edits by their effect on the whole photo's saliency."""

from collections.abc import Sequence

import cv2
import numpy as np

from recsal.array_types import DoubleArray, FloatImage, RgbImage
from recsal.editing.rendering import RegionEdit, render_edits
from recsal.image.resize import resize
from recsal.image.roi import ImageSampler, RoiArray
from recsal.networks.saliency_model import Model
from recsal.operators.warp.guide import fill_hole

type EditPlan = Sequence[RegionEdit | None]
"""One edit for each region, or None to leave it unchanged."""

MIN_SUBJECT_PEAK_RATIO = 30  # to the mean density: a photo with no such peak has no subject
MIN_REMAINING_FRACTION = 0.25  # of all saliency, outside the regions
FILL_DOWNSCALE_FACTOR = 2
# These prevent a division by zero.
ALPHA_EPSILON, RELATIVE_DENSITY_EPSILON, DENSITY_EPSILON = 1e-6, 1e-6, 1e-12


class SaliencyScorer:
    """Predicts each region's fraction of the saliency, at the predictor's input resolution.

    Args:
        working_image: The unedited photo.
        masks: Each region's uint8 coverage.
        target: The paper's T: a factor of the original saliency, or a map with a peak of 1.
        model: The predictor.
    """

    def __init__(
        self, working_image: ImageSampler, masks: list[RoiArray], target: FloatImage, model: Model
    ) -> None:
        self.model = model
        input_shape = model.card.get_input_shape(working_image.shape)
        self.image = ImageSampler(resize(working_image.image.values, input_shape))
        self.rois = [mask.roi.rescale_to(input_shape) for mask in masks]
        self.alphas = [
            mask.resample_alpha(roi) + ALPHA_EPSILON
            for mask, roi in zip(masks, self.rois, strict=True)
        ]
        density = self._predict_density(self.image.image.values)
        self.original_fractions = self._sum_regions(density)
        self.area_fractions = self._sum_regions(np.full_like(density, 1 / density.size))
        if target.ndim:
            factor = resize(target, input_shape) / (
                density / density.max() + RELATIVE_DENSITY_EPSILON
            )
        else:
            factor = np.full_like(density, target)
        self.target_factor = RoiArray.from_image(factor)
        self.target_ratios = self._sum_regions(density * factor) / self.original_fractions
        # The plans are kept with their results, so that no `id` in a key is reused.
        self._cache: dict[tuple[int, ...], tuple[EditPlan, DoubleArray]] = {}

    def predict_background_saliency(self, hole_mask: RoiArray) -> RoiArray:
        """Return the saliency, in [0, 1], of the photo with `hole_mask` interpolated."""
        pixels, roi = self.image.image
        downscaled_roi = roi.scale(1 / FILL_DOWNSCALE_FACTOR)
        features = np.asarray(
            cv2.cvtColor(self.image.resample(downscaled_roi), cv2.COLOR_RGB2RGBA), np.uint8
        )
        downscaled_mask = hole_mask.resample(downscaled_roi) > 0
        # Lines are continued, because their endpoints would be salient.
        fill_hole(features, downscaled_mask, np.zeros_like(downscaled_mask))
        fill = resize(cv2.cvtColor(features, cv2.COLOR_RGBA2RGB), roi.shape)
        density = self._predict_density(
            np.where(hole_mask.resample(roi)[..., None] > 0, fill, pixels)
        )
        return RoiArray.from_image(
            density / max(density.max(), MIN_SUBJECT_PEAK_RATIO * density.mean())
        )

    def predict_fractions(self, plan: EditPlan) -> DoubleArray:
        key = tuple(map(id, plan))
        if key not in self._cache:
            pixels = render_edits([edit for edit in plan if edit], self.image)
            self._cache[key] = list(plan), self._sum_regions(self._predict_density(pixels))
        return self._cache[key][1]

    def compute_target_errors(self, plan: EditPlan) -> DoubleArray:
        """Return each region's relative distance from its target; negative on overshoot."""
        fractions = self.predict_fractions(plan)
        # Relative to the rest of the photo, so that saliency lost by one region does not count
        # against the others.
        before, after = (
            max(1 - x.sum(), MIN_REMAINING_FRACTION) for x in (self.original_fractions, fractions)
        )
        ratios = fractions / self.original_fractions * before / after
        return np.asarray((self.target_ratios - ratios) * np.sign(self.target_ratios - 1))

    def compute_costs(self, plan: EditPlan) -> DoubleArray:
        artifact_costs = [edit.parameters.artifact_cost if edit else 0 for edit in plan]
        # sqrt increases the cost of a small error: 0.2 costs 0.45.
        return np.asarray(np.sqrt(self.compute_target_errors(plan).clip(0)) + artifact_costs)

    def _predict_density(self, pixels: RgbImage) -> FloatImage:
        card = self.model.card
        density = self.model.predict_maps(pixels[None])[0, card.maps.index(card.density)]
        density = resize(density, self.image.shape)
        return np.asarray(density / density.sum() + DENSITY_EPSILON)

    def _sum_regions(self, density: FloatImage) -> DoubleArray:
        pairs = zip(self.rois, self.alphas, strict=True)
        return np.array(
            [(density[roi.box.slices] * alpha).sum(dtype=float) for roi, alpha in pairs]
        )
