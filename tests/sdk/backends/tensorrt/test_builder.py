"""Parsing and building with the real TensorRT for RTX, which needs no GPU."""

import tarfile
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

import recsal
from recsal.backends.tensorrt.engine_cache import compute_engine_filename
from recsal_export.onnx_export.validation import check_backend_support

pytest.importorskip("tensorrt_rtx")

from recsal.backends import graph_transforms
from recsal.backends.tensorrt.builder import build_engine, parse_graph

VERSION1_ARCHIVE = Path(__file__).parents[3] / "compatibility/version1/directories.tar.xz"
MIN_ENGINE_BYTES = 1 << 20


@pytest.fixture(scope="module")
def specs():
    return recsal.load_model(backend="cpu").session.specs


@pytest.mark.parametrize(
    ("name", "precision"),
    [("predict.onnx", "fp16"), ("predict.onnx", "fp32"), ("pullback.onnx", "fp32")],
)
def test_bundled_graph_builds(specs, name, precision):
    assert len(build_engine(specs[name], precision)) > MIN_ENGINE_BYTES


def test_version1_directories_load_on_gpu_backends(tmp_path):
    with tarfile.open(VERSION1_ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    paths = sorted(tmp_path.glob("*/*.onnx"))
    assert [path.parent.name for path in paths] == ["generator"] * 2 + ["model"] * 2
    for path in paths:
        check_backend_support(path)


def test_parse_error_contains_tensorrt_reason(specs, monkeypatch):
    monkeypatch.setattr(graph_transforms, "cast_uint8_inputs", lambda _: None)
    with pytest.raises(recsal.BackendError, match=r"cannot parse.*Transpose.*UInt8"):
        parse_graph(specs["predict.onnx"].path, "fp32")


def test_build_error_contains_tensorrt_reason(specs):
    with pytest.raises(recsal.BackendError, match=r"cannot build.*no optimization profile"):
        build_engine(replace(specs["predict.onnx"], profiles=()), "fp32")


def test_cast_uint8_inputs_is_idempotent(specs):
    graph = onnx.load(specs["predict.onnx"].path, load_external_data=False).graph
    for _ in range(2):
        graph_transforms.cast_uint8_inputs(graph)
    assert [node.op_type for node in graph.node if "photos" in node.input] == ["Cast"]
    assert [node.op_type for node in graph.node[:2]] != ["Cast", "Cast"]


def test_engine_filename_matches_release(specs):
    filenames = [
        compute_engine_filename(spec, "fp32", {"a": 1}, "11.4", ("GPU", (9, 0)))
        for spec in specs.values()
    ]
    assert filenames == [
        "predict-ea342321ebd62bf0a89e.engine",
        "pullback-25443daa9661b5d25ec4.engine",
    ]
