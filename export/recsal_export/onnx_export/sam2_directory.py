"""Writes a segmenter directory from SAM 2.1 (Ravi et al. 2024; Apache-2.0)."""

from pathlib import Path
from typing import Any

import cv2
import onnx
import torch
from torch import Tensor
from torch.export import Dim

from recsal.backends.onnx_runtime import OnnxRuntimeGraph
from recsal.backends.session import compute_checksum
from recsal.errors import ModelError
from recsal.networks.graph_specs import create_sample_photo
from recsal.networks.sam2_network import FEATURE_NAMES, PointLabel
from recsal.networks.segmenter_card import (
    CARD_FILE_NAME,
    DECODER_GRAPH_FILE_NAME,
    ENCODER_GRAPH_FILE_NAME,
    SegmenterCard,
    write_segmenter_card,
)
from recsal_export.modeling.network import IMAGENET_DEVIATION, IMAGENET_MEAN
from recsal_export.onnx_export.conversion import export_function
from recsal_export.onnx_export.staging import stage_files
from recsal_export.onnx_export.validation import (
    MAX_FORWARD_ERROR,
    check_agreement,
    check_backend_support,
)


class Sam2Graphs:
    """The two functions that are exported from a `transformers.Sam2Model`."""

    def __init__(self, model: Any) -> None:
        self.model = model.eval().requires_grad_(False)
        model.mask_decoder.dynamic_multimask_via_stability = False  # the SDK selects the mask
        self.position_embedding = model.get_image_wide_positional_embeddings()
        self.mean, self.std = (
            255 * torch.tensor(values).view(3, 1, 1)
            for values in (IMAGENET_MEAN, IMAGENET_DEVIATION)
        )

    def encode_image(self, photos: Tensor) -> list[Tensor]:
        """Map (1, S, S, 3) uint8 sRGB to three feature maps, the finest first."""
        normalized = (photos.float().permute(0, 3, 1, 2) - self.mean) / self.std
        return list(self.model.get_image_embeddings(normalized))

    def decode_masks(self, points: Tensor, labels: Tensor, *features: Tensor) -> list[Tensor]:
        """Return (4, S / 4, S / 4) mask logits and their (4,) predicted IoUs.

        `points` is (P, 2) as x, y and `labels` is (P,) `PointLabel` values. Mask 0 answers an
        unambiguous prompt, and the others are the alternatives for a single click.
        """
        sparse, dense = self.model.prompt_encoder(
            points[None, None], labels[None, None], None, None
        )
        # The exporter merges the common part of the two calls.
        outputs = [
            self.model.mask_decoder(
                features[-1], self.position_embedding, sparse, dense, is_multiple, features[:-1]
            )
            for is_multiple in (False, True)
        ]
        return [torch.cat([output[index][0, 0] for output in outputs]) for index in (0, 1)]


def write_sam2_segmenter(source: str, output_directory: Path, overwrite: bool = False) -> None:
    """Export SAM 2.1. No file in `output_directory` changes unless every check passes.

    Args:
        source: A Hugging Face repository, or a directory with a copy of one.
        output_directory: The segmenter directory to write.
        overwrite: Whether to replace another segmenter in `output_directory`.

    Raises:
        ModelError: The output exists, `source` cannot be loaded, a backend cannot load the
            encoder, or a graph disagrees with PyTorch.
    """
    if (output_directory / CARD_FILE_NAME).exists() and not overwrite:
        raise ModelError(f"{output_directory} contains a segmenter: pass --overwrite to replace it")
    graphs = Sam2Graphs(_load_pretrained_model(source))
    side = graphs.model.config.prompt_encoder_config.image_size
    photos = torch.from_numpy(cv2.resize(create_sample_photo((288, 384)), (side, side))[None])
    features = dict(zip(FEATURE_NAMES, graphs.encode_image(photos), strict=True))
    prompt = {
        "points": side * torch.tensor([[0.5, 0.25], [0.8, 0.6], [0.65, 0.4]]),
        "labels": torch.tensor([PointLabel.BOX_START, PointLabel.BOX_END, PointLabel.INCLUDED]),
    }
    point_axes = {name: {0: Dim("point_count")} for name in prompt}
    with stage_files(output_directory, CARD_FILE_NAME) as staging:
        encoder_path, decoder_path = (
            staging / name for name in (ENCODER_GRAPH_FILE_NAME, DECODER_GRAPH_FILE_NAME)
        )
        encoder = export_function(graphs.encode_image, {"photos": photos}, list(features))
        onnx.save(encoder, encoder_path)
        check_backend_support(encoder_path)
        _check_graph(encoder_path, {"photos": photos}, list(features.values()))
        decoder = export_function(
            graphs.decode_masks, prompt | features, ["logits", "ious"], point_axes
        )
        onnx.save(decoder, decoder_path)
        inputs = {name: tensor[-1:] for name, tensor in prompt.items()} | features  # another count
        _check_graph(decoder_path, inputs, graphs.decode_masks(*inputs.values()))
        card = SegmenterCard(
            name=Path(source).name,
            architecture="sam2",
            size=side,
            files={path.name: compute_checksum(path) for path in (encoder_path, decoder_path)},
        )
        write_segmenter_card(card, staging)


def _load_pretrained_model(source: str) -> Any:
    from transformers import Sam2Model
    from transformers.utils import logging

    logging.set_verbosity_error()  # it warns about the checkpoint's unused video weights
    try:
        model, report = Sam2Model.from_pretrained(
            source,
            attn_implementation="eager",
            dtype=torch.float32,
            use_kernels=False,
            output_loading_info=True,
        )
    except (OSError, RuntimeError, ValueError) as error:
        raise ModelError(f"cannot load {source!r}: {str(error).splitlines()[0]}") from error
    if missing_keys := report["missing_keys"]:
        raise ModelError(f"{source!r} is not a SAM 2 checkpoint: it lacks {min(missing_keys)}")
    return model


def _check_graph(path: Path, inputs: dict[str, Tensor], expected_outputs: list[Tensor]) -> None:
    graph = OnnxRuntimeGraph(path, torch.get_num_threads())
    outputs = graph(**{name: tensor.contiguous().numpy() for name, tensor in inputs.items()})
    for actual, expected in zip(outputs, expected_outputs, strict=True):
        check_agreement(f"output of {path.name}", actual, expected, MAX_FORWARD_ERROR)
