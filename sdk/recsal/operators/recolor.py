"""The recolor operator: changes chroma at constant lightness."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsal import _kernels
from recsal.array_types import DeviceArray, FloatArray
from recsal.backends.device import CudaDevice
from recsal.image.roi import ImageSampler, Roi, to_nchw
from recsal.operators.base import (
    BoundOperator,
    Operator,
    ParameterArrays,
    ParameterSet,
    RegionContext,
)
from recsal.operators.common.matte import estimate_matte
from recsal.operators.common.palettes import sample_palettes
from recsal.optimization.adam import ParameterConstraint

# Colors and distances in this module are CIE Lab divided by 100.
CHROMA_SHIFTS_KEY = "colours"  # stored in recipes
GRID_SIZE = 17  # a node every 0.125 of a and b
GRID_CHROMA = np.stack(
    np.meshgrid(*[np.linspace(-1, 1, GRID_SIZE, dtype=np.float32)] * 2, indexing="ij"), -1
)
TV_WEIGHT = 0.3
MAX_CHROMA_DELTA = 0.07
MAX_CHROMA_DELTA_DEVIATIONS = 2  # in standard deviations of the image's chroma
RETAINED_CHROMA_FRACTION = 0.1  # keeps the result from being one flat tint
CHROMA_BANDWIDTHS = (0.12, 1.0)  # one initial parameter set for each
REGION_CHROMA_SQUARED_BANDWIDTH, LIGHTNESS_SQUARED_BANDWIDTH = 0.02, 0.08
EMPHASIS_CHROMA_GAIN, EMPHASIS_SHIFTED_CHROMA_GAIN = 1.35, 1.25
EMPHASIS_SHIFT_FRACTION = 0.3  # of the mean chroma difference from the surroundings
EMPHASIS_SHIFT_RAMP_SLOPE = 6  # per unit of chroma: grays are not shifted
EMPHASIS_MAX_RELATIVE_DELTA = 0.2  # of each node's chroma


@dataclass(frozen=True)
class Recolor(Operator):
    """Moves a region's colors toward those of its surroundings, and preserves its lightness."""

    name = "recolor"
    requires_mask = False

    @property
    def changes_hue(self) -> bool:
        return True

    def create_initial_parameters(self, context: RegionContext) -> list[ParameterSet]:
        matte = estimate_matte(context)
        return [
            ParameterSet(values, constraints, matte=matte)
            for values, constraints in create_initial_chroma_shifts(context)
        ]

    def bind_roi(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> BoundOperator:
        lab = _kernels.to_lab(sampler.read_nchw(roi), sampler.threads)
        return BoundRecolor(lab, sampler.threads)


@dataclass
class BoundRecolor:
    """Shifts (a, b) by an interpolated grid of offsets.

    The linear parts of the kernel's affine maps stay the identity: the nodes are close enough
    for interpolated offsets to represent any slope.
    """

    lab: DeviceArray
    threads: int

    def to_device(self, device: CudaDevice) -> Self:
        return replace(self, lab=device.copy_to_device(self.lab))

    def forward(self, values: ParameterArrays) -> DeviceArray:
        grid = _create_affine_grid(values[CHROMA_SHIFTS_KEY])
        return _kernels.recolor(self.lab, grid, self.threads)

    def backward(self, values: ParameterArrays, gradient: DeviceArray) -> ParameterArrays:
        return {CHROMA_SHIFTS_KEY: self.compute_gradients(values, gradient)[0]}

    def compute_gradients(
        self, values: ParameterArrays, gradient: DeviceArray
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return the gradients with respect to the chroma shifts and to the L channel."""
        grad_grid, grad_lightness = _kernels.recolor_backward(
            self.lab, _create_affine_grid(values[CHROMA_SHIFTS_KEY]), gradient, self.threads
        )
        return grad_grid[0, ..., 2], grad_lightness


def create_initial_chroma_shifts(
    context: RegionContext,
) -> list[tuple[ParameterArrays, dict[str, ParameterConstraint]]]:
    """Return candidate values, each with its constraints."""
    region_lab, surrounding_lab = (
        _kernels.to_lab(to_nchw(srgb[None]))[0, :, 0].T for srgb in sample_palettes(context)
    )
    max_delta: FloatArray | float
    if context.increases_saliency:
        node_chroma = np.hypot(*GRID_CHROMA.T).T[..., None]
        mean_difference = region_lab[:, 1:].mean(0) - surrounding_lab[:, 1:].mean(0)
        shift_weights = np.minimum(node_chroma * EMPHASIS_SHIFT_RAMP_SLOPE, 1)
        shifts = EMPHASIS_SHIFT_FRACTION * mean_difference * shift_weights
        target_grids = [
            GRID_CHROMA * EMPHASIS_CHROMA_GAIN,
            GRID_CHROMA * EMPHASIS_SHIFTED_CHROMA_GAIN + shifts,
        ]
        # Proportional to chroma, so that grays are never tinted.
        max_delta = EMPHASIS_MAX_RELATIVE_DELTA * node_chroma
    else:
        target_grids = [
            _match_surrounding_chroma(region_lab, surrounding_lab, bandwidth)
            for bandwidth in CHROMA_BANDWIDTHS
        ]
        # Limited by the image's chroma deviation, so that a monochrome photo is never tinted.
        chroma_deviation = np.hypot(*np.vstack([region_lab, surrounding_lab])[:, 1:].std(0))
        max_delta = min(MAX_CHROMA_DELTA, MAX_CHROMA_DELTA_DEVIATIONS * float(chroma_deviation))
    constraints = {CHROMA_SHIFTS_KEY: ParameterConstraint(max_delta, (0, 1), TV_WEIGHT)}
    return [
        ({CHROMA_SHIFTS_KEY: (target_grid - GRID_CHROMA).astype(np.float32)}, constraints)
        for target_grid in target_grids
    ]


def _create_affine_grid(chroma_shifts: DeviceArray) -> DeviceArray:
    grid = np.zeros_like(chroma_shifts, shape=(1, GRID_SIZE, GRID_SIZE, 2, 3))
    grid[..., 0, 0] = grid[..., 1, 1] = 1
    grid[..., 2] = chroma_shifts
    return grid


def _match_surrounding_chroma(
    region_lab: FloatArray, surrounding_lab: FloatArray, bandwidth: float
) -> FloatArray:
    """Map each node to the mean surrounding chroma, weighted by chroma and lightness similarity."""
    nodes = GRID_CHROMA.reshape(-1, 1, 2)
    region_distances = np.square(nodes - region_lab[:, 1:]).sum(2)
    region_weights = np.exp(-region_distances / REGION_CHROMA_SQUARED_BANDWIDTH) + 1e-9
    node_lightness = region_weights @ region_lab[:, 0] / region_weights.sum(1)
    chroma_distances = np.square(nodes - surrounding_lab[:, 1:]).sum(2)
    lightness_distances = np.square(node_lightness[:, None] - surrounding_lab[:, 0])
    weights = (
        np.exp(-lightness_distances / LIGHTNESS_SQUARED_BANDWIDTH)
        / (1 + chroma_distances / bandwidth**2) ** 2
    )
    matched_chroma = weights @ surrounding_lab[:, 1:] / weights.sum(1, keepdims=True)
    return np.asarray(
        RETAINED_CHROMA_FRACTION * GRID_CHROMA
        + (1 - RETAINED_CHROMA_FRACTION) * matched_chroma.reshape(GRID_CHROMA.shape)
    )
