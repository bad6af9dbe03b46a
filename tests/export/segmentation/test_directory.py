import math

import pytest

from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY
from recsal.networks.segmenter_card import (
    SegmenterCard,
    read_segmenter_card,
    write_segmenter_card,
)
from recsal_export.cli import main
from recsal_export.segmentation.directory import check_graph, create_sample_inputs, segment_crops
from recsal_export.segmentation.weights import load_segmenter

MAX_DIRECTORY_BYTES = 10_000_000


def test_onnx_exports_segmenter_once(untrained_directory, tmp_path, capsys):
    command = ["onnx", str(untrained_directory), "-o", str(tmp_path), "--size", "96x96"]
    assert main(command) == 0
    card = read_segmenter_card(tmp_path)
    assert (card.size, set(card.files)) == (96, {"segment.onnx", "weights.safetensors"})
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < MAX_DIRECTORY_BYTES
    check_graph(tmp_path / "segment.onnx", load_segmenter(tmp_path)[0].requires_grad_(False))
    assert main(command) != 0
    assert "pass --overwrite" in capsys.readouterr().err


def test_onnx_does_not_replace_sam2_segmenter(untrained_directory, tmp_path, capsys):
    card = SegmenterCard(name="sam2", architecture="sam2", size=1024, files={})
    write_segmenter_card(card, tmp_path)
    assert main(["onnx", str(untrained_directory), "-o", str(tmp_path)]) != 0
    assert "pass --overwrite" in capsys.readouterr().err
    assert read_segmenter_card(tmp_path) == card


def test_bundled_graph_agrees_with_network():
    directory = BUNDLED_MODELS_DIRECTORY / "segmenter"
    network = load_segmenter(directory)[0].requires_grad_(False)
    check_graph(directory / "segment.onnx", network)
    clicked, boxed = segment_crops(network, {}, **create_sample_inputs(network.size, 2))[0] > 0
    sign_fraction = math.pi * 40**2 / (384 * 288)  # the sample photo's red disc
    assert clicked.float().mean() == pytest.approx(sign_fraction, rel=0.2)
    assert boxed.float().mean() == pytest.approx(sign_fraction, rel=0.2)
