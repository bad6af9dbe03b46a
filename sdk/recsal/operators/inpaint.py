"""Inpaint: the application's own inpainting function as an operator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from recsal.array_types import BoolMask, FloatImage, ImageBatch, RgbImage
from recsal.backends.device import CudaDevice
from recsal.errors import ModelError
from recsal.image.color import quantize
from recsal.image.geometry import compute_bounding_box, translate_box
from recsal.image.morphology import KERNEL_3X3, interpolate_push_pull
from recsal.image.resize import resize
from recsal.image.roi import ImageSampler, Roi, RoiArray, to_nchw
from recsal.operators.base import (
    BoundOperator,
    Operator,
    ParameterArrays,
    ParameterSet,
    RegionContext,
)

CONTEXT_FRACTION = 0.75  # of the mask's mean side, on each side of it
MIN_CONTEXT_PX = 48  # at the working resolution
CORRECTION_SIDE_PX = 96
STRUCTURE_TOLERANCE_LEVELS = 20
STRUCTURE_SHAPE, STRUCTURE_KERNEL_SIZE = (32, 32), (5, 5)
MIN_CROP_SIZE_PX, MAX_CROP_SIZE_PX = 16, 4096
FILL_KEY, CORRECTION_KEY = "fill", "correction"  # stored in recipes


@dataclass(frozen=True, eq=False)
class Inpaint(Operator):
    """Erases a region with an inpainting function, such as LaMa or MI-GAN.

    Args:
        function: Called for each region with an (h, w, 3) uint8 sRGB crop and an (h, w) bool mask
            of the pixels to fill. It returns the filled crop, with the same shape and dtype.
        max_crop_size: A crop with a longer side, in pixels, is scaled down to it.

    Raises:
        TypeError: `function` is not callable.
        ValueError: `max_crop_size` is not an integer in [16, 4096].
    """

    name = "inpaint"
    can_erase = True
    supports_emphasis = False
    requires_arguments = True
    max_step_count = 0

    function: Callable[[RgbImage, BoolMask], ArrayLike]
    max_crop_size: int = 2048

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"function must be callable, got {type(self.function).__name__}")
        if self.max_crop_size not in range(MIN_CROP_SIZE_PX, MAX_CROP_SIZE_PX + 1):
            raise ValueError(
                f"max_crop_size must be an integer in [{MIN_CROP_SIZE_PX}, {MAX_CROP_SIZE_PX}], "
                f"got {self.max_crop_size!r}"
            )

    def create_initial_parameters(self, context: RegionContext) -> list[ParameterSet]:
        context_px = max(
            round(CONTEXT_FRACTION * np.sqrt(np.prod(context.mask.roi.box.shape))), MIN_CONTEXT_PX
        )
        roi = context.mask.roi.expand(context_px).rescale_to(context.photo.shape)
        if max(roi.box.shape) > self.max_crop_size:
            roi = roi.scale((self.max_crop_size - 2) / max(roi.box.shape))  # a box rounds outward
        hole_mask = context.mask.resample(roi, cv2.BORDER_CONSTANT) > 0
        # Protected pixels and other regions are masked too, so that nothing is copied from them.
        unknown_mask = hole_mask | (context.excluded_source_mask.resample(roi) > 0)
        unknown_mask |= context.protected_mask.resample(roi) > 0
        if unknown_mask.all() or not hole_mask.any():
            return []
        srgb = context.photo.read_srgb(roi)
        crop = quantize(srgb, np.dtype(np.uint8))
        filled = _validate_result(self.function(crop.copy(), unknown_mask.copy()), crop)
        filled = np.asarray(cv2.copyTo(filled, unknown_mask.view(np.uint8), crop), np.uint8)

        box = compute_bounding_box(
            np.asarray(cv2.dilate(hole_mask.view(np.uint8), KERNEL_3X3), np.uint8)
        )
        fields = {
            FILL_KEY: RoiArray(
                filled[box.slices].copy(), Roi(translate_box(box, *roi.box[:2]), roi.shape)
            ),
            CORRECTION_KEY: _interpolate_clipped_colors(RoiArray(srgb, roi), unknown_mask),
        }
        return [ParameterSet({}, fields=fields, confidence=_estimate_confidence(filled, hole_mask))]

    def bind_roi(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> BoundOperator:
        fill = parameters.fields[FILL_KEY].resample(roi) / np.float32(255)
        return _ConstantImage(to_nchw(fill + parameters.fields[CORRECTION_KEY].resample(roi)))

    def to_replay_operator(self) -> Self:
        return self.deserialize_options({})

    def serialize_options(self) -> dict[str, Any]:
        return {}  # the recipe stores the function's result

    @classmethod
    def deserialize_options(cls, options: dict[str, Any]) -> Self:
        return cls(_raise_missing_function)


def _raise_missing_function(crop: RgbImage, mask: BoolMask) -> NoReturn:
    raise ModelError("a recipe stores an inpainting function's result, not the function")


def _validate_result(result: ArrayLike, crop: RgbImage) -> RgbImage:
    """Return `result` as a contiguous array, or raise `ModelError` unless it matches `crop`."""
    expected = f"the inpainting function must return a uint8 array of shape {crop.shape}"
    if not hasattr(result, "__array_interface__"):
        raise ModelError(f"{expected}, got {type(result).__name__}")
    array = np.asarray(result)
    if array.shape != crop.shape or array.dtype != np.uint8:
        raise ModelError(f"{expected}, got {array.dtype} of shape {array.shape}")
    return np.ascontiguousarray(array)


def _interpolate_clipped_colors(srgb: RoiArray, unknown_mask: BoolMask) -> RoiArray:
    """Interpolate the part of wide-gamut colors that lies outside sRGB across the hole."""
    roi = srgb.roi.scale(min(CORRECTION_SIDE_PX / max(srgb.roi.box.shape), 1))
    colors: FloatImage = srgb.resample(roi)
    known_mask = RoiArray(unknown_mask * np.uint8(255), srgb.roi).resample(roi) == 0
    return RoiArray(interpolate_push_pull(colors - colors.clip(0, 1), known_mask), roi)


def _estimate_confidence(filled: RgbImage, hole_mask: BoolMask) -> float:
    """Return a value that is low for structured surroundings, or a fill without their texture."""
    hole = hole_mask.view(np.uint8)
    gray = cv2.cvtColor(filled, cv2.COLOR_RGB2GRAY)
    detail = cv2.convertScaleAbs(cv2.Laplacian(gray, cv2.CV_16S))
    inside, outside = (cv2.mean(detail, mask)[0] + 1 for mask in (hole, 1 - hole))
    coarse = resize(gray, STRUCTURE_SHAPE)
    structure = cv2.mean(cv2.absdiff(coarse, cv2.blur(coarse, STRUCTURE_KERNEL_SIZE)))[0]
    return float(
        np.sqrt(min(inside / outside, outside / inside))
        / (1 + structure / STRUCTURE_TOLERANCE_LEVELS)
    )


@dataclass(frozen=True)
class _ConstantImage:
    image: ImageBatch

    def to_device(self, device: CudaDevice) -> Self:
        return type(self)(device.copy_to_device(self.image))

    def forward(self, values: ParameterArrays) -> ImageBatch:
        return self.image

    def backward(self, values: ParameterArrays, gradient: ImageBatch) -> ParameterArrays:
        return {}
