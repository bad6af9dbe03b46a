"""Export of each graph type. Engines are built by the real TensorRT for RTX, without a GPU."""

from dataclasses import replace
from functools import partial

import onnx
import pytest
import timm
import torch
from onnx import TensorProto, helper
from PIL import Image
from skimage import data

import recsal
from recsal.backends.graph import compute_max_relative_error
from recsal.backends.onnx_runtime import OnnxRuntimeGraph
from recsal.evaluation.metrics import cc
from recsal.image.resize import resize
from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY
from recsal.networks.style_generator import StyleGenerator
from recsal_export.modeling.encoders import DinoEncoder
from recsal_export.modeling.network import RecSal
from recsal_export.modeling.weights import load_network, save_network
from recsal_export.onnx_export.generator_directory import write_generator
from recsal_export.onnx_export.model_directory import check_graphs, write_model
from recsal_export.onnx_export.quantization import write_quantized_graph
from recsal_export.onnx_export.validation import check_backend_support
from recsal_export.training.presets import PRESETS, override_architecture
from support.tiny_generator import TinyGenerator

pytest.importorskip("tensorrt_rtx")

from recsal.backends.tensorrt.builder import build_engine

CALIBRATION_PHOTOS = ["astronaut", "coffee", "rocket", "chelsea", "camera", "coins"]


def build_with_first_profile(spec, precision):
    """The builder's tests cover the other profiles, which differ only in their shapes."""
    return build_engine(replace(spec, profiles=spec.profiles[:1]), precision)


def test_int8_graph_builds_and_agrees_with_fp32(tmp_path):
    photo_paths = [tmp_path / f"{name}.tiff" for name in CALIBRATION_PHOTOS]
    for path in photo_paths:
        Image.fromarray(getattr(data, path.stem)()).save(path)
    model, int8_path = recsal.load_model(backend="cpu"), tmp_path / "predict.int8.onnx"
    spec = model.session.specs["predict.onnx"]
    write_quantized_graph(spec.path, int8_path, photo_paths, model.card)
    assert build_with_first_profile(replace(spec, path=int8_path), "int8")
    photos = resize(data.astronaut(), model.card.size)[None]
    actual, expected = OnnxRuntimeGraph(int8_path, 1)(photos=photos)[0], model.predict_maps(photos)
    assert 0.99 < cc(actual[0, 0], expected[0, 0]) < 1
    assert compute_max_relative_error([actual], [expected]) < spec.get_error_limit("int8")


# The fine-tuning test exports the mobile encoder. Each of the others would add minutes.
@pytest.mark.parametrize("encoder", ["resnet18", "dinov2"])
def test_encoder_exports_for_gpu_backends(encoder, tmp_path, monkeypatch):
    if encoder == "dinov2":  # its 12 blocks have the same operators, so 5 are exported
        monkeypatch.setattr(timm, "create_model", partial(timm.create_model, depth=5))
        monkeypatch.setattr(DinoEncoder, "OUTPUT_BLOCK_INDICES", range(5))
    torch.manual_seed(0)
    network = RecSal(override_architecture(PRESETS["fast"].architecture, encoder=encoder))
    with torch.no_grad():
        for _ in range(20):  # accumulates the batch norm statistics
            network(torch.rand(2, 3, *[2 * network.multiple] * 2))
    save_network(network, tmp_path, [], includes_encoder=True)
    write_model(tmp_path, tmp_path, encoder)
    model = recsal.load_model(tmp_path, backend="torch", device="cpu")
    check_graphs(model, load_network(tmp_path)[0].requires_grad_(False))
    if encoder == "dinov2":  # the encoder of `accurate`
        for spec in model.session.specs.values():
            assert build_with_first_profile(spec, spec.select_precision("fp16"))


def test_generator_graphs_build(tmp_path):
    write_generator(TinyGenerator(), tmp_path)
    for spec in StyleGenerator(tmp_path, 1).session.specs.values():
        assert build_engine(spec, "fp32")


def test_bundled_graphs_match_only_bundled_weights():
    network = load_network(BUNDLED_MODELS_DIRECTORY / "fast")[0].requires_grad_(False)
    check_graphs(recsal.load_model(backend="cpu"), network)
    network.readout.weight *= 1.05
    with pytest.raises(recsal.ModelError, match="differs"):
        check_graphs(recsal.load_model(backend="cpu"), network)


@pytest.mark.parametrize(
    ("op_type", "expected_message"),
    [("Relu", r"TensorRT cannot parse.*UINT8"), ("Floor", "operator Floor")],
)
def test_export_check_rejects_unloadable_graph(tmp_path, op_type, expected_message):
    nodes = [
        helper.make_node("Cast", ["x"], ["bytes"], to=TensorProto.UINT8),
        helper.make_node("Transpose", ["bytes"], ["transposed"], perm=[1, 0]),
        helper.make_node("Cast", ["transposed"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node(op_type, ["floats"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 2]) for name in "xy")
    graph, opset = helper.make_graph(nodes, "graph", [x], [y]), helper.make_opsetid("", 18)
    onnx.save(helper.make_model(graph, opset_imports=[opset]), path := tmp_path / "graph.onnx")
    with pytest.raises(recsal.ModelError, match=expected_message):
        check_backend_support(path)
