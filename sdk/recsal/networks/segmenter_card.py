"""The stored format of a segmenter directory: its file names and `segmenter.json`."""

from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import field

from recsal.networks.card_io import read_card, write_card
from recsal.networks.model_card import MAX_SIDE_PX

CARD_FILE_NAME = "segmenter.json"
SEGMENTATION_GRAPH_FILE_NAME = "segment.onnx"  # architecture "crop"
ENCODER_GRAPH_FILE_NAME = "encode.onnx"  # architecture "sam2"
DECODER_GRAPH_FILE_NAME = "decode.onnx"  # architecture "sam2"
FORMAT_VERSION = 1


class SegmenterCard(msgspec.Struct, frozen=True, kw_only=True):
    """The input requirements and the provenance of a segmenter.

    Attributes:
        architecture: "crop" is one graph over a crop and its prompts. "sam2" is an image encoder
            and a prompt decoder.
        size: The side of the square input, in pixels.
        files: The CRC-32 of each other file in the directory.
        scores: Metric values, by validation set and then by metric.
    """

    name: str = field(name="name")
    architecture: Literal["crop", "sam2"] = field(name="architecture")
    size: int = field(name="size")
    files: dict[str, int] = field(name="files")
    training: list[dict[str, Any]] = field(name="training", default_factory=list)
    scores: dict[str, dict[str, float]] = field(name="scores", default_factory=dict)

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MAX_SIDE_PX:
            raise ValueError(f"size must be an integer in [1, {MAX_SIDE_PX}], got {self.size!r}")


def read_segmenter_card(directory: Path) -> SegmenterCard:
    """Return the card in `directory`, or raise `ModelError` if it is missing or invalid."""
    return read_card(directory / CARD_FILE_NAME, SegmenterCard, FORMAT_VERSION, "segmenter")


def write_segmenter_card(card: SegmenterCard, directory: Path) -> None:
    write_card(directory / CARD_FILE_NAME, card, FORMAT_VERSION)
