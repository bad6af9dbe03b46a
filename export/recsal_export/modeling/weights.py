"""weights.safetensors: one FP16 file that both ONNX graphs and further training read."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from recsal.errors import ModelError
from recsal.image.geometry import Shape
from recsal.utils.atomic_write import atomic_write
from recsal_export.modeling.architecture import deserialize_architecture, serialize_architecture
from recsal_export.modeling.network import RecSal

type TrainingHistory = list[dict[str, Any]]
"""One entry for each training run that led to the weights."""

WEIGHTS_FILE_NAME = "weights.safetensors"
ENCODER_PREFIX = "encoder."


def save_network(
    network: RecSal, directory: Path, history: TrainingHistory, includes_encoder: bool = False
) -> None:
    """Write the weights file. A frozen encoder is omitted unless `includes_encoder` is set."""
    omits_encoder = network.architecture.frozen_encoder and not includes_encoder
    tensors = {
        name: tensor
        for name, tensor in network.state_dict().items()
        if not (omits_encoder and name.startswith(ENCODER_PREFIX))
    }
    metadata = {"architecture": serialize_architecture(network.architecture), "history": history}
    write_weights(tensors, metadata, directory)


def write_weights(state: dict[str, Tensor], metadata: dict[str, Any], directory: Path) -> None:
    tensors = {
        # Vectors stay FP32: they are small, and some batch-norm statistics underflow in FP16.
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in state.items()
    }
    directory.mkdir(parents=True, exist_ok=True)
    with atomic_write(directory / WEIGHTS_FILE_NAME, overwrite=True) as file:
        file.write(save(tensors, {"recsal": json.dumps(metadata)}))


def load_network(directory: Path, size: Shape | None = None) -> tuple[RecSal, TrainingHistory]:
    """Return the network in eval mode, and its history.

    Args:
        directory: Contains the weights file. An encoder that it omits is fetched from the hub.
        size: Replaces the stored input size.

    Raises:
        ModelError: The weights file is missing or damaged.
    """
    try:
        with safe_open(directory / WEIGHTS_FILE_NAME, "pt") as file:
            metadata = json.loads(file.metadata()["recsal"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        architecture = deserialize_architecture(metadata["architecture"])
        history = metadata["history"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{directory} has no readable {WEIGHTS_FILE_NAME}: {error}") from error
    omits_encoder = not any(name.startswith(ENCODER_PREFIX) for name in tensors)
    architecture = replace(architecture, size=size or architecture.size)
    network = RecSal(architecture, pretrained=omits_encoder)
    if omits_encoder:
        tensors |= network.encoder.state_dict(prefix=ENCODER_PREFIX)
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise ModelError(f"the tensors in {directory} do not match their architecture") from error
    return network.eval(), history
