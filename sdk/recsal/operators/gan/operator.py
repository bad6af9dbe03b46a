"""The GAN operator: synthesizes the region from a latent near the photo's own."""

import os
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, get_args
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import ArrayLike

from recsal.array_types import DeviceArray, FloatArray
from recsal.backends.device import CudaDevice
from recsal.errors import PhotoError
from recsal.image.geometry import get_image_box, has_same_aspect_ratio
from recsal.image.roi import ImageSampler, Roi, RoiArray
from recsal.networks.generator_format import CARD_FILE_NAME
from recsal.networks.style_generator import StyleGenerator
from recsal.operators.base import (
    BoundOperator,
    Operator,
    ParameterArrays,
    ParameterSet,
    RegionContext,
)
from recsal.operators.common.grid_sampler import GridSampler
from recsal.operators.common.options import check_choice
from recsal.operators.gan.inversion import invert_image
from recsal.operators.gan.latent_map import LatentMap, LatentSpace
from recsal.optimization.adam import ParameterConstraint

STYLES_KEY, OFFSETS_KEY, FEATHER_KEY = "styles", "offsets", "feather"  # stored in recipes
MAX_DELTAS = {"w": 0.25, "w+": 0.2, "style": 0.16}  # in standard deviations of the latents
SIMILARITY_RMS_ERROR = 0.035  # outside the mask: here the similarity and saliency losses are equal
FEATHER_FRACTION = 0.02  # of the image's longer side
RESIDUAL_FADE_SQUARED_DISTANCE = 0.1  # in sRGB


