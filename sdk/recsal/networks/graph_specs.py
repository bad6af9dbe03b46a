"""The shape profiles and the sample inputs of a saliency model's two graphs."""

from pathlib import Path

import cv2
import numpy as np

from recsal.array_types import ImageBatch, RgbImage
from recsal.backends.graph import GraphSpec, ShapeProfile
from recsal.image.geometry import Shape
from recsal.image.roi import to_nchw
from recsal.networks.model_card import (
    MAX_ASPECT_RATIO,
    MAX_SIDE_PX,
    MIN_SIDE_MULTIPLES,
    PANORAMA_ASPECT_RATIO,
    ModelCard,
)

# Batch sizes of one run on a GPU.
MAX_PREDICTION_BATCH_SIZE = 64
OPT_PREDICTION_BATCH_SIZE = 8
MAX_GRADIENT_BATCH_SIZE = 32


def create_prediction_spec(path: Path, card: ModelCard) -> GraphSpec:
    """Return a spec with one profile for batches of photos, and one per panorama orientation."""
    min_side_px = MIN_SIDE_MULTIPLES * card.multiple

    def create_profile(opt_shape: Shape, max_shape: Shape, max_batch_size: int) -> ShapeProfile:
        return ShapeProfile(
            {"photos": (1, min_side_px, min_side_px, 3)},
            {"photos": (min(max_batch_size, OPT_PREDICTION_BATCH_SIZE), *opt_shape, 3)},
            {"photos": (max_batch_size, *max_shape, 3)},
        )

    max_side_px = max(*card.get_input_shape((1, PANORAMA_ASPECT_RATIO)), *card.size)
    panorama_shape = card.get_input_shape((MAX_SIDE_PX, MAX_SIDE_PX * MAX_ASPECT_RATIO))
    profiles = (
        create_profile(card.size, (max_side_px, max_side_px), MAX_PREDICTION_BATCH_SIZE),
        *(create_profile(shape, shape, 1) for shape in (panorama_shape, panorama_shape[::-1])),
    )
    return GraphSpec(
        path,
        lambda: {"photos": create_sample_photo(card.size)[None]},
        profiles,
        allows_reduced_precision=True,
    )


def create_gradient_spec(path: Path, card: ModelCard) -> GraphSpec:
    side = card.crop

    def create_inputs() -> dict[str, ImageBatch]:
        crops = to_nchw(create_sample_photo((side, side))) / 255
        return {"crops": crops, "weights": crops[:, :1] ** 4}

    shapes = (
        {"crops": (batch_size, 3, side, side), "weights": (batch_size, 1, side, side)}
        for batch_size in (1, 1, MAX_GRADIENT_BATCH_SIZE)
    )
    return GraphSpec(path, create_inputs, (ShapeProfile(*shapes),), is_gradient=True)


def create_sample_photo(shape: Shape) -> RgbImage:
    """Return a deterministic image of a stop sign on a noisy background."""
    rng = np.random.default_rng(0)
    image = cv2.resize(rng.integers(60, 150, (9, 12, 3), np.uint8), (384, 288))
    cv2.circle(image, (250, 120), 40, (230, 40, 30), -1)
    cv2.putText(image, "STOP", (217, 129), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (240, 240, 240), 2)
    noise = rng.integers(0, 12, (*shape, 3), np.uint8)
    return np.asarray(cv2.resize(image, shape[::-1]) + noise, np.uint8)
