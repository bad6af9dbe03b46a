"""The linear map from offsets in W, W+ or style space to a change in the style vector."""

from copy import copy
from typing import Literal, Self

import numpy as np

from recsal.array_types import DeviceArray, FloatArray
from recsal.backends.device import CudaDevice
from recsal.networks.style_generator import StyleGenerator

LatentSpace = Literal["w", "w+", "style"]


class LatentMap:
    """Offsets are in standard deviations. Only the styles of `layers` change; None means all.

    Raises:
        ValueError: `layers` is empty, or has an index that the generator lacks.
    """

    def __init__(self, generator: StyleGenerator, space: LatentSpace, layers: range | None) -> None:
        all_layers = range(generator.layer_count)
        if layers is not None and not (layers and all(index in all_layers for index in layers)):
            raise ValueError(f"layers must be a non-empty subset of {all_layers}, got {layers!r}")
        self.generator, self.space = generator, space
        layer_indices = generator.spaces.layer_indices
        self.style_mask: DeviceArray = np.isin(layer_indices, layers or all_layers)
        # The row of the offsets that each style reads: one per layer in W+, a shared one in W.
        self.row_indices: DeviceArray = layer_indices * (space == "w+")
        self.row_count = int(self.row_indices[-1]) + 1
        self.row_masks: DeviceArray = (
            self.row_indices == np.arange(self.row_count)[:, None]
        ) & self.style_mask

    def to_device(self, device: CudaDevice) -> Self:
        device_copy = copy(self)
        device_copy.generator = self.generator.to_device(device)
        device_copy.style_mask = device.copy_to_device(self.style_mask)
        device_copy.row_indices = device.copy_to_device(self.row_indices)
        device_copy.row_masks = device.copy_to_device(self.row_masks)
        return device_copy

    def create_zero_offsets(self) -> FloatArray:
        if self.space == "style":
            return np.zeros(self.style_mask.shape, np.float32)
        return np.zeros((self.row_count, self.generator.latent_size), np.float32)

    def forward(self, offsets: DeviceArray) -> DeviceArray:
        if self.space == "style":
            style_delta = offsets * self.generator.style_deviations
        else:
            style_delta = (self.generator.style_directions * offsets[self.row_indices]).sum(1)
        style_delta *= self.style_mask
        return style_delta

    def backward(self, grad_styles: DeviceArray) -> DeviceArray:
        if self.space == "style":
            return self.forward(grad_styles)  # the map is diagonal
        return (self.row_masks * grad_styles) @ self.generator.style_directions
