"""The result of a saliency prediction."""

import io
import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import DTypeLike, NDArray

from recsal.array_types import FloatImage
from recsal.image.geometry import Shape, limit_shape
from recsal.image.resize import resize
from recsal.photo import MaskSource, Photo, read_mask, read_photo
from recsal.photo.tensors import Tensor, to_numpy

if TYPE_CHECKING:
    from PIL import Image

MAX_OVERLAY_SIDE_PX = 1600
MIN_PEAK_PRESERVING_SCALE = 8
MIN_OVERLAY_OPACITY, OVERLAY_OPACITY_RANGE = 0.35, 0.4


@dataclass(frozen=True, eq=False)
class Saliency:
    """Predicted saliency. `np.asarray` gives float32 (H, W) at the photo's size, with a peak of 1.

    If the photo was a tensor, `density`, `maps` and `ranked` hold tensors on its device.

    Attributes:
        shape: The upright photo's (height, width).
        density: The saliency at the model's output size. It sums to 1.
        maps: Each output of the network by name, with the same size and sum.
        ranked: Region maps, in descending order of saliency.
    """

    shape: Shape
    density: FloatImage = field(repr=False)
    maps: dict[str, FloatImage] = field(repr=False)
    ranked: tuple[FloatImage, ...] = field(repr=False)
    _photo: Photo | Tensor = field(repr=False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._resize_density(self.shape).astype(dtype or np.float32, copy=False)

    def share(self, mask: MaskSource) -> float:
        """Compute the fraction of the total saliency that is inside a mask.

        Args:
            mask: Any mask that `reduce_distraction` accepts.

        Returns:
            A value in [0, 1].

        Raises:
            MaskError: `mask` cannot be read or does not fit the photo.
        """
        shape = limit_shape(self.shape, MAX_OVERLAY_SIDE_PX)
        coverage, values = resize(read_mask(mask, self.shape), shape), self._resize_density(shape)
        return float((values * coverage).sum(dtype=float) / 255 / values.sum(dtype=float))

    def overlay(self) -> "Image.Image":
        """Render the saliency as a heat map over the photo.

        Returns:
            An RGB image whose longer side is at most 1,600 pixels.
        """
        from PIL import Image

        shape = limit_shape(self.shape, MAX_OVERLAY_SIDE_PX)
        intensity = np.sqrt(self._resize_density(shape))
        bgr = cv2.applyColorMap(cv2.convertScaleAbs(intensity, alpha=255), cv2.COLORMAP_INFERNO)
        opacity = MIN_OVERLAY_OPACITY + OVERLAY_OPACITY_RANGE * intensity
        preview = read_photo(self._photo, sys.maxsize).create_preview(shape)
        return Image.fromarray(cv2.blendLinear(bgr[..., ::-1], preview, opacity, 1 - opacity))

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.overlay().save(file, "PNG", compress_level=1)
        return file.getvalue()

    def _resize_density(self, shape: Shape) -> FloatImage:
        """Return a new array of `shape`, normalized to a peak of 1."""
        density = to_numpy(self.density)
        values: FloatImage = resize(density / density.max(), shape)
        scales = np.divide(shape, density.shape)
        if scales.min() < MIN_PEAK_PRESERVING_SCALE:
            values /= values.max()
        else:  # saves two passes over a large array: one pixel lies almost exactly on the peak
            peak = np.add(np.unravel_index(density.argmax(), density.shape), 0.5) * scales
            values[tuple(peak.astype(int))] = 1
        return values
