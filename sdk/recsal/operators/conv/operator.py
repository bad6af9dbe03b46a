"""The conv operator: a color LUT and a five-layer residual network that camouflage a region."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from recsal import _kernels
from recsal.array_types import DeviceArray
from recsal.backends.device import CudaDevice
from recsal.image.morphology import compute_inscribed_radius, interpolate_push_pull
from recsal.image.opponent import OPPONENT_TO_SRGB, SRGB_TO_OPPONENT
from recsal.image.roi import ImageSampler, Roi, RoiArray, to_hwc
from recsal.operators.base import (
    BoundOperator,
    Operator,
    ParameterArrays,
    ParameterSet,
    RegionContext,
)
from recsal.operators.common.grid_sampler import GridSampler
from recsal.operators.common.matte import estimate_matte
from recsal.operators.common.palettes import sample_palettes
from recsal.operators.conv import convnet
from recsal.operators.conv.color_lut import (
    ColorLutOptions,
    build_camouflage_lut,
    build_contrast_lut,
)
from recsal.optimization.adam import ParameterConstraint

# These keys are stored in recipes.
LAYER_KEYS = [f"layer {index}" for index in range(5)]
LUT_KEY, LOW_PASS_ROI_KEY, COVERAGE_KEY = "paint", "grain", "inside"

HIDDEN_CHANNEL_COUNT = 8
INITIAL_WEIGHT_DEVIATION = 0.15
INPUT_GAIN = 4
COVERAGE_WEIGHT_EXPONENT, MIN_COVERAGE_WEIGHT = 4, 1e-6
MAX_WORKING_AREA_PX = 64 * 64  # of the region's box, at a budget_fraction of 1
MAX_WORKING_RADIUS_PX = 10
LOW_PASS_SCALE = 1 / 3  # of the working image's resolution: finer detail bypasses the LUT
MAX_DETAIL_AMPLITUDE = 0.025  # in sRGB
CAMOUFLAGE_SAMPLE_COUNT = 200
CAMOUFLAGE_ARTIFACT_COSTS = {
    ColorLutOptions(0.25, 0.2, 0.45): 0.11,
    ColorLutOptions(1.5, 0.12, 0.35): 0.14,
}
CONTRAST_GAIN = 2.1
CONTRAST_ARTIFACT_COST = 0.1  # the gain compresses highlights
MAX_WEIGHT_DELTA = 0.01
EMPHASIS_MAX_WEIGHT_DELTA = MAX_WEIGHT_DELTA / 3
# Per opponent channel. Larger changes in chroma cause visible artifacts.
OUTPUT_DELTA_SCALES = np.array([[1], [0.35], [0.35]], np.float32)
FULL_DELTA_COLOR_DEVIATION = 0.05


@dataclass(frozen=True)
class Conv(Operator):
    """Camouflages a region: preserves its shape and texture, and reduces its color and contrast."""

    name = "conv"

    @property
    def changes_hue(self) -> bool:
        return True

    def create_initial_parameters(self, context: RegionContext) -> list[ParameterSet]:
        mask = context.mask
        scale = min(
            np.sqrt(MAX_WORKING_AREA_PX * context.budget_fraction / np.prod(mask.roi.box.shape)),
            MAX_WORKING_RADIUS_PX / compute_inscribed_radius(mask.values),
            LOW_PASS_SCALE,
        )
        working_roi = mask.roi.scale(scale).expand(1)
        fields = {COVERAGE_KEY: RoiArray(mask.resample_alpha(working_roi), working_roi)}
        rois = {LOW_PASS_ROI_KEY: mask.roi.scale(LOW_PASS_SCALE).expand(1)}
        region_colors, surrounding_colors = sample_palettes(context)
        if context.increases_saliency:
            luts = [(build_contrast_lut(surrounding_colors, CONTRAST_GAIN), CONTRAST_ARTIFACT_COST)]
            max_delta = EMPHASIS_MAX_WEIGHT_DELTA
        else:
            luts = [
                (build_camouflage_lut(surrounding_colors[:CAMOUFLAGE_SAMPLE_COUNT], options), cost)
                for options, cost in CAMOUFLAGE_ARTIFACT_COSTS.items()
            ]
            max_delta = MAX_WEIGHT_DELTA
        constraints = dict.fromkeys(LAYER_KEYS, ParameterConstraint(max_delta, (), 0))
        # A channel that is constant in the image, such as chroma in monochrome, cannot change.
        colors = SRGB_TO_OPPONENT @ np.vstack([region_colors, surrounding_colors]).T
        relative_deviations = colors.std(1, keepdims=True) / FULL_DELTA_COLOR_DEVIATION
        constraints[LAYER_KEYS[-1]] = ParameterConstraint(
            max_delta * OUTPUT_DELTA_SCALES * relative_deviations.clip(max=1), (), 0
        )
        matte = estimate_matte(context)
        return [
            ParameterSet(
                _create_initial_layers() | {LUT_KEY: lut},
                constraints,
                rois,
                fields,
                artifact_cost,
                matte,
            )
            for lut, artifact_cost in luts
        ]

    def bind_roi(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> BoundOperator:
        return _BoundConv(parameters, sampler, roi)


def _create_initial_layers() -> ParameterArrays:
    """Return layers that output 0. Six hidden channels carry the input, in both signs."""
    identity_rows = convnet.create_pointwise_layer(np.vstack([np.eye(3), -np.eye(3)]))
    random_shape = HIDDEN_CHANNEL_COUNT - len(identity_rows), identity_rows.shape[1]
    random_rows = np.random.default_rng(0).normal(0, INITIAL_WEIGHT_DEVIATION, random_shape)
    layers = [
        np.vstack([identity_rows, random_rows.astype(np.float32)]),
        *[convnet.create_pointwise_layer(np.eye(HIDDEN_CHANNEL_COUNT))] * 3,
        convnet.create_pointwise_layer(np.zeros((3, HIDDEN_CHANNEL_COUNT))),
    ]
    return dict(zip(LAYER_KEYS, layers, strict=True))


class _BoundConv:
    """Runs the network at its working resolution, because its filters are not scale-invariant."""

    def __init__(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> None:
        lut, low_pass_roi = parameters.values[LUT_KEY], parameters.rois[LOW_PASS_ROI_KEY]
        image, gray_weights = sampler.read_nchw(roi), SRGB_TO_OPPONENT[0]
        low_pass = RoiArray(
            sampler.compute_once(
                (LOW_PASS_ROI_KEY, low_pass_roi),
                lambda: sampler.read_srgb(low_pass_roi) @ gray_weights,
            ),
            low_pass_roi,
        )
        high_pass = np.einsum("c,chw->hw", gray_weights, image[0]) - low_pass.resample(roi)
        detail = MAX_DETAIL_AMPLITUDE * np.tanh(high_pass / MAX_DETAIL_AMPLITUDE)
        image -= detail
        self.base_image: DeviceArray = _kernels.apply_lut(lut, image)
        self.base_image += detail

        coverage, working_roi = parameters.fields[COVERAGE_KEY]
        # Extrapolating from inside the mask keeps the filters from ringing at its outline.
        mapped = interpolate_push_pull(
            to_hwc(_kernels.apply_lut(lut, sampler.read_nchw(working_roi))),
            coverage**COVERAGE_WEIGHT_EXPONENT + MIN_COVERAGE_WEIGHT,
        )
        centered = INPUT_GAIN * cv2.transform(mapped - mapped.mean((0, 1)), SRGB_TO_OPPONENT)
        self.network_input: DeviceArray = np.ascontiguousarray(centered.swapaxes(1, 2))
        self.output_to_srgb: DeviceArray = OPPONENT_TO_SRGB / INPUT_GAIN
        self.grid_sampler = GridSampler(roi, working_roi, sampler.threads)

    def to_device(self, device: CudaDevice) -> Self:
        device_copy = copy(self)
        device_copy.base_image = device.copy_to_device(self.base_image)
        device_copy.network_input = device.copy_to_device(self.network_input)
        device_copy.output_to_srgb = device.copy_to_device(self.output_to_srgb)
        return device_copy

    def forward(self, values: ParameterArrays) -> DeviceArray:
        layers = [values[key] for key in LAYER_KEYS]
        output, self.activations = convnet.forward(layers, self.network_input)
        self.residual = (self.output_to_srgb @ output).swapaxes(0, 1).copy("C")
        return self.base_image + self.grid_sampler.forward(self.residual)

    def backward(self, values: ParameterArrays, gradient: DeviceArray) -> ParameterArrays:
        grad_residual = self.grid_sampler.backward(self.residual, gradient)
        grad_output = self.output_to_srgb.T @ grad_residual.swapaxes(0, 1)
        layers = [values[key] for key in LAYER_KEYS]
        gradients = convnet.backward(layers, self.activations, grad_output)
        return dict(zip(LAYER_KEYS, gradients, strict=True))
