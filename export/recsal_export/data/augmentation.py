"""Random crops, flips and color jitter."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from recsal.array_types import DoubleArray, RgbImage
from recsal.image.geometry import Shape
from recsal_export.data.samples import TrainingSample

# A crop transform is a 2x3 affine map from the crop to the image, each spanning [-1, 1].
IDENTITY_TRANSFORM = np.eye(2, 3)
CROP_SCALE_RANGE, AXIS_SCALE_RANGE = (0.78, 1.05), (0.94, 1.06)
# Small enough to leave the fixations valid.
SATURATION_RANGE, EXPOSURE_RANGE, CHANNEL_GAIN_RANGE = (0.8, 1.2), (0.8, 1.15), (0.95, 1.05)
BRIGHTNESS_OFFSET_RANGE = (-12, 12)  # of 255
TEACHER_FEATURE_STRIDE = 16


def sample_crop_transform(rng: np.random.Generator, flip: bool) -> DoubleArray:
    scales = (rng.uniform(*CROP_SCALE_RANGE) * rng.uniform(*AXIS_SCALE_RANGE, 2)).clip(max=1)
    signs = (-1 if flip else 1, 1)
    return np.column_stack([np.diag(scales * signs), rng.uniform(scales - 1, 1 - scales)])


def crop_sample(sample: TrainingSample, transform: DoubleArray) -> TrainingSample:
    """Apply `transform` to the image and the maps. The result's image has the input shape."""
    height, width = sample.input_shape
    teacher_features = sample.teacher_features
    if teacher_features is not None:
        feature_shape = height // TEACHER_FEATURE_STRIDE, width // TEACHER_FEATURE_STRIDE
        teacher_features = _crop_maps(teacher_features, transform, feature_shape)
    return TrainingSample(
        sample.input_shape,
        torch.from_numpy(_crop_image(sample.image.numpy(), transform, sample.input_shape)),
        _crop_maps(sample.targets, transform, (sample.targets.shape[1], sample.targets.shape[2])),
        teacher_features,
    )


def jitter_colors(image: RgbImage, rng: np.random.Generator) -> RgbImage:
    """Randomize saturation, exposure, white balance and brightness."""
    saturation = rng.uniform(*SATURATION_RANGE)
    saturation_matrix = saturation * np.eye(3) + (1 - saturation) / 3
    gains = rng.uniform(*EXPOSURE_RANGE) * rng.uniform(*CHANNEL_GAIN_RANGE, (3, 1))
    offsets = np.full(3, rng.uniform(*BRIGHTNESS_OFFSET_RANGE))
    return np.asarray(cv2.transform(image, np.column_stack([gains * saturation_matrix, offsets])))


def _crop_image(image: RgbImage, transform: DoubleArray, shape: Shape) -> RgbImage:
    source_size, output_size = np.array(image.shape[1::-1]), np.array(shape[::-1])
    scale = np.diag(transform) * source_size / output_size
    offset = (transform[:, 2] + 1) * source_size / 2 - 0.5 - scale * (output_size - 1) / 2
    matrix = np.column_stack([np.diag(scale), offset])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(image, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )


def _crop_maps(maps: Tensor, transform: DoubleArray, shape: Shape) -> Tensor:
    theta = torch.from_numpy(transform).float()[None]
    grid = F.affine_grid(theta, [1, 1, *shape], align_corners=False)
    return F.grid_sample(maps[None].float(), grid, padding_mode="border", align_corners=False)[0]
