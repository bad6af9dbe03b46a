"""A StyleGAN-type generator, run as a synthesis graph and a gradient graph over its styles."""

from copy import copy
from pathlib import Path
from typing import Self

import numpy as np

from recsal.array_types import DeviceArray, FloatArray
from recsal.backends.config import BackendConfig
from recsal.backends.device import CudaDevice
from recsal.backends.graph import GraphSpec
from recsal.backends.session import InferenceSession
from recsal.networks.generator_format import (
    GRADIENT_GRAPH_FILE_NAME,
    SYNTHESIS_GRAPH_FILE_NAME,
    read_generator_files,
)
from recsal.utils.lru_cache import insert_entry

IMAGE_CACHE_SIZE = 3


class StyleGenerator:
    """A loaded generator directory.

    The style vector concatenates every layer's modulation vector, from coarsest to finest.

    Raises:
        ModelError: `directory` is not a readable generator directory.
    """

    def __init__(self, directory: Path, threads: int | None) -> None:
        card, self.spaces = read_generator_files(directory)
        self.shape = card.image_shape
        self.layer_count = int(self.spaces.layer_indices[-1]) + 1
        self.latent_size = len(self.spaces.mean_latent)
        # (styles, W): the change in the styles per standard deviation along each principal axis.
        self.style_directions: DeviceArray = self.spaces.style_matrix @ self.spaces.principal_axes
        self.style_deviations: DeviceArray = np.linalg.norm(self.style_directions, axis=1)
        self._image_cache: dict[bytes, FloatArray] = {}
        self._device_copies: dict[BackendConfig, Self] = {}
        example_inputs = {"styles": self.compute_styles(self.spaces.mean_latent)}
        graph_specs = {
            SYNTHESIS_GRAPH_FILE_NAME: GraphSpec(
                directory / SYNTHESIS_GRAPH_FILE_NAME, lambda: example_inputs
            ),
            GRADIENT_GRAPH_FILE_NAME: GraphSpec(
                directory / GRADIENT_GRAPH_FILE_NAME,
                lambda: example_inputs | {"weights": np.ones((3, *card.image_shape), np.float32)},
                is_gradient=True,
            ),
        }
        self.session = InferenceSession(graph_specs, card.checksums, BackendConfig(threads=threads))

    def to_device(self, device: CudaDevice) -> Self:
        """Return the generator on `device`. Copies are cached, because sessions load slowly."""
        if device.config not in self._device_copies:
            device_copy = copy(self)
            device_copy.style_directions = device.copy_to_device(self.style_directions)
            device_copy.style_deviations = device.copy_to_device(self.style_deviations)
            device_copy.session = InferenceSession(
                self.session.specs, self.session.checksums, device.config
            )
            self._device_copies[device.config] = device_copy
        return self._device_copies[device.config]

    def compute_styles(self, latent: FloatArray) -> FloatArray:
        """Map a (W,) latent, or a (layer_count, W) array of them, to the style vector."""
        layer_latents = np.broadcast_to(latent, (self.layer_count, self.latent_size))
        style_latents = layer_latents[self.spaces.layer_indices]
        styles = np.einsum("sw,sw->s", self.spaces.style_matrix, style_latents)
        return np.asarray(styles + self.spaces.style_bias)

    def synthesize_image(self, styles: DeviceArray) -> DeviceArray:
        """Return (3, H, W) sRGB. Host results are cached: scoring and rendering repeat styles."""
        graph = self.session[SYNTHESIS_GRAPH_FILE_NAME]
        if self.session.config.on_gpu:
            return graph(styles=styles)[0]
        key, cache = styles.tobytes(), self._image_cache
        image = cache[key] if key in cache else graph(styles=styles)[0]
        self._image_cache = insert_entry(cache, key, image, IMAGE_CACHE_SIZE)
        return image

    def compute_style_gradient(self, styles: DeviceArray, grad_image: DeviceArray) -> DeviceArray:
        """Return the gradient with respect to `styles`, given the (3, H, W) image gradient."""
        return self.session[GRADIENT_GRAPH_FILE_NAME](styles=styles, weights=grad_image)[0]
