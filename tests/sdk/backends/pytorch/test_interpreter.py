"""The `torch` backend with device="cpu"."""

import pickle

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from skimage import data

import recsal
from recsal.backends.graph import compute_max_relative_error
from recsal.backends.pytorch.interpreter import OnnxInterpreter
from recsal.evaluation.metrics import cc

KERNEL = np.random.default_rng(0).random((2, 2, 3, 3), np.float32)
RESIZE_INPUTS = [None, np.float32([1, 1, 2, 2])]
POOL = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric"}


@pytest.fixture(scope="module")
def torch_model():
    return recsal.load_model(backend="torch", device="cpu")


def create_single_node_graph(op_type, constants, attributes):
    names = ["" if x is None else f"constant{index}" for index, x in enumerate(constants)]
    return helper.make_graph(
        [helper.make_node(op_type, ["x", *names], ["y"], **attributes)],
        op_type,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [
            numpy_helper.from_array(x, name)
            for x, name in zip(constants, names, strict=True)
            if name
        ],
    )


@pytest.mark.parametrize(
    ("op_type", "constants", "attributes"),
    [
        ("AveragePool", [], POOL),
        ("AveragePool", [], POOL | {"count_include_pad": 1}),
        ("MaxPool", [], POOL),
        ("Conv", [KERNEL], {"dilations": [2, 1], "pads": [2, 1, 2, 1]}),
        ("ConvTranspose", [KERNEL], {"strides": [2, 2], "output_padding": [1, 1]}),
        ("Reshape", [np.int64([0, 0, -1])], {}),
        ("Resize", RESIZE_INPUTS, {"mode": "cubic"}),
        ("Resize", RESIZE_INPUTS, NEAREST | {"nearest_mode": "floor"}),
        (
            "Resize",
            RESIZE_INPUTS,
            {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        ),
    ],
)
def test_interpreter_implements_accepted_attributes(op_type, constants, attributes):
    graph = create_single_node_graph(op_type, constants, attributes)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    x = np.random.default_rng(1).random((1, 2, 5, 6), np.float32)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    actual = OnnxInterpreter(graph, torch.device("cpu"))(x=x)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("op_type", "attributes", "expected_message"),
    [
        ("Conv", {"pads": [0, 0, 1, 1]}, r"Conv with pads=\[0, 0, 1, 1\]"),
        ("Conv", {"auto_pad": "SAME_UPPER"}, "auto_pad"),
        ("ConvTranspose", {"output_shape": [9, 9]}, "output_shape"),
        ("MaxPool", POOL | {"ceil_mode": 1}, "ceil_mode"),
        ("Gemm", {"alpha": 2.0}, "alpha"),
        ("LayerNormalization", {"axis": 1}, "axis"),
        ("Resize", {"mode": "linear", "antialias": 1}, "antialias"),
        ("Resize", NEAREST, "nearest_mode"),  # its default is not PyTorch's rounding
        ("Relu", {"slope": 2.0}, "slope"),
        ("Einsum", {}, "operator Einsum"),
    ],
)
def test_interpreter_rejects_unimplemented_attributes(op_type, attributes, expected_message):
    with pytest.raises(recsal.BackendError, match=expected_message):
        OnnxInterpreter(create_single_node_graph(op_type, [], attributes), torch.device("cpu"))


def test_both_graphs_match_onnx_runtime(torch_model):
    cpu_session = recsal.load_model(backend="cpu").session
    for name, spec in cpu_session.specs.items():
        inputs = {key: x.repeat(2, 0) for key, x in spec.create_inputs().items()}
        actual, expected = torch_model.session[name](**inputs), cpu_session[name](**inputs)
        assert compute_max_relative_error(actual, expected) < spec.get_error_limit("fp32")
    assert pickle.loads(pickle.dumps(torch_model)).backend == "torch"


def test_fp16_prediction_is_within_its_error_limit():
    model = recsal.load_model(backend="torch", device="cpu", precision="fp16")
    photos = data.coffee()[None, 100:228, 200:360]
    actual, expected = model.predict_maps(photos), recsal.load_model().predict_maps(photos)
    limit = model.session.specs["predict.onnx"].get_error_limit("fp16")
    assert actual.dtype == np.float32
    assert 1e-5 < compute_max_relative_error([actual], [expected]) < limit


@pytest.mark.parametrize(
    ("backend", "is_float_chw"), [("torch", False), ("torch", True), ("cpu", False), ("cpu", True)]
)
def test_tensor_input_returns_tensors(torch_model, photo_and_mask, backend, is_float_chw):
    photo, mask = photo_and_mask
    model = torch_model if backend == "torch" else None
    tensor = torch.from_numpy(photo)
    tensor = (tensor.permute(2, 0, 1) / 255).requires_grad_() if is_float_chw else tensor
    saliency = recsal.predict(tensor, model=model)
    assert isinstance(saliency.density, torch.Tensor) and saliency.overlay().size == (400, 300)
    assert cc(np.asarray(saliency), np.asarray(recsal.predict(photo))) > 0.998
    if is_float_chw == (backend == "torch"):  # each backend and each layout once
        edit = recsal.reduce_distraction(
            tensor, torch.from_numpy(mask), operator="recolor", model=model
        )
        assert (edit.image.shape, edit.image.dtype) == (tensor.shape, tensor.dtype)
        is_changed = (edit.image != tensor).any(0 if is_float_chw else 2).numpy()
        assert is_changed[mask].mean() > 0.5 and not is_changed[~mask].any()


def test_predict_rejects_tensor_with_ambiguous_range(torch_model):
    with pytest.raises(recsal.PhotoError, match="ambiguous"):
        recsal.predict(torch.rand(3, 40, 40) * 255, model=torch_model)
