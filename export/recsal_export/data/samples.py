"""The training sample, and the shapes at which photos and targets are stored."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor

from recsal.array_types import RgbImage
from recsal.image.geometry import Shape
from recsal.photo import read_photo
from recsal_export.modeling.network import RecSal

STORAGE_SCALE = 7 / 6  # relative to the input, so that random crops need little upscaling


@dataclass
class TrainingSample:
    input_shape: Shape
    image: Tensor  # (H, W, 3) uint8
    targets: Tensor  # (2 + step_count, h, w)
    teacher_features: Tensor | None = None  # (K, h, w)
    encoder_features: list[Tensor] | None = None  # (h, w, C) each, if the encoder is frozen


def read_rgb_image(path: Path) -> RgbImage:
    photo = read_photo(path)
    return photo.create_preview(photo.shape)


def resize_training_image(image: RgbImage, shape: Shape) -> RgbImage:
    """Resize with the filters that the bundled models were trained with: area, or cubic."""
    is_downscale = shape[0] * shape[1] < image.shape[0] * image.shape[1]
    interpolation = cv2.INTER_AREA if is_downscale else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=interpolation))


def to_network_input(images: Tensor) -> Tensor:
    """Convert (N, H, W, 3) uint8 to (N, 3, H, W) floats in [0, 1], in channels-last memory."""
    return images.permute(0, 3, 1, 2).float().div_(255)


def select_input_shape(network: RecSal, photo_shape: Shape) -> Shape:
    """Return the nearest of three shapes (landscape, square, portrait), so that batches fill."""
    height, width = network.architecture.size
    side = round((height * width) ** 0.5 / network.multiple) * network.multiple
    return min(
        [(height, width), (side, side), (width, height)],
        key=lambda shape: abs(np.log(shape[0] / shape[1] * photo_shape[1] / photo_shape[0])),
    )


def scale_shape(shape: Shape, factor: float, multiple: int) -> Shape:
    height, width = (max(round(side * factor / multiple), 1) * multiple for side in shape)
    return height, width


def compute_storage_shape(input_shape: Shape) -> Shape:
    return round(input_shape[0] * STORAGE_SCALE), round(input_shape[1] * STORAGE_SCALE)


def compute_target_shape(network: RecSal, input_shape: Shape) -> Shape:
    """Return twice the output's resolution, so that the loss applies to an upsampled map."""
    stride = max(network.architecture.stride / 2, 1)
    return round(input_shape[0] / stride), round(input_shape[1] / stride)
