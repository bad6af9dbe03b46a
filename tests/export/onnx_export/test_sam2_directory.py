"""These tests export a SAM 2 with few channels and random weights."""

import pickle
import sys

import numpy as np
import pytest
import torch

import recsal
from recsal.backends.onnx_runtime import OnnxRuntimeGraph
from recsal.networks.prompt import Prompt
from recsal_export.cli import main
from recsal_export.modeling.network import IMAGENET_DEVIATION, IMAGENET_MEAN
from support.images import DISTRACTOR_BOX, create_grass_image

SIDE_PX = 128


@pytest.fixture(scope="module", autouse=True)
def hide_kernel_tests():
    """transformers would import the package tests/kernels as its optional `kernels` library."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "kernels", None)
        yield


@pytest.fixture(scope="module")
def sam2_model():
    import transformers

    torch.manual_seed(0)
    backbone = {
        "hidden_size": 8,
        "image_size": [SIDE_PX, SIDE_PX],
        "embed_dim_per_stage": [8, 16, 32],
        "blocks_per_stage": [1, 1, 1],
        "num_attention_heads_per_stage": [1, 1, 1],
        "window_size_per_stage": [8, 4, 4],
        "global_attention_blocks": [],
        "num_query_pool_stages": 2,
    }
    vision = {
        "backbone_config": {"model_type": "sam2_hiera_det_model", **backbone},
        "backbone_channel_list": [32, 16, 8],
        "backbone_feature_sizes": [[32, 32], [16, 16], [8, 8]],
        "fpn_hidden_size": 32,
    }
    config = transformers.Sam2Config(
        vision_config=vision,
        prompt_encoder_config={"hidden_size": 32, "image_size": SIDE_PX},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 32, "num_hidden_layers": 1},
        initializer_range=0.2,
    )
    return transformers.Sam2Model(config).eval()


@pytest.fixture(scope="module")
def cache_directory(sam2_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sam2")
    sam2_model.save_pretrained(directory / "source")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(directory))
        assert main(["sam2", "--from", str(directory / "source")]) == 0
    return directory / "recsal"


@pytest.fixture
def model(cache_directory):
    return recsal.load_model(segmenter="accurate", backend="cpu", cache_dir=cache_directory)


def test_sam2_network_matches_transformers(sam2_model, model):
    image = create_grass_image((SIDE_PX, SIDE_PX))
    prompt = Prompt((recsal.Point(30, 50),), (recsal.Point(90, 20),))
    logits, ious = model.segmenter.sam2_network.predict_masks(image, prompt)
    pixels = torch.tensor((image / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION).permute(2, 0, 1)[None]
    points, labels = torch.tensor([[[[30.0, 50], [90, 20]]]]), torch.tensor([[[1, 0]]])
    with torch.no_grad():
        expected = sam2_model(pixels.float(), input_points=points, input_labels=labels)
    np.testing.assert_allclose(logits[1:], expected.pred_masks[0, 0], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(ious[1:], expected.iou_scores[0, 0], atol=1e-4)


def test_select_encodes_each_photo_once(model, photo_and_mask, monkeypatch):
    photo, encoded_shapes, run_graph = photo_and_mask[0], [], OnnxRuntimeGraph.__call__

    def record_call(graph, **inputs):
        if "photos" in inputs:
            encoded_shapes.append(inputs["photos"].shape)
        return run_graph(graph, **inputs)

    monkeypatch.setattr(OnnxRuntimeGraph, "__call__", record_call)
    for where in (DISTRACTOR_BOX, [recsal.Box(0, 0, 400, 300), recsal.Point(90, 190)]):
        assert recsal.select(photo.copy(), where, model=model).shape == photo.shape[:2]
    assert encoded_shapes == [(1, SIDE_PX, SIDE_PX, 3)]
    photo[:20] = 0
    recsal.select(photo, recsal.Box(0, 0, 400, 300), model=model)
    assert len(encoded_shapes) == 2


def test_pickled_model_retains_segmenter(model):
    assert pickle.loads(pickle.dumps(model)).segmenter.directory == model.segmenter.directory


def test_sam2_command_rejects_existing_output(cache_directory, capsys):
    assert main(["sam2", "-o", str(cache_directory / "accurate-segmenter")]) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_sam2_command_rejects_directory_without_weights(tmp_path, capsys):
    assert main(["sam2", "--from", str(tmp_path), "-o", str(tmp_path / "output")]) == 1
    assert "cannot load" in capsys.readouterr().err and not (tmp_path / "output").exists()
