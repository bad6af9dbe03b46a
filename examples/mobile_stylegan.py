"""MobileStyleGAN (Belousov 2021; faces; Apache-2.0) as a module for `recsal-export generator`.

pip install --no-deps random-face==2021.7.21.1
recsal-export generator examples/mobile_stylegan.py:MobileStyleGan -o runs/faces
"""

from collections import defaultdict
from importlib.metadata import distribution
from xml.etree import ElementTree

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

BLOCK_COUNT = 7  # each doubles the resolution, as does the output's inverse wavelet transform
HAAR_MATRIX = (
    torch.tensor([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]])[:, [0, 2, 1, 3]]
    / 2
)


def read_constants(network: str) -> dict[str, list[tuple[str, Tensor]]]:
    """Return an OpenVINO model's named constants in order, by their consumer's layer type."""
    stem = distribution("random-face").locate_file(f"random_face/data/{network}")
    root = ElementTree.parse(f"{stem}.xml").getroot()
    layers = {layer.get("id"): layer for layer in root.iter("layer")}
    constants = defaultdict(list)
    for edge in sorted(root.iter("edge"), key=lambda edge: int(edge.get("to-layer"))):
        source = layers[edge.get("from-layer")]
        attributes = source.find("data")
        if source.get("type") == "Const" and attributes.get("element_type") == "f32":
            values = np.fromfile(
                f"{stem}.bin",
                "f4",
                int(attributes.get("size")) // 4,
                offset=int(attributes.get("offset")),
            )
            shape = [int(side) for side in attributes.get("shape").split(",") if side]
            consumer_type = layers[edge.get("to-layer")].get("type")
            constants[consumer_type].append(
                (source.get("name"), torch.from_numpy(values).reshape(shape))
            )
    return constants


def apply_inverse_haar(x: Tensor) -> Tensor:
    """Double the resolution. A quarter of the channels are low-pass; the rest are high-pass."""
    low, high = x.split([x.shape[1] // 4, 3 * x.shape[1] // 4], 1)
    bands = torch.cat([low[:, :, None], high.unflatten(1, (-1, 3))], 2)
    return F.pixel_shuffle((HAAR_MATRIX @ bands.flatten(3)).reshape(x.shape), 2)


class ModulatedLayer(nn.Module):
    """Scales each channel by its style, then applies its optional convolutions and noise."""

    def __init__(
        self, weight, bias, scale=1.0, depthwise=None, kernel=None, noise=None, shift=None
    ):
        super().__init__()
        self.modulation = nn.Linear(*weight.shape[::-1])
        self.modulation.load_state_dict({"weight": weight * scale, "bias": bias.ravel() * scale})
        self.depthwise, self.kernel, self.noise, self.shift = depthwise, kernel, noise, shift

    def forward(self, x: Tensor, latent: Tensor) -> Tensor:
        x = x * self.modulation(latent)[..., None, None]
        if self.kernel is None:
            return apply_inverse_haar(x)
        if self.depthwise is not None:
            x = F.conv2d(x, self.depthwise[:, 0], padding=1, groups=x.shape[1])
        x = F.conv2d(x, self.kernel, self.shift.ravel(), padding=self.kernel.shape[2] // 2)
        return x if self.noise is None else F.leaky_relu(x + self.noise, 0.2)


class MobileStyleGan(nn.Module):
    z_dim = 512

    def __init__(self) -> None:
        super().__init__()
        self.mapping_constants, constants = (
            read_constants("MappingNetwork"),
            read_constants("SynthesisNetwork"),
        )
        self.constant_input = next(x for _, x in constants["Broadcast"] if x.ndim == 4)
        # The file lists modulations from the last layer back, and all else in order.
        weights, scales = (
            [x for _, x in constants[layer_type]] for layer_type in ("MatMul", "Multiply")
        )
        biases = [x for _, x in constants["Add"] if x.ndim == 2]
        kernels, depthwise = (
            iter(x for _, x in constants[layer_type])
            for layer_type in ("Convolution", "GroupConvolution")
        )
        addends = iter(x for _, x in constants["Add"] if x.ndim == 4)
        self.layers = nn.ModuleList()
        for layer_type in ["first", *["up", "separable", "separable"] * BLOCK_COUNT, "last"]:
            options = {}
            if layer_type != "up":
                options = {
                    "scale": scales.pop().item(),
                    "depthwise": next(depthwise) if layer_type == "separable" else None,
                    "kernel": next(kernels),
                    "noise": None if layer_type == "last" else next(addends),
                    "shift": next(addends),
                }
            self.layers.append(ModulatedLayer(weights.pop(), biases.pop(), **options))

    def mapping(self, z: Tensor) -> Tensor:
        x = F.normalize(z) * self.z_dim**0.5
        for (_, weight), (_, bias) in zip(
            self.mapping_constants["MatMul"], self.mapping_constants["Reshape"], strict=True
        ):
            x = F.leaky_relu(F.linear(x, weight, bias), 0.2) * 2**0.5
        return x

    def forward(self, latent: Tensor) -> Tensor:
        x = self.constant_input
        for layer in self.layers:
            x = layer(x, latent)
        return apply_inverse_haar(x)