@dataclass(frozen=True, eq=False)
class Gan(Operator):
    """Synthesizes a region with a StyleGAN-type generator.

    Args:
        generator: A directory written by `recsal-export generator`.
        latent: The photo's W, or one W per layer. None inverts the photo first.
        space: The space to optimize in: "w", "w+" or "style".
        layers: The style layers that may change, from the coarsest. None means all.

    Raises:
        TypeError: `generator`, `latent` or `layers` has the wrong type.
        ValueError: `space` is unknown. An edit raises it too, if `latent` or `layers` does not
            match the generator.
    """

    name = "gan"
    requires_arguments = True
    requires_files = True
    max_step_count = 10
    min_crop_fraction = 1.0  # the image is one object, whose parts compete for saliency

    generator: str | os.PathLike[str]
    latent: ArrayLike | None = None
    space: LatentSpace = "w"
    layers: range | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.generator, str | os.PathLike):
            raise TypeError(f"generator must be a directory path, got {self.generator!r}")
        # A recipe must not depend on the working directory at the time that it is replayed.
        object.__setattr__(self, "generator", Path(self.generator).absolute())
        self._convert_latent()
        check_choice("space", self.space, get_args(LatentSpace))
        if not isinstance(self.layers, range | None):
            raise TypeError(f"layers must be a range or None, got {self.layers!r}")

    def create_initial_parameters(self, context: RegionContext) -> list[ParameterSet]:
        generator = self._load_generator(context.working_image.threads)
        if not has_same_aspect_ratio(generator.shape, context.working_image.shape):
            height, width = generator.shape
            raise PhotoError(
                f"the generator's output is {width}x{height}: crop the photo to that aspect ratio"
            )
        offsets = LatentMap(generator, self.space, self.layers).create_zero_offsets()
        values = {STYLES_KEY: self._compute_styles(generator, context), OFFSETS_KEY: offsets}
        roi = Roi(get_image_box(generator.shape), generator.shape)
        mask = (context.mask.resample_alpha(roi) > 0).view(np.uint8)
        depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
        feather = (depth / min(FEATHER_FRACTION * max(roi.shape), depth.max() / 2 + 1)).clip(max=1)
        constraints = {OFFSETS_KEY: ParameterConstraint(MAX_DELTAS[self.space], (), 0)}
        return [ParameterSet(values, constraints, fields={FEATHER_KEY: RoiArray(feather, roi)})]

    def bind_roi(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> BoundOperator:
        latent_map = LatentMap(self._load_generator(sampler.threads), self.space, self.layers)
        return _BoundGan(latent_map, parameters, sampler, roi)

    def serialize_options(self) -> dict[str, Any]:
        # The latent is omitted: the parameters hold the styles computed from it.
        layers = self.layers and [self.layers.start, self.layers.stop, self.layers.step]
        return {"generator": os.fspath(self.generator), "space": self.space, "layers": layers}

    @classmethod
    def deserialize_options(cls, options: dict[str, Any]) -> Self:
        layers = options["layers"] and range(*options["layers"])
        return cls(options["generator"], space=options["space"], layers=layers)

    def _load_generator(self, threads: int) -> StyleGenerator:
        card_path = Path(self.generator) / CARD_FILE_NAME
        modified_ns = card_path.exists() and card_path.stat().st_mtime_ns
        return _load_cached_generator(card_path.parent, threads, modified_ns)

    def _convert_latent(self) -> FloatArray | None:
        try:
            return None if self.latent is None else np.squeeze(np.asarray(self.latent, np.float32))
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(f"latent must be an array of numbers or None: {error}") from error

    def _compute_styles(self, generator: StyleGenerator, context: RegionContext) -> FloatArray:
        latent = self._convert_latent()
        if latent is None:
            inversions = _inversion_cache.setdefault(self, WeakKeyDictionary())
            if context.working_image not in inversions:
                inversions[context.working_image] = invert_image(generator, context)
            return inversions[context.working_image]
        shapes = (generator.latent_size,), (generator.layer_count, generator.latent_size)
        if latent.shape not in shapes:
            raise ValueError(
                f"latent must have shape {shapes[0]} or {shapes[1]}, got {latent.shape}"
            )
        if not np.isfinite(latent).all():
            raise ValueError("latent must be finite, got NaN or infinity")
        return generator.compute_styles(latent)


@lru_cache(maxsize=1)
def _load_cached_generator(directory: Path, threads: int, _modified_ns: int) -> StyleGenerator:
    return StyleGenerator(directory, threads)


# The regions of one photo share its inversion.
_inversion_cache: WeakKeyDictionary[Gan, WeakKeyDictionary[ImageSampler, FloatArray]] = (
    WeakKeyDictionary()
)


class _BoundGan:
    def __init__(
        self, latent_map: LatentMap, parameters: ParameterSet, sampler: ImageSampler, roi: Roi
    ) -> None:
        self.latent_map = latent_map
        self.feather, generator_roi = parameters.fields[FEATHER_KEY]
        self.grid_sampler = GridSampler(roi, generator_roi, sampler.threads)
        self.reconstruction = latent_map.generator.synthesize_image(parameters.values[STYLES_KEY])
        self.image = sampler.read_nchw(roi)
        self.residual = self.image - self.grid_sampler.forward(self.reconstruction)

    def to_device(self, device: CudaDevice) -> Self:
        device_copy = copy(self)
        device_copy.latent_map = self.latent_map.to_device(device)
        device_copy.feather = device.copy_to_device(self.feather)
        device_copy.reconstruction = device.copy_to_device(self.reconstruction)
        device_copy.image = device.copy_to_device(self.image)
        device_copy.residual = device.copy_to_device(self.residual)
        return device_copy

    def forward(self, values: ParameterArrays) -> DeviceArray:
        self.styles = values[STYLES_KEY] + self.latent_map.forward(values[OFFSETS_KEY])
        self.delta = self.latent_map.generator.synthesize_image(self.styles) - self.reconstruction
        output = self.grid_sampler.forward(self.delta * self.feather)
        # Where the change is large, the reconstruction residual would outline the old content.
        fade = np.tanh(np.square(output).sum(1, keepdims=True) / RESIDUAL_FADE_SQUARED_DISTANCE)
        output += self.image - fade * self.residual
        return output

    def backward(self, values: ParameterArrays, gradient: DeviceArray) -> ParameterArrays:
        grad_delta = self.grid_sampler.backward(self.delta, gradient) * self.feather
        grad_saliency = self._compute_unit_gradient(grad_delta)
        # The paper's similarity loss: a change outside the mask is discarded, which leaves a seam.
        outside_delta = self.delta * (1 - self.feather)
        weight = np.sqrt(np.square(outside_delta).mean()) / SIMILARITY_RMS_ERROR
        return {OFFSETS_KEY: grad_saliency + weight * self._compute_unit_gradient(outside_delta)}

    def _compute_unit_gradient(self, grad_image: DeviceArray) -> DeviceArray:
        """Return the offsets' gradient at unit norm: the two losses differ in scale by 1000."""
        grad_styles = self.latent_map.generator.compute_style_gradient(self.styles, grad_image)
        grad_offsets = self.latent_map.backward(grad_styles)
        grad_offsets /= np.sqrt(np.square(grad_offsets).sum()) + 1e-20
        return grad_offsets
