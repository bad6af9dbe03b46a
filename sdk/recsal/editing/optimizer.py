"""Adam on the operators' parameters, through the frozen predictor.

A step consists of a graph run, kernels and array arithmetic. It does not call OpenCV or read a
value back to the host, so the same code runs on NumPy and on CuPy.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from types import EllipsisType
from typing import Self

import numpy as np

from recsal.array_types import DeviceArray
from recsal.backends.device import CudaDevice
from recsal.editing.rendering import RegionEdit
from recsal.image.geometry import Box, get_image_box, intersect_boxes
from recsal.image.resize import resize
from recsal.image.roi import ImageSampler, Roi, RoiArray
from recsal.networks.saliency_model import Model
from recsal.optimization.adam import Adam, create_learning_rates
from recsal.regions.crop_planning import plan_crops

JITTER_PX = 12  # the crop shifts at each step, so that no edit overfits one alignment
GRADIENT_EVALUATION_BUDGET = 40  # over all crops
MIN_STEP_COUNT = 3


class RegionState:
    """One region's parameters and their optimizers, at the resolution of its crop."""

    def __init__(self, edit: RegionEdit, sampler: ImageSampler, crop_roi: Roi) -> None:
        roi = edit.mask.roi.rescale_to(crop_roi.shape).clip_to(crop_roi.box)
        self.slices = (..., *roi.get_relative_slices(crop_roi))
        self.mask, self.alpha = edit.mask.resample_alpha(roi), edit.resample_alpha(roi)
        self.operator = edit.operator.bind_roi(edit.parameters, sampler, roi)
        self.values = dict(edit.parameters.values)
        self.optimizers = {
            name: Adam(self.values[name], constraint)
            for name, constraint in edit.parameters.constraints.items()
        }

    def to_device(self, device: CudaDevice) -> Self:
        device_copy = copy(self)
        device_copy.alpha = device.copy_to_device(self.alpha)
        device_copy.operator = device.copy_to_device(self.operator)
        device_copy.values = device.copy_to_device(self.values)
        device_copy.optimizers = device.copy_to_device(self.optimizers)
        return device_copy

    def blend_into(self, image: DeviceArray) -> None:
        pixels = image[self.slices]
        pixels += self.alpha * (self.operator.forward(self.values).clip(0, 1) - pixels)

    def step(self, gradient: DeviceArray, learning_rate: float) -> None:
        gradients = self.operator.backward(self.values, gradient[self.slices] * self.alpha)
        for name, optimizer in self.optimizers.items():
            self.values[name] = optimizer.step(gradients[name], learning_rate)


class OptimizationCrop:
    """A crop that is `JITTER_PX` larger than the gradient graph's input, and its regions."""

    def __init__(
        self,
        box: Box,
        edits: list[RegionEdit],
        working_image: ImageSampler,
        side: int,
        target_factor: RoiArray,
    ) -> None:
        self.side, padded_side = side, side + JITTER_PX
        height, width = (
            max(round(image_side * padded_side / box_side), padded_side)
            for image_side, box_side in zip(working_image.shape, box.shape, strict=True)
        )
        scaled_box = Roi(box, working_image.shape).rescale_to((height, width)).box
        x, y = min(scaled_box.x0, width - padded_side), min(scaled_box.y0, height - padded_side)
        padded_box = Box(x, y, x + padded_side, y + padded_side)
        roi = Roi(intersect_boxes(padded_box, get_image_box((height, width))), (height, width))
        sampler = ImageSampler(resize(working_image.image.values, roi.shape))
        self.original = sampler.read_nchw(roi)
        self.regions = [RegionState(edit, sampler, roi) for edit in edits]
        self.mask = np.zeros_like(self.original[:, :1])
        for region in self.regions:
            self.mask[region.slices] += region.mask
        self.target_factor = target_factor.resample(roi)
        self.density, self.target = np.ones_like(self.mask), np.zeros_like(self.mask)
        # A shift must not move a region at the photo's border out of the crop.
        self.shift_ranges = []
        for axis in (3, 2):
            covered = np.flatnonzero(self.mask.any(axis))
            limits = (covered[-1] + 1 - side, covered[0]) if len(covered) else (0, JITTER_PX)
            self.shift_ranges.append(sorted(np.clip(limits, 0, JITTER_PX)))

    def to_device(self, device: CudaDevice) -> Self:
        device_copy = copy(self)
        device_copy.original = device.copy_to_device(self.original)
        device_copy.regions = device.copy_to_device(self.regions)
        device_copy.mask = device.copy_to_device(self.mask)
        device_copy.target_factor = device.copy_to_device(self.target_factor)
        device_copy.density = device.copy_to_device(self.density)
        device_copy.target = device.copy_to_device(self.target)
        return device_copy

    def sample_slices(
        self, rng: np.random.Generator, is_mirrored: bool
    ) -> tuple[EllipsisType, slice, slice]:
        y, x = (rng.integers(low, high + 1) for low, high in self.shift_ranges)
        mirrored_columns = slice(x + self.side - 1, x - 1 if x else None, -1)
        return (
            ...,
            slice(y, y + self.side),
            mirrored_columns if is_mirrored else slice(x, x + self.side),
        )

    def render_image(self) -> DeviceArray:
        image = self.original.copy()
        for region in self.regions:
            region.blend_into(image)
        return image


