"""The stored format of a model directory: its file names and `card.json`."""

import math
from pathlib import Path
from typing import Any

import msgspec
from msgspec import field

from recsal.image.geometry import Shape
from recsal.networks.card_io import read_card, write_card

CARD_FILE_NAME = "card.json"
PREDICTION_GRAPH_FILE_NAME = "predict.onnx"
INT8_PREDICTION_GRAPH_FILE_NAME = "predict.int8.onnx"
GRADIENT_GRAPH_FILE_NAME = "pullback.onnx"
FORMAT_VERSION = 1

MAX_SIDE_PX = 4096
MIN_SIDE_MULTIPLES = 2  # an input side is at least this many times `multiple`
PANORAMA_ASPECT_RATIO = 2  # above it, the input's long side grows and its short side stays
MAX_ASPECT_RATIO = 24  # above it, the input is distorted to this ratio


class ModelCard(msgspec.Struct, frozen=True, kw_only=True):
    """The input requirements and the provenance of a model.

    Attributes:
        size: The input's (height, width) for a 4:3 photo. Other ratios get the same area.
        multiple: The divisor of the input's height and width.
        crop: The side of the gradient graph's square input, in pixels.
        maps: The names of the prediction's first channels. Ranked region maps follow them.
        density: The entry of `maps` that is the saliency density.
        files: The CRC-32 of each other file in the directory.
        scores: Metric values, by validation set and then by metric.
    """

    name: str = field(name="name")
    size: tuple[int, int] = field(name="size")
    multiple: int = field(name="multiple")
    crop: int = field(name="crop")
    maps: tuple[str, ...] = field(name="maps")
    density: str = field(name="density")
    files: dict[str, int] = field(name="files")
    preprocessing: str = field(name="preprocessing")
    architecture: dict[str, Any] = field(name="architecture")
    training: list[dict[str, Any]] = field(name="training")
    scores: dict[str, dict[str, float]] = field(name="scores")

    def __post_init__(self) -> None:
        for key, value in (
            ("size[0]", self.size[0]),
            ("size[1]", self.size[1]),
            ("multiple", self.multiple),
            ("crop", self.crop),
        ):
            if not 1 <= value <= MAX_SIDE_PX:
                raise ValueError(f"{key} must be an integer in [1, {MAX_SIDE_PX}], got {value!r}")
        if self.density not in self.maps:
            raise ValueError(f"density must be one of {list(self.maps)}, got {self.density!r}")

    def get_input_shape(self, photo_shape: Shape) -> Shape:
        """Return the prediction graph's input (height, width) for a photo.

        The input has the area of `size`. A panorama gets more, as far as the photo has the
        resolution: enlarging a thin photo would add cost and no detail.
        """
        area = self.size[0] * self.size[1]
        aspect_ratio = min(max(photo_shape) / min(photo_shape), MAX_ASPECT_RATIO)
        short_side = min(
            math.sqrt(area / min(aspect_ratio, PANORAMA_ASPECT_RATIO)),
            max(math.sqrt(area / aspect_ratio), min(photo_shape)),
        )
        short_px, long_px = (
            max(round(side / self.multiple), MIN_SIDE_MULTIPLES) * self.multiple
            for side in (short_side, short_side * aspect_ratio)
        )
        return (short_px, long_px) if photo_shape[0] <= photo_shape[1] else (long_px, short_px)


def read_model_card(directory: Path) -> ModelCard:
    """Return the card in `directory`, or raise `ModelError` if it is missing or invalid."""
    return read_card(directory / CARD_FILE_NAME, ModelCard, FORMAT_VERSION, "model")


def write_model_card(card: ModelCard, directory: Path) -> None:
    write_card(directory / CARD_FILE_NAME, card, FORMAT_VERSION)
