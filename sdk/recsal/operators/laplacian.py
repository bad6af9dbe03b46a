"""The Laplacian operator: scales the contrast of each frequency band."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, Self, get_args

import cv2
import numpy as np

from recsal import _kernels
from recsal.array_types import DeviceArray, FloatImage, ImageBatch
from recsal.backends.device import CudaDevice
from recsal.image.morphology import compute_inscribed_radius
from recsal.image.roi import GridTransform, ImageSampler, Roi, RoiArray, to_hwc, to_nchw
from recsal.operators.base import (
    BoundOperator,
    Operator,
    ParameterArrays,
    ParameterSet,
    RegionContext,
)
from recsal.operators.common.matte import estimate_matte
from recsal.operators.common.options import check_choice, check_integer
from recsal.operators.recolor import (
    CHROMA_SHIFTS_KEY,
    GRID_CHROMA,
    BoundRecolor,
    create_initial_chroma_shifts,
)
from recsal.optimization.adam import ParameterConstraint

Smoother = Literal["gaussian", "bilateral", "nlm"]

WEIGHTS_KEY, SMOOTHING_ROI_KEY = "weights", "smoothed"  # stored in recipes
MAX_BAND_COUNT = 6
MAX_SMOOTHING_RADIUS_PX = 24  # regions with a larger inscribed radius are downscaled to this
NODE_SPACING_PX = 12  # at that resolution
FINEST_SIGMA_PX = 0.7  # doubles with each band
MAX_WINDOW_RADIUS_PX = 8
BILATERAL_COLOR_SIGMA, NLM_STRENGTH = 0.25, 0.1  # per channel, for values in [0, 1]
NLM_PATCH_SIZE_PX = 3
UINT16_MAX = 65535
LAPLACIAN_ARTIFACT_COST = 0.1
TV_WEIGHT = 0.3
REDUCTION_INITIAL_WEIGHT, REDUCTION_MAX_DELTA = 0.38, 0.25
EMPHASIS_INITIAL_WEIGHT, EMPHASIS_MAX_DELTA = 1.9, 0.5
# Fractions of the distance to white and to black. Brightening gets less, because it causes halos.
BRIGHTENING_HEADROOM, DARKENING_HEADROOM = 0.45, 0.8
HEADROOM_EPSILON = 1e-3


@dataclass(frozen=True)
class Laplacian(Operator):
    """Splits a region into frequency bands, and scales each by a spatially varying weight.

    Args:
        smoother: The filter that separates the bands: "gaussian", "bilateral" or "nlm".
        bands: The number of bands, at most 6.
        fixed: The number of finest bands that stay unchanged, less than `bands`.
        channels: "lightness" or "rgb". None means "lightness" with `recolor`, else "rgb".
        recolor: Whether to optimize a chroma shift too, as `Recolor` does.

    Raises:
        TypeError: `bands` or `fixed` is not an integer.
        ValueError: An option is out of range, or `channels` is "rgb" with `recolor`.
    """

    name = "laplacian"
    requires_mask = False

    smoother: Smoother = "gaussian"
    bands: int = 5
    fixed: int = 1
    channels: Literal["lightness", "rgb"] | None = None
    recolor: bool = False

    def __post_init__(self) -> None:
        check_choice("smoother", self.smoother, get_args(Smoother))
        check_integer("bands", self.bands)
        check_integer("fixed", self.fixed)
        check_choice("channels", self.channels, ("lightness", "rgb", None))
        check_choice("recolor", self.recolor, (False, True))
        if not 0 <= self.fixed < self.bands <= MAX_BAND_COUNT:
            raise ValueError(
                f"expected 0 <= fixed < bands <= {MAX_BAND_COUNT}, "
                f"got fixed={self.fixed}, bands={self.bands}"
            )
        if self.recolor and self.channels == "rgb":
            raise ValueError("channels must be 'lightness' or None with recolor=True, got 'rgb'")

    @property
    def changes_hue(self) -> bool:
        return self.recolor

    def create_initial_parameters(self, context: RegionContext) -> list[ParameterSet]:
        scale = min(MAX_SMOOTHING_RADIUS_PX / compute_inscribed_radius(context.mask.values), 1)
        smoothing_roi = context.mask.roi.scale(scale).expand(2**self.bands)
        grid_roi = context.mask.roi.scale(scale / NODE_SPACING_PX).expand(1)
        if context.increases_saliency:
            initial_weight, max_delta = EMPHASIS_INITIAL_WEIGHT, EMPHASIS_MAX_DELTA
        else:
            initial_weight, max_delta = REDUCTION_INITIAL_WEIGHT, REDUCTION_MAX_DELTA
        grid_shape = (1, self.bands - self.fixed, *grid_roi.box.shape)
        values: ParameterArrays = {WEIGHTS_KEY: np.full(grid_shape, initial_weight, np.float32)}
        constraints = {WEIGHTS_KEY: ParameterConstraint(max_delta, (2, 3), TV_WEIGHT)}
        if self.recolor:
            chroma_values, chroma_constraints = create_initial_chroma_shifts(context)[0]
            values |= chroma_values
            constraints |= chroma_constraints
        return [
            ParameterSet(
                values,
                constraints,
                rois={WEIGHTS_KEY: grid_roi, SMOOTHING_ROI_KEY: smoothing_roi},
                artifact_cost=0 if context.increases_saliency else LAPLACIAN_ARTIFACT_COST,
                matte=estimate_matte(context),
            )
        ]

    def bind_roi(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> BoundOperator:
        smoothing_roi = parameters.rois[SMOOTHING_ROI_KEY]
        image, lab = sampler.read_nchw(roi), None
        if self._edits_lightness:
            lab = _kernels.to_lab(image, sampler.threads)
            image = lab[:, :1].copy()
        details = sampler.compute_once(
            (self, smoothing_roi), lambda: self._decompose_image(sampler.read_nchw(smoothing_roi))
        )
        bands = np.empty((1, self.bands - self.fixed, *image.shape[1:]), np.float32)
        for plane, detail in zip(bands.reshape(-1, *roi.box.shape), details, strict=True):
            plane[:] = RoiArray(detail, smoothing_roi).resample(roi)
        if not self.fixed:
            bands[:, 0] += image  # the finest level is the full-resolution image
        if parameters.values[WEIGHTS_KEY].max() > 1:
            bands *= _compute_soft_clip_gain(image, bands.sum(1))
        transform = roi.get_grid_transform(parameters.rois[WEIGHTS_KEY])
        return _BoundLaplacian(image, bands, lab, transform, sampler.threads)

    @property
    def _edits_lightness(self) -> bool:
        return self.recolor or self.channels == "lightness"

    def _decompose_image(self, srgb: ImageBatch) -> list[FloatImage]:
        """Return the adjustable bands' planes. Their resolution is independent of the photo's."""
        level = to_hwc(_kernels.to_lab(srgb)[:, :1] if self._edits_lightness else srgb)
        levels = [np.zeros_like(level)]
        for band_index in range(self.bands):
            level = np.atleast_3d(self._smooth_image(level, FINEST_SIGMA_PX * 2**band_index))
            levels.append(level)
        pairs = pairwise(levels[self.fixed :])
        return [plane for fine, coarse in pairs for plane in to_nchw(fine - coarse)[0]]

    def _smooth_image(self, image: FloatImage, sigma: float) -> FloatImage:
        if self.smoother == "gaussian":
            return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma))
        window_size = 2 * min(int(2 * sigma), MAX_WINDOW_RADIUS_PX) + 1
        if self.smoother == "bilateral":
            color_sigma = BILATERAL_COLOR_SIGMA * image.shape[2]
            return np.asarray(cv2.bilateralFilter(image, window_size, color_sigma, sigma))
        quantized = (image.clip(0, 1) * UINT16_MAX).astype(np.uint16)
        denoised = cv2.fastNlMeansDenoising(
            quantized,
            [NLM_STRENGTH * UINT16_MAX],
            None,
            NLM_PATCH_SIZE_PX,
            window_size,
            cv2.NORM_L1,
        )
        return np.asarray(denoised / np.float32(UINT16_MAX))


def _compute_soft_clip_gain(image: ImageBatch, delta: ImageBatch) -> ImageBatch:
    """Return the per-pixel gain on `delta` that keeps `image + delta` within the headroom."""
    headroom = np.where(delta > 0, BRIGHTENING_HEADROOM * (1 - image), DARKENING_HEADROOM * image)
    ratio = (np.abs(delta) / (headroom.clip(0) + HEADROOM_EPSILON)).max(1, keepdims=True) + 1e-6
    return np.asarray(np.tanh(ratio) / ratio)


@dataclass
class _BoundLaplacian:
    image: DeviceArray
    bands: DeviceArray
    lab: DeviceArray | None  # set when `image` is the L channel alone
    transform: GridTransform
    threads: int
    default_values: ParameterArrays = field(
        default_factory=lambda: {CHROMA_SHIFTS_KEY: np.zeros_like(GRID_CHROMA)}
    )

    def to_device(self, device: CudaDevice) -> Self:
        return replace(
            self,
            image=device.copy_to_device(self.image),
            bands=device.copy_to_device(self.bands),
            lab=device.copy_to_device(self.lab),
            default_values=device.copy_to_device(self.default_values),
        )

    def forward(self, values: ParameterArrays) -> DeviceArray:
        if self.lab is None:
            return self._recombine_bands(values)
        return self._bind_recolor(self.lab, values).forward(self.default_values | values)

    def backward(self, values: ParameterArrays, gradient: DeviceArray) -> ParameterArrays:
        gradients = {}
        if self.lab is not None:
            recolor = self._bind_recolor(self.lab, values)
            gradients[CHROMA_SHIFTS_KEY], gradient = recolor.compute_gradients(
                self.default_values | values, gradient
            )
        gradients[WEIGHTS_KEY] = _kernels.recombine_backward(
            self.bands, values[WEIGHTS_KEY], self.transform, gradient, self.threads
        )
        return gradients

    def _recombine_bands(self, values: ParameterArrays) -> DeviceArray:
        return _kernels.recombine(
            self.image, self.bands, values[WEIGHTS_KEY], self.transform, self.threads
        )

    def _bind_recolor(self, lab: DeviceArray, values: ParameterArrays) -> BoundRecolor:
        lab[:, :1] = self._recombine_bands(values)
        return BoundRecolor(lab, self.threads)
