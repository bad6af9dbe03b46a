"""Writes a segmenter directory: the weights, a validated graph and a card."""

from pathlib import Path

import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor
from torch.export import Dim
from torch.func import functional_call

from recsal.backends.session import compute_checksum
from recsal.errors import ModelError
from recsal.networks.crop_network import MAX_POINT_COUNT
from recsal.networks.graph_specs import create_sample_photo
from recsal.networks.segmenter_card import (
    CARD_FILE_NAME,
    SEGMENTATION_GRAPH_FILE_NAME,
    SegmenterCard,
    write_segmenter_card,
)
from recsal_export.modeling.weights import WEIGHTS_FILE_NAME
from recsal_export.onnx_export.conversion import export_function
from recsal_export.onnx_export.graphs import link_weights
from recsal_export.onnx_export.staging import stage_files
from recsal_export.onnx_export.validation import (
    MAX_FORWARD_ERROR,
    check_agreement,
    check_backend_support,
)
from recsal_export.segmentation.network import OUTPUT_STRIDE, Segmenter
from recsal_export.segmentation.weights import load_segmenter, save_segmenter

OUTPUT_NAMES = ["logits", "scores"]


def write_segmenter(
    source_directory: Path,
    output_directory: Path,
    overwrite: bool = False,
    size: int | None = None,
) -> None:
    """Export a segmenter. No file in `output_directory` changes unless every check passes.

    Args:
        source_directory: A training run or a segmenter directory, which holds the weights.
        output_directory: The segmenter directory to write.
        overwrite: Whether to replace another model in `output_directory`.
        size: An input side to replace the trained one.

    Raises:
        ModelError: The output exists, a backend cannot load the graph, or the graph disagrees
            with PyTorch.
    """
    # A SAM 2 directory has a card and no weights file.
    has_model = any((output_directory / x).exists() for x in (WEIGHTS_FILE_NAME, CARD_FILE_NAME))
    if has_model and not overwrite and not output_directory.samefile(source_directory):
        raise ModelError(f"{output_directory} contains a model: pass --overwrite to replace it")
    network, history = load_segmenter(source_directory)
    network.size = size or network.size
    with stage_files(output_directory, CARD_FILE_NAME) as staging:
        save_segmenter(network.requires_grad_(False), staging, history)
        paths = weights_path, graph_path = (
            staging / WEIGHTS_FILE_NAME,
            staging / SEGMENTATION_GRAPH_FILE_NAME,
        )
        onnx.save(export_graph(network, weights_path), graph_path)
        check_backend_support(graph_path)
        check_graph(graph_path, network)
        card = SegmenterCard(
            name=output_directory.resolve().name,
            architecture="crop",
            size=network.size,
            files={path.name: compute_checksum(path) for path in paths},
            training=history,
        )
        write_segmenter_card(card, staging)


def segment_crops(
    network: Segmenter, state: dict[str, Tensor], crops: Tensor, points: Tensor, boxes: Tensor
) -> tuple[Tensor, Tensor]:
    """Compute the graph's outputs, with the tensors of `state` in place of the network's."""
    images = crops.permute(0, 3, 1, 2).float() / 255
    logits, score_logits = functional_call(network, state, (images, points, boxes))
    logits = F.interpolate(logits, scale_factor=OUTPUT_STRIDE, mode="bilinear")
    return logits, score_logits.sigmoid()


def export_graph(network: Segmenter, weights_path: Path) -> onnx.ModelProto:
    """Trace the weights as inputs, so that constant folding does not embed an FP32 copy."""
    weights = {name: x for name, x in load_file(weights_path).items() if x.ndim > 1}

    def run_network(crops: Tensor, points: Tensor, boxes: Tensor, *tensors: Tensor) -> object:
        state = {name: x.float() for name, x in zip(weights, tensors, strict=True)}
        return segment_crops(network, state, crops, points, boxes)

    inputs = create_sample_inputs(network.size, 2)
    batch = Dim("batch")
    axes = {name: {0: batch} for name in inputs}
    model = export_function(run_network, inputs | weights, OUTPUT_NAMES, axes)
    link_weights(model.graph, weights_path)
    return model


def check_graph(path: Path, network: Segmenter) -> None:
    """Compare the graph with `network` on every kind of prompt, at an untraced batch size."""
    inputs = create_sample_inputs(network.size, 3)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    outputs = session.run(OUTPUT_NAMES, {name: x.numpy() for name, x in inputs.items()})
    expected_outputs = segment_crops(network, {}, **inputs)
    for name, actual, expected in zip(OUTPUT_NAMES, outputs, expected_outputs, strict=True):
        check_agreement(name, actual, expected, MAX_FORWARD_ERROR)


def create_sample_inputs(side: int, count: int) -> dict[str, Tensor]:
    """Return a batch whose first sample has clicks, its second a box, and the others no prompt."""
    crops = torch.from_numpy(create_sample_photo((side, side))).repeat(count, 1, 1, 1)
    points, boxes = torch.zeros(count, MAX_POINT_COUNT, 3), torch.zeros(count, 4)
    points[0, :2] = torch.tensor([[0.3, -0.2, 1], [-0.4, 0.5, -1]])
    boxes[1] = torch.tensor([0.05, -0.5, 0.55, 0.15])
    return {"crops": crops, "points": points, "boxes": boxes}
