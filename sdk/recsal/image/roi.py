"""Regions of interest that are independent of resolution, so that edits replay at any size."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from recsal.array_types import CoverageMask, FloatImage, ImageBatch, Pixels
from recsal.image import geometry
from recsal.image.color import ColorSpace
from recsal.image.geometry import Box, Shape
from recsal.image.resize import resize

type GridTransform = tuple[float, float, float, float]

MAX_UNFILTERED_STEP_PX = 1.5  # a larger sampling step would alias


class Roi(NamedTuple):
    """A box in the photo resized to `shape`."""

    box: Box
    shape: Shape

    def rescale_to(self, shape: Shape) -> "Roi":
        return Roi(geometry.rescale_box(self.box, self.shape, shape), shape)

    def scale(self, factor: float) -> "Roi":
        height, width = self.shape
        return self.rescale_to((max(round(height * factor), 1), max(round(width * factor), 1)))

    def expand(self, margin_px: int) -> "Roi":
        return self.clip_to(geometry.get_image_box(self.shape), margin_px)

    def clip_to(self, box: Box, margin_px: int = 0) -> "Roi":
        return Roi(
            geometry.intersect_boxes(geometry.expand_box(self.box, margin_px), box), self.shape
        )

    def get_relative_slices(self, outer: "Roi") -> tuple[slice, slice]:
        """Return this ROI's slices within `outer`, which has the same resolution."""
        return geometry.translate_box(self.box, -outer.box.x0, -outer.box.y0).slices

    def get_grid_transform(self, other: "Roi") -> GridTransform:
        """Return (x0, y0, step_x, step_y): column x maps to x0 + x * step_x in `other`."""
        step_y, step_x = other.shape[0] / self.shape[0], other.shape[1] / self.shape[1]
        x0 = (self.box.x0 + 0.5) * step_x - 0.5 - other.box.x0
        y0 = (self.box.y0 + 0.5) * step_y - 0.5 - other.box.y0
        return x0, y0, step_x, step_y


class RoiArray(NamedTuple):
    """(h, w) or (h, w, channels) values over an ROI."""

    values: Pixels
    roi: Roi

    @classmethod
    def from_image(cls, values: Pixels) -> "RoiArray":
        shape = values.shape[0], values.shape[1]
        return cls(values, Roi(geometry.get_image_box(shape), shape))

    def resample(self, roi: Roi, border: int = cv2.BORDER_REPLICATE) -> Pixels:
        """Return the values over `roi`, interpolated linearly, with OpenCV's `border` mode."""
        if roi.shape == self.roi.shape and roi.clip_to(self.roi.box) == roi:
            return self.values[roi.get_relative_slices(self.roi)]
        source_roi = roi.expand(1).rescale_to(self.roi.shape).clip_to(self.roi.box, 1)
        source_roi = source_roi if all(source_roi.box.shape) else self.roi
        values = self.values[source_roi.get_relative_slices(self.roi)]
        x0, y0, step_x, step_y = roi.get_grid_transform(source_roi)
        height, width = source_roi.box.shape
        if max(step_x, step_y) > MAX_UNFILTERED_STEP_PX:
            shape = max(round(height / max(step_y, 1)), 1), max(round(width / max(step_x, 1)), 1)
            values = resize(values, shape)
            y, x = shape[0] / height, shape[1] / width
            x0, y0, step_x, step_y = (
                (x0 + 0.5) * x - 0.5,
                (y0 + 0.5) * y - 0.5,
                step_x * x,
                step_y * y,
            )
        if border == cv2.BORDER_CONSTANT:  # a mask must not fade at the photo's border
            left, top, right, bottom = np.equal(
                source_roi.box, geometry.get_image_box(source_roi.shape)
            ).tolist()
            values = cv2.copyMakeBorder(values, +top, +bottom, +left, +right, cv2.BORDER_REPLICATE)
            x0, y0 = x0 + left, y0 + top
        matrix = np.array([[step_x, 0, x0], [0, step_y, y0]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        result = cv2.warpAffine(values, matrix, roi.box.shape[::-1], flags=flags, borderMode=border)
        return result.reshape(*roi.box.shape, *self.values.shape[2:])

    def resample_alpha(self, roi: Roi) -> FloatImage:
        """Return a uint8 mask over `roi` as floats in [0, 1]. It is 0 outside its own ROI."""
        return self.resample(roi, cv2.BORDER_CONSTANT) * np.float32(1 / 255)


def crop_to_bounds(mask: CoverageMask, roi: Roi) -> RoiArray:
    """Return `mask`, which covers `roi`, cropped to its non-zero pixels. It may be empty."""
    box = geometry.compute_bounding_box(mask)
    cropped_roi = Roi(geometry.translate_box(box, roi.box.x0, roi.box.y0), roi.shape)
    return RoiArray(np.ascontiguousarray(mask[box.slices]), cropped_roi)


def subtract_mask(mask: RoiArray, protected_mask: CoverageMask | None) -> RoiArray:
    """Return `mask` times the complement of `protected_mask`, which covers the whole photo."""
    if protected_mask is None or not mask.values.size:
        return mask
    complement = ~protected_mask[mask.roi.box.slices]
    return RoiArray(cv2.multiply(mask.values, complement, scale=1 / 255), mask.roi)


def to_nchw(pixels: Pixels) -> ImageBatch:
    """Return (h, w, C) `pixels` as the (1, C, h, w) float32 that kernels take."""
    return np.ascontiguousarray(np.atleast_3d(pixels).transpose(2, 0, 1), np.float32)[None]


def to_hwc(planes: ImageBatch) -> FloatImage:
    pixels: FloatImage = np.atleast_3d(cv2.merge(list(planes[0])))
    return pixels


class ImageSampler:
    """Reads a photo's pixels as sRGB floats over any ROI. Kernels may use `threads`."""

    def __init__(self, pixels: Pixels, space: ColorSpace | None = None, threads: int = 1) -> None:
        self.image = RoiArray.from_image(np.ascontiguousarray(np.atleast_3d(pixels)))
        self.shape = self.image.roi.shape
        self.space = space or ColorSpace(3)
        self.threads = threads
        self._cache: dict[Hashable, Any] = {}

    def compute_once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached under `key`, for a value that all tiles of a region need."""
        if key not in self._cache:
            self._cache[key] = compute()
        return cast(T, self._cache[key])

    def resample(self, roi: Roi) -> Pixels:
        """Return raw pixels over `roi`."""
        if roi.shape[0] >= self.shape[0]:
            return self.image.resample(roi)
        return self.compute_once(roi, lambda: self.image.resample(roi))

    def read_srgb(self, roi: Roi) -> FloatImage:
        return self.space.to_srgb(self.resample(roi))

    def read_nchw(self, roi: Roi) -> ImageBatch:
        bands = np.array(cv2.split(self.resample(roi)))  # faster before the conversion to float
        return to_nchw(self.space.to_srgb(bands.transpose(1, 2, 0)))