class EditOptimizer:
    """Minimizes |M (S - T)|^2, where T is `target_factor` times the original saliency."""

    def __init__(
        self,
        edits: list[RegionEdit],
        working_image: ImageSampler,
        target_factor: RoiArray,
        model: Model,
    ) -> None:
        self.edits, self.model, self.device = edits, model, model.array_device
        self.crop_plans = plan_crops(
            [edit.mask.roi.box for edit in edits],
            working_image.shape,
            max(edit.operator.min_crop_fraction for edit in edits),
        )
        crops = [
            OptimizationCrop(
                box, [edits[i] for i in indices], working_image, model.card.crop, target_factor
            )
            for box, indices in self.crop_plans
        ]
        budgeted_step_count = max(GRADIENT_EVALUATION_BUDGET // len(crops), MIN_STEP_COUNT)
        step_count = min(budgeted_step_count, max(edit.operator.max_step_count for edit in edits))
        self.learning_rates = create_learning_rates(step_count)
        self.step_index = 0
        self.rng = np.random.default_rng(0)
        with self.device.make_current():
            self.crops = self.device.copy_to_device(crops)
            self._compute_gradients([crop.original for crop in self.crops], is_mirrored=False)
            for crop in self.crops:
                crop.target = crop.density * crop.target_factor

    @property
    def progress(self) -> float:
        return self.step_index / len(self.learning_rates)

    def run_steps(
        self, step_count: int, report_progress: Callable[[float], None]
    ) -> list[RegionEdit]:
        """Take up to `step_count` more steps of the schedule, and return the edits after them."""
        with self.device.make_current():
            for learning_rate in self.learning_rates[self.step_index :][:step_count]:
                report_progress(self.progress)
                images = [crop.render_image() for crop in self.crops]
                gradients = self._compute_gradients(images, is_mirrored=self.step_index % 2 == 1)
                for crop, gradient in zip(self.crops, gradients, strict=True):
                    for region in crop.regions:
                        region.step(gradient, learning_rate)
                self.step_index += 1
            edits = list(self.edits)
            for crop, plan in zip(self.crops, self.crop_plans, strict=True):
                for region, index in zip(crop.regions, plan.region_indices, strict=True):
                    initial = edits[index].parameters
                    values = {
                        name: self.device.copy_to_host(region.values[name])
                        for name in initial.constraints
                    }
                    edits[index] = replace(
                        edits[index], parameters=replace(initial, values=initial.values | values)
                    )
        return edits

    def _compute_gradients(self, images: list[DeviceArray], is_mirrored: bool) -> list[DeviceArray]:
        slices = [crop.sample_slices(self.rng, is_mirrored) for crop in self.crops]
        # The loss weights need the density, which the same run gives, so they lag by one step.
        weights = [crop.mask * (crop.density - crop.target) for crop in self.crops]
        batches = (
            np.concatenate([array[index] for array, index in zip(arrays, slices, strict=True)])
            for arrays in (images, weights)
        )
        gradients = [np.zeros_like(image) for image in images]
        outputs = zip(*self.model.compute_input_gradient(*batches), strict=True)
        for crop, index, padded, (density, gradient) in zip(
            self.crops, slices, gradients, outputs, strict=True
        ):
            crop.density[index], padded[index] = density, gradient
        return gradients
