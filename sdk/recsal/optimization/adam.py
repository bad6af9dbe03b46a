"""Projected Adam, for parameters that must stay near their initial values."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from recsal.array_types import DeviceArray, FloatArray
from recsal.backends.device import CudaDevice

TOTAL_STEP_LENGTH = 2.5  # the sum of the learning rates, in units of max_delta
MIN_FULL_SCHEDULE_STEP_COUNT = 12
BETA1, BETA2 = 0.8, 0.95
EPSILON = 0.02  # large, because gradients are normalized to a maximum of 1
TV_WEIGHT_SCALE = 0.1
TV_HUBER_DELTA = 0.5  # in units of max_delta


class ParameterConstraint(NamedTuple):
    """The bound and the regularizer of one parameter array."""

    max_delta: FloatArray | float  # the largest distance from the initial value, per element
    axes: tuple[int, ...]  # the grid axes along which total variation is penalized
    tv_weight: float  # the paper's gamma, relative to the normalized saliency gradient


def create_learning_rates(step_count: int) -> list[float]:
    """Return `step_count` learning rates that decay linearly to 0.

    They sum to TOTAL_STEP_LENGTH. Below MIN_FULL_SCHEDULE_STEP_COUNT steps the sum shrinks in
    proportion, because a short run cannot correct an overshoot.
    """
    initial_rate = 2 * TOTAL_STEP_LENGTH / max(step_count, MIN_FULL_SCHEDULE_STEP_COUNT)
    return [initial_rate * (1 - (step + 0.5) / step_count) for step in range(step_count)]


class Adam:
    """Optimizes one array within `max_delta` of its initial value, under a total-variation loss."""

    def __init__(self, initial_value: FloatArray, constraint: ParameterConstraint) -> None:
        self.initial_value = initial_value
        self.max_delta, self.axes, self.tv_weight = constraint
        self.delta: DeviceArray = np.zeros_like(initial_value)  # in units of max_delta
        self.first_moment: DeviceArray = np.zeros_like(initial_value)
        self.second_moment: DeviceArray = np.zeros_like(initial_value)
        self.step_count = 0

    def to_device(self, device: CudaDevice) -> Self:
        device_copy = copy(self)
        device_copy.initial_value = device.copy_to_device(self.initial_value)
        device_copy.max_delta = device.copy_to_device(self.max_delta)
        device_copy.delta = device.copy_to_device(self.delta)
        device_copy.first_moment = device.copy_to_device(self.first_moment)
        device_copy.second_moment = device.copy_to_device(self.second_moment)
        return device_copy

    def step(self, gradient: DeviceArray, learning_rate: float) -> DeviceArray:
        """Take one step and return the new parameter values."""
        gradient = gradient * self.max_delta
        # Normalizing makes the balance with the TV term independent of the region's saliency.
        gradient /= np.abs(gradient).max() + 1e-20
        tv_gradient = _compute_tv_gradient(self.delta, self.axes)
        gradient += self.tv_weight * TV_WEIGHT_SCALE * tv_gradient
        self.step_count += 1
        self.first_moment += (1 - BETA1) * (gradient - self.first_moment)
        self.second_moment += (1 - BETA2) * (gradient * gradient - self.second_moment)
        denominator = np.sqrt(self.second_moment / (1 - BETA2**self.step_count)) + EPSILON
        update = learning_rate * self.first_moment / (1 - BETA1**self.step_count) / denominator
        self.delta = (self.delta - update).clip(-1, 1)
        return self.initial_value + self.delta * self.max_delta


def _compute_tv_gradient(grid: DeviceArray, axes: tuple[int, ...]) -> DeviceArray:
    """Return the gradient of the Huber total variation of `grid` along `axes`."""
    gradient = np.zeros_like(grid)
    for axis in axes:
        grid_view, gradient_view = grid.swapaxes(0, axis), gradient.swapaxes(0, axis)
        slope = ((grid_view[1:] - grid_view[:-1]) / TV_HUBER_DELTA).clip(-1, 1)
        gradient_view[1:] += slope
        gradient_view[:-1] -= slope
    return gradient
