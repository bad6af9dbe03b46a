"""Randomly cropped and edited photos for a teacher to label.

During an edit the student predicts on crops, recolored objects and pasted patches. Training on
the teacher's labels for such images makes it more robust to the optimizer.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from recsal.array_types import FloatImage, RgbImage
from recsal.image.geometry import Shape
from recsal_export.data.samples import read_rgb_image, resize_training_image

EDIT_COUNT_PROBABILITIES = (0.3, 0.3, 0.25, 0.15)  # of 0 to 3 edits per photo
EDIT_PROBABILITIES = {"recolor": 0.45, "patch": 0.35, "contrast": 0.2}
SALIENT_LOCATION_PROBABILITY = 0.75  # otherwise an edit's location is uniform
EDIT_RADIUS_RANGE = (0.03, 0.13)  # of the photo's longer side
MIN_CROP_HEIGHT_PX = 240  # limits the upscaling of small photos
MIN_CROP_FRACTION_RANGE = (0.35, 0.85)
MAX_TILE_JITTER = 0.2  # of a tile's length


@dataclass(frozen=True)
class SyntheticView:
    photos: tuple[Path, ...]  # more than one form a collage
    input_shape: Shape  # the student's
    seed: int | None = None  # None means the whole photo, unedited


def render_view(view: SyntheticView, shape: Shape, densities: dict[Path, FloatImage]) -> RgbImage:
    """Render `view` at `shape`. Edits are located by sampling each photo's entry in `densities`."""
    if view.seed is None:
        return resize_training_image(read_rgb_image(view.photos[0]), shape)
    rng = np.random.default_rng(view.seed)
    collage = np.empty((*shape, 3), np.uint8)
    for path, tile in zip(view.photos, _split_tiles(collage, len(view.photos), rng), strict=True):
        image = read_rgb_image(path)
        for _ in range(rng.choice(len(EDIT_COUNT_PROBABILITIES), p=EDIT_COUNT_PROBABILITIES)):
            image = _apply_random_edit(image, densities[path], rng)
        crop = _crop_randomly(image, tile.shape[1] / tile.shape[0], rng)
        tile[:] = resize_training_image(crop, tile.shape[:2])
    return collage


def _split_tiles(image: RgbImage, tile_count: int, rng: np.random.Generator) -> list[RgbImage]:
    axis = int(image.shape[1] >= image.shape[0])
    jitter = rng.uniform(-MAX_TILE_JITTER, MAX_TILE_JITTER, tile_count - 1)
    boundaries = (np.arange(1, tile_count) + jitter) / tile_count
    return np.split(image, (boundaries * image.shape[axis]).astype(int), axis)


def _crop_randomly(image: RgbImage, aspect_ratio: float, rng: np.random.Generator) -> RgbImage:
    height, width = image.shape[:2]
    max_height = min(height, width / aspect_ratio)
    min_fraction = np.clip(MIN_CROP_HEIGHT_PX / max_height, *MIN_CROP_FRACTION_RANGE)
    crop_height = max_height * rng.uniform(min_fraction, 1)
    row_count, column_count = max(int(crop_height), 1), max(int(crop_height * aspect_ratio), 1)
    top, left = rng.integers(height - row_count + 1), rng.integers(width - column_count + 1)
    return image[top : top + row_count, left : left + column_count]


def _apply_random_edit(image: RgbImage, density: FloatImage, rng: np.random.Generator) -> RgbImage:
    """Blend a recolored, shifted or contrast-scaled copy of `image` into a random ellipse."""
    height, width = image.shape[:2]
    probabilities = (
        SALIENT_LOCATION_PROBABILITY * density.ravel().astype(float) / density.sum(dtype=float)
        + (1 - SALIENT_LOCATION_PROBABILITY) / density.size
    )
    cell = np.unravel_index(rng.choice(density.size, p=probabilities), density.shape)
    y, x = (np.add(cell, 0.5) / density.shape * (height, width)).astype(int)
    radii = max(height, width) * rng.uniform(*EDIT_RADIUS_RANGE) * rng.uniform(0.6, 1.4, 2)
    mask = np.zeros((height, width), np.float32)
    cv2.ellipse(mask, (x, y), radii.astype(int).tolist(), rng.uniform(0, 180), 0, 360, (1,), -1)
    alpha = np.asarray(cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.6, 3)))

    edit_name = rng.choice(list(EDIT_PROBABILITIES), p=list(EDIT_PROBABILITIES.values()))
    if edit_name == "recolor":
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
        matrix = np.eye(3, 4)
        matrix[1:, 1:3] = rng.uniform(0, 1.3) * np.eye(2) + rng.normal(0, 0.35, (2, 2))
        matrix[1:, 3] = 128 - 128 * matrix[1:, 1:3].sum(1) + rng.normal(0, 14, 2)
        edited = cv2.cvtColor(cv2.transform(lab, matrix), cv2.COLOR_Lab2RGB)
    elif edit_name == "patch":
        angle, distance = rng.uniform(0, 2 * np.pi), radii.max() * rng.uniform(1.5, 3)
        shift = np.column_stack([np.eye(2), distance * np.array([np.cos(angle), np.sin(angle)])])
        edited = cv2.warpAffine(image, shift, (width, height), borderMode=cv2.BORDER_REFLECT)
    else:
        blurred = cv2.blur(image, (2 * int(radii.mean() * rng.uniform(0.1, 1)) + 3,) * 2)
        gain = rng.choice([rng.uniform(0.1, 0.7), rng.uniform(1.3, 2)])
        edited = cv2.addWeighted(image, gain, blurred, 1 - gain, rng.normal(0, 12))
    return np.asarray(cv2.blendLinear(edited, image, alpha, 1 - alpha))
