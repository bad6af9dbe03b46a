"""RecSal (Saha and Mishra 2020): an encoder, five decoders, a projection and a recurrent head.

Attribute names of the modules here are keys in weights files and ONNX initializer names.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recsal_export.modeling.architecture import Architecture
from recsal_export.modeling.encoders import create_encoder

OUTPUT_NAMES = ("kl", "cc", "sim", "nss")  # each map is named for the loss that trains it
CENTER_PRIOR_SIDE = 7
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Prediction(NamedTuple):
    maps: Tensor  # (N, 4, h, w) logits, in the order of OUTPUT_NAMES
    sequence: Tensor  # (N, T, h, w) logits of the supervision maps; T may be 0


def create_conv_block(in_channels: int, out_channels: int, kernel_size: int = 3) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class Decoder(nn.Module):
    """Resamples one encoder feature map to the output's resolution."""

    def __init__(self, channels: int, first_width: int, min_width: int, scale: float) -> None:
        super().__init__()
        pool = nn.AvgPool2d(round(1 / scale)) if scale < 1 else nn.Identity()
        self.lateral = nn.Sequential(pool, create_conv_block(channels, first_width, 1))
        self.upsampling = nn.Sequential()
        self.channels = first_width
        for _ in range(round(math.log2(scale))):
            next_width = max(self.channels // 2, min_width)
            self.upsampling.append(nn.Upsample(scale_factor=2, mode="bilinear"))
            self.upsampling.append(create_conv_block(self.channels, next_width))
            self.channels = next_width

    def forward(self, features: Tensor) -> Tensor:
        decoded: Tensor = self.upsampling(self.lateral(features))
        return decoded


class RecurrentConv(nn.Module):
    """A convolution shared by all steps, with one batch norm per step: their statistics differ."""

    def __init__(self, in_channels: int, out_channels: int, step_count: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
        self.norms = nn.ModuleList(nn.BatchNorm2d(out_channels) for _ in range(step_count))

    def forward(self, x: Tensor, step: int) -> Tensor:
        return F.relu(self.norms[step](self.conv(x)))


class RecurrentHead(nn.Module):
    """The paper's RB and ASB, and for non-incremental supervision its accumulator, HSAB."""

    def __init__(self, width: int, step_count: int, accumulate: bool) -> None:
        super().__init__()
        self.step_count = step_count
        self.block = nn.ModuleList(RecurrentConv(n * width, width, step_count) for n in (2, 1, 1))
        self.accumulator = RecurrentConv(2 * width, width, step_count) if accumulate else None
        self.auxiliary = nn.Conv2d(width, 1, 3, padding=1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        state = torch.zeros_like(x)
        sequence = []
        for step in range(self.step_count):
            hidden = torch.cat([x, state], 1)
            for layer in self.block:
                hidden = layer(hidden, step)
            sequence.append(self.auxiliary(hidden))
            if self.accumulator is None:
                state = hidden
            else:
                state = state + self.accumulator(torch.cat([hidden, state], 1), step)
        # The last incremental map would be the saliency map itself.
        supervised_count = self.step_count - (self.accumulator is None)
        return state, torch.cat(sequence[:supervised_count], 1)


class RecSal(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: Architecture, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture = architecture
        width = architecture.width
        self.encoder = create_encoder(architecture.encoder, pretrained)
        if any(side % self.multiple or side < 2 * self.multiple for side in architecture.size):
            raise ValueError(
                f"size must have sides that are multiples of {self.multiple} and at least "
                f"{2 * self.multiple} for {architecture.encoder}, "
                f"got {architecture.size[1]}x{architecture.size[0]}"
            )
        decoder_specs = zip(
            self.encoder.channels, architecture.decoder_widths, self.encoder.strides, strict=True
        )
        decoders = [
            Decoder(channels, first_width, width, stride / architecture.stride)
            for channels, first_width, stride in decoder_specs
        ]
        self.decoders = nn.ModuleList(decoders)
        self.projection = create_conv_block(sum(decoder.channels for decoder in decoders), width)
        self.centre_prior = nn.Parameter(
            torch.zeros(1, width, CENTER_PRIOR_SIDE, CENTER_PRIOR_SIDE)
        )
        self.recurrence = None
        if architecture.head != "base":
            accumulate = architecture.head == "non-incremental"
            self.recurrence = RecurrentHead(width, architecture.step_count, accumulate)
        self.readout = nn.Conv2d(width, len(OUTPUT_NAMES), 3, padding=1)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer(
            "deviation", torch.tensor(IMAGENET_DEVIATION).view(3, 1, 1), persistent=False
        )

    @property
    def multiple(self) -> int:
        """The input's height and width must be multiples of this."""
        return max(self.encoder.strides)

    def encode(self, images: Tensor) -> list[Tensor]:  # (N, 3, H, W) sRGB in [0, 1]
        feature_maps: list[Tensor] = self.encoder((images - self.mean) / self.deviation)
        return feature_maps

    def decode(self, feature_maps: list[Tensor]) -> Prediction:
        decoded = [
            decoder(features) for decoder, features in zip(self.decoders, feature_maps, strict=True)
        ]
        x = self.projection(torch.cat(decoded, 1))  # (N, width, h, w)
        x = x + F.interpolate(self.centre_prior, x.shape[2:], mode="bilinear").to(x.dtype)
        state, sequence = (x, x[:, :0]) if self.recurrence is None else self.recurrence(x)
        return Prediction(self.readout(state), sequence)

    def forward(self, images: Tensor) -> Prediction:
        return self.decode(self.encode(images))


def to_density(logits: Tensor) -> Tensor:
    """Apply a softmax to each map of (N, C, h, w) logits."""
    return logits.float().flatten(2).softmax(2).view(logits.shape)
