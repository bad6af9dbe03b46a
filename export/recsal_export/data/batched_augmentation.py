"""Random crops, flips and color jitter of whole batches, on the device that holds them.

Images are (N, C, H, W) floats. Coordinates are (x, y) and span [-1, 1] over an image. Random
values come from PyTorch's default generator, so `torch.manual_seed` makes a batch reproducible.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from recsal.image.geometry import Shape

FLIP_PROBABILITY, GRAYSCALE_PROBABILITY = 0.5, 0.03
SATURATION_RANGE, EXPOSURE_RANGE, CHANNEL_GAIN_RANGE = (0.7, 1.3), (0.7, 1.2), (0.93, 1.07)
BRIGHTNESS_OFFSET_RANGE = (-0.06, 0.06)


def sample_uniform(bounds: tuple[float, float], *shape: int, device: torch.device) -> Tensor:
    return torch.empty(shape, device=device).uniform_(*bounds)


def sample_flags(probability: float, count: int, device: torch.device) -> Tensor:
    """Return (count, 1, 1, 1) bools, each true with `probability`."""
    return torch.rand(count, 1, 1, 1, device=device) < probability


def create_axes(shape: Shape, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the pixel centers' x as (1, 1, 1, W), and their y as (1, 1, H, 1)."""
    y, x = ((torch.arange(side, device=device) + 0.5) * 2 / side - 1 for side in shape)
    return x.view(1, 1, 1, -1), y.view(1, 1, -1, 1)


def sample_crop_grid(centers: Tensor, half_sizes: Tensor, shape: Shape) -> Tensor:
    """Return an (N, H, W, 2) sampling grid of crops, each mirrored with `FLIP_PROBABILITY`.

    `centers` and `half_sizes` are (N, 2).
    """
    x, y = create_axes(shape, centers.device)
    signs = 1 - 2 * sample_flags(FLIP_PROBABILITY, len(centers), centers.device).float()
    centers, half_sizes = centers[:, :, None, None], half_sizes[:, :, None, None]
    columns = centers[:, :1] + half_sizes[:, :1] * signs * x
    rows = centers[:, 1:] + half_sizes[:, 1:] * y
    return torch.stack([columns[:, 0].expand(-1, *shape), rows[:, 0].expand(-1, *shape)], -1)


def crop_images(images: Tensor, grid: Tensor) -> Tensor:
    """Sample `images`, or masks of any resolution, bilinearly. The border is replicated."""
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def transform_colors(images: Tensor, saturation: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    gray = images.mean(1, keepdim=True)
    return torch.addcmul(offset, torch.lerp(gray, images, saturation), gain).clamp_(0, 1)


def jitter_batch_colors(images: Tensor) -> Tensor:
    """Randomize each image's saturation, exposure, white balance and brightness."""
    count, device = len(images), images.device
    saturation, exposure, offset = (
        sample_uniform(bounds, count, 1, 1, 1, device=device)
        for bounds in (SATURATION_RANGE, EXPOSURE_RANGE, BRIGHTNESS_OFFSET_RANGE)
    )
    saturation *= ~sample_flags(GRAYSCALE_PROBABILITY, count, device)
    gain = exposure * sample_uniform(CHANNEL_GAIN_RANGE, count, 3, 1, 1, device=device)
    return transform_colors(images, saturation, gain, offset)
