"""A segmenter's weights.safetensors, whose metadata holds its input size and training history."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from recsal.errors import ModelError
from recsal_export.modeling.weights import WEIGHTS_FILE_NAME, TrainingHistory, write_weights
from recsal_export.segmentation.network import Segmenter


def save_segmenter(network: Segmenter, directory: Path, history: TrainingHistory) -> None:
    metadata = {"segmenter": {"size": network.size}, "history": history}
    write_weights(network.state_dict(), metadata, directory)


def has_segmenter_weights(directory: Path) -> bool:
    """Tell a segmenter from a saliency network. Raise `ModelError` if there are no weights."""
    return "segmenter" in _read_metadata(directory)


def load_segmenter(directory: Path) -> tuple[Segmenter, TrainingHistory]:
    """Return the network in eval mode, and its history.

    Raises:
        ModelError: The weights file is missing or damaged, or is not a segmenter's.
    """
    metadata = _read_metadata(directory)
    try:
        network = Segmenter(metadata["segmenter"]["size"], pretrained=False)
        network.load_state_dict(load_file(directory / WEIGHTS_FILE_NAME))
        return network.eval(), metadata["history"]
    except (KeyError, RuntimeError) as error:
        raise ModelError(f"{directory} does not contain a segmenter: {error}") from error


def _read_metadata(directory: Path) -> dict[str, Any]:
    try:
        with safe_open(directory / WEIGHTS_FILE_NAME, "pt") as file:
            return dict(json.loads(file.metadata()["recsal"]))
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{directory} has no readable {WEIGHTS_FILE_NAME}: {error}") from error
