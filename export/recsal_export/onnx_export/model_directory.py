"""Writes a model directory: the weights, two validated graphs and a card."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
import torch.nn.functional as F
from msgspec.structs import replace

import recsal
from recsal.backends.graph import MAX_GRADIENT_RELATIVE_ERROR
from recsal.backends.session import compute_checksum
from recsal.errors import ModelError
from recsal.image.geometry import Shape
from recsal.networks.model_card import (
    CARD_FILE_NAME,
    GRADIENT_GRAPH_FILE_NAME,
    INT8_PREDICTION_GRAPH_FILE_NAME,
    PREDICTION_GRAPH_FILE_NAME,
    ModelCard,
    read_model_card,
    write_model_card,
)
from recsal_export.evaluation import evaluate_predictor
from recsal_export.modeling.architecture import serialize_architecture
from recsal_export.modeling.network import OUTPUT_NAMES, RecSal
from recsal_export.modeling.weights import WEIGHTS_FILE_NAME, load_network, save_network
from recsal_export.onnx_export.graphs import (
    GraphExporter,
    compute_input_gradient,
    has_ranked_maps,
    predict_maps,
)
from recsal_export.onnx_export.quantization import write_quantized_graph
from recsal_export.onnx_export.staging import stage_files
from recsal_export.onnx_export.validation import (
    MAX_FORWARD_ERROR,
    check_agreement,
    check_backend_support,
)

CROP_SIDE_PX = 192
DENSITY_OUTPUT = "kl"  # the only output that is trained as a probability distribution
SCORE_DECIMALS = 4
PREPROCESSING = (
    "sRGB, resized to the area of `size` with its aspect ratio kept and sides that divide by "
    "`multiple`. The graphs normalize it themselves."
)


def write_model(
    source_directory: Path,
    output_directory: Path,
    name: str,
    dataset_directories: Sequence[Path] = (),
    overwrite: bool = False,
    size: Shape | None = None,
    calibration_photos: Sequence[Path] = (),
) -> None:
    """Export a network. No file in `output_directory` changes unless every check passes.

    Args:
        source_directory: A training run or a model directory, which holds the weights.
        output_directory: The model directory to write.
        name: The model's name in its card.
        dataset_directories: Datasets to score on. Without any, the source's scores are copied.
        overwrite: Whether to replace another model in `output_directory`.
        size: An input size to replace the trained one. It discards the source's scores.
        calibration_photos: If not empty, an INT8 prediction graph is calibrated on these.

    Raises:
        ModelError: The output exists, a backend cannot load a graph, or a graph disagrees with
            PyTorch.
    """
    has_weights = (output_directory / WEIGHTS_FILE_NAME).exists()
    if has_weights and not overwrite and not output_directory.samefile(source_directory):
        raise ModelError(f"{output_directory} contains a model: pass --overwrite to replace it")
    network, history = load_network(source_directory, size)
    keeps_scores = (source_directory / CARD_FILE_NAME).exists() and not size
    with stage_files(output_directory, CARD_FILE_NAME) as staging:
        save_network(network, staging, history, includes_encoder=True)
        network = load_network(staging)[0].requires_grad_(False)  # as rounded to FP16
        crop_side = round(CROP_SIDE_PX / network.multiple) * network.multiple
        exporter = GraphExporter(network, staging / WEIGHTS_FILE_NAME)
        onnx.save(
            exporter.export_prediction(), prediction_path := staging / PREDICTION_GRAPH_FILE_NAME
        )
        onnx.save(
            exporter.export_gradient(crop_side, DENSITY_OUTPUT), staging / GRADIENT_GRAPH_FILE_NAME
        )
        check_backend_support(prediction_path, ("fp32", "fp16"))
        check_backend_support(staging / GRADIENT_GRAPH_FILE_NAME)
        filenames = WEIGHTS_FILE_NAME, PREDICTION_GRAPH_FILE_NAME, GRADIENT_GRAPH_FILE_NAME
        card = ModelCard(
            name=name,
            size=network.architecture.size,
            multiple=network.multiple,
            crop=crop_side,
            maps=OUTPUT_NAMES,
            density=DENSITY_OUTPUT,
            files={filename: compute_checksum(staging / filename) for filename in filenames},
            preprocessing=PREPROCESSING,
            architecture=serialize_architecture(network.architecture),
            training=history,
            scores=read_model_card(source_directory).scores if keeps_scores else {},
        )
        if calibration_photos:
            int8_path = staging / INT8_PREDICTION_GRAPH_FILE_NAME
            write_quantized_graph(prediction_path, int8_path, calibration_photos, card)
            check_backend_support(int8_path, ("int8",))
            card = replace(card, files=card.files | {int8_path.name: compute_checksum(int8_path)})
        write_model_card(card, staging)
        model = recsal.load_model(staging, backend="cpu")
        check_graphs(model, network)
        if dataset_directories:
            scores = {x.resolve().name: _compute_scores(model, x) for x in dataset_directories}
            write_model_card(replace(card, scores=scores), staging)


def check_graphs(model: recsal.Model, network: RecSal) -> None:
    """Compare both graphs with `network`, on other shapes and batch sizes than the traced ones."""
    rng = torch.Generator().manual_seed(0)

    def create_random_images(*shape: int) -> torch.Tensor:
        coarse = torch.rand(*shape[:2], 9, 9, generator=rng)
        fine = torch.rand(shape, generator=rng)
        return 0.8 * F.interpolate(coarse, shape[2:], mode="bilinear") + 0.2 * fine

    images = create_random_images(1, 3, *model.card.get_input_shape((3, 2)))
    photos = (images * 255).byte().permute(0, 2, 3, 1).contiguous()
    expected_maps = predict_maps(network, photos, has_ranked_maps(network))
    maps = model.predict_maps(photos.numpy())
    check_agreement("prediction", maps, expected_maps, MAX_FORWARD_ERROR)

    side = model.card.crop
    crops, weights = create_random_images(3, 3, side, side), create_random_images(3, 1, side, side)
    expected = compute_input_gradient(network, crops, weights, model.card.density)
    density, gradient = model.compute_input_gradient(crops.numpy(), weights.numpy())
    check_agreement("density", density, expected[0], MAX_FORWARD_ERROR)
    check_agreement("gradient", gradient, expected[1], MAX_GRADIENT_RELATIVE_ERROR)


def _compute_scores(model: recsal.Model, dataset_directory: Path) -> dict[str, float]:
    scores = evaluate_predictor(lambda photo: recsal.predict(photo, model=model), dataset_directory)
    return {metric: round(float(value), SCORE_DECIMALS) for metric, value in scores.items()}
