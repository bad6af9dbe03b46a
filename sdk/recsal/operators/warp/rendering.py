"""Renders warp's fields at any resolution, on the host or a GPU."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from recsal import _kernels
from recsal.array_types import DeviceArray, ImageBatch
from recsal.backends.device import CudaDevice
from recsal.image.geometry import Box, expand_box, get_image_box, intersect_boxes, translate_box
from recsal.image.roi import GridTransform, ImageSampler, Roi, to_hwc, to_nchw
from recsal.operators.base import ParameterArrays, ParameterSet
from recsal.operators.common.grid_sampler import GridSampler

# These keys are stored in recipes.
FLOW_KEY, OFFSETS_KEY, WEIGHTS_KEY, CORRECTION_KEY = "flow", "offsets", "weights", "correction"
BICUBIC_SUPPORT_PX = 2


class PatchCopy(NamedTuple):
    """The arguments of the kernel `copy_patches`."""

    pixels: DeviceArray
    channel_count: int
    offsets: DeviceArray
    weights: DeviceArray
    transform: GridTransform
    box: Box

    def to_device(self, device: CudaDevice) -> Self:
        """Transfer the field, and only the pixels that its offsets can reach."""
        reachable_box = expand_box(self.box, int(np.abs(self.offsets).max()))
        source_box = intersect_boxes(reachable_box, get_image_box(self.pixels.shape))
        return self._replace(
            pixels=device.copy_to_device(self.pixels[source_box.slices]),
            offsets=device.copy_to_device(self.offsets),
            weights=device.copy_to_device(self.weights),
            box=translate_box(self.box, -source_box.x0, -source_box.y0),
        )

    def copy_pixels(self) -> ImageBatch:
        return _kernels.copy_patches(*self)


def create_patch_copy(parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> PatchCopy:
    """Return the copy that displaces `roi` by the offset field, in the sampler's color space."""
    offsets, field_roi = parameters.fields[OFFSETS_KEY]
    node_roi = _get_node_roi(roi, field_roi)
    slices = node_roi.get_relative_slices(field_roi)
    weights = parameters.fields[WEIGHTS_KEY].values[slices].transpose(2, 0, 1)
    # Offsets are whole pixels, so that high-frequency detail is copied exactly.
    scale = np.tile(np.array(roi.shape[::-1], np.float32), len(weights))
    pixel_offsets = np.rint(offsets[slices].clip(-1, 1) * scale).astype(np.int32)
    return PatchCopy(
        sampler.image.values,
        sampler.space.channels,
        np.ascontiguousarray(
            pixel_offsets.reshape(*node_roi.box.shape, -1, 2).transpose(2, 0, 1, 3)
        ),
        np.ascontiguousarray(weights),
        roi.get_grid_transform(node_roi),
        roi.box,
    )


def _get_node_roi(roi: Roi, field_roi: Roi) -> Roi:
    node_roi = roi.rescale_to(field_roi.shape).clip_to(field_roi.box, 1)
    return node_roi if all(node_roi.box.shape) else field_roi


class BoundWarp:
    """The copied and corrected pixels, displaced again by the smooth flow that is optimized."""

    def __init__(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> None:
        max_flow = np.abs(parameters.values[FLOW_KEY]).max() + sum(
            np.max(constraint.max_delta) for constraint in parameters.constraints.values()
        )
        self.has_flow = bool(max_flow)
        margin_px = int(min(float(max_flow), 1.0) * max(roi.shape)) + 1 + BICUBIC_SUPPORT_PX
        source_roi = roi.expand(margin_px) if self.has_flow else roi
        patch_copy = create_patch_copy(parameters, sampler, source_roi)
        # The copy is deferred, to run on a device, unless it needs the host's color conversion.
        self.copied: PatchCopy | ImageBatch = patch_copy
        if not sampler.space.is_srgb:
            self.copied = to_nchw(sampler.space.to_srgb(to_hwc(patch_copy.copy_pixels())))
        correction = parameters.fields[CORRECTION_KEY]
        node_roi = _get_node_roi(source_roi, correction.roi)
        if source_roi.shape[0] < node_roi.shape[0]:
            node_roi = source_roi  # downscaling needs a filter
        self.correction = to_nchw(correction.resample(node_roi))[0]
        self.grid_sampler = GridSampler(source_roi, node_roi, sampler.threads)
        self.source: ImageBatch | None = None
        self.flow_scale = np.array(roi.shape[::-1], np.float32).reshape(2, 1, 1)
        origin = roi.box.x0 - source_roi.box.x0, roi.box.y0 - source_roi.box.y0
        self.origin = np.array(origin, np.float32).reshape(2, 1, 1)
        self.transform = roi.get_grid_transform(parameters.rois[FLOW_KEY])
        self.shape, self.threads = roi.box.shape, sampler.threads

    def to_device(self, device: CudaDevice) -> Self:
        device_copy = copy(self)
        device_copy.copied = device.copy_to_device(self.copied)
        device_copy.correction = device.copy_to_device(self.correction)
        device_copy.source = None
        device_copy.flow_scale = device.copy_to_device(self.flow_scale)
        device_copy.origin = device.copy_to_device(self.origin)
        return device_copy

    def forward(self, values: ParameterArrays) -> ImageBatch:
        source = self._render_source()
        if not self.has_flow:
            return source
        flow = values[FLOW_KEY] * self.flow_scale + self.origin
        return _kernels.warp(source, flow, self.transform, self.shape, self.threads)

    def backward(self, values: ParameterArrays, gradient: ImageBatch) -> ParameterArrays:
        flow = values[FLOW_KEY] * self.flow_scale + self.origin
        grad_flow = _kernels.warp_backward(
            self._render_source(), flow, self.transform, gradient, self.threads
        )
        return {FLOW_KEY: grad_flow * self.flow_scale}

    def _render_source(self) -> ImageBatch:
        if self.source is None:
            source = self.grid_sampler.forward(self.correction)
            source += (
                self.copied.copy_pixels() if isinstance(self.copied, PatchCopy) else self.copied
            )
            self.source = source
        return self.source
