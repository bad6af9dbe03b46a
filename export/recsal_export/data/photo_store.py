"""Decoded photos in one tensor on the training device, so that no training step decodes a file."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from recsal.image.geometry import Shape
from recsal_export.data.samples import read_rgb_image, resize_training_image, to_network_input


@dataclass(frozen=True)
class PhotoStore:
    """Photos resized to one shape, regardless of their aspect ratios."""

    pixels: Tensor  # (N, H, W, 3) uint8
    aspect_ratios: Tensor  # (N,) each photo's width / height before resizing

    def __len__(self) -> int:
        return len(self.pixels)

    def get_images(self, indices: Tensor | slice) -> Tensor:
        """Return (n, 3, H, W) floats in [0, 1], in channels-last memory."""
        return to_network_input(self.pixels[indices])


def load_photo_store(paths: Sequence[Path], shape: Shape, device: torch.device) -> PhotoStore:
    """Decode `paths` on PyTorch's number of threads, and resize each photo to `shape`.

    Raises:
        PhotoError: A photo is unreadable.
    """
    pixels = torch.empty(len(paths), *shape, 3, dtype=torch.uint8)
    pixel_array = pixels.numpy()

    def load_photo(index: int) -> float:
        image = read_rgb_image(paths[index])
        pixel_array[index] = resize_training_image(image, shape)
        return float(image.shape[1] / image.shape[0])

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        aspect_ratios = list(pool.map(load_photo, range(len(paths))))
    return PhotoStore(pixels.to(device), torch.tensor(aspect_ratios, device=device))
