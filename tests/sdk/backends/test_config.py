import json
import sys
from types import ModuleType

import pytest

import recsal
from recsal.apps.cli import main
from recsal.backends import config


@pytest.fixture
def missing_driver(monkeypatch):
    monkeypatch.setattr(config, "has_driver", lambda: False)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"backend": "torch"}, "no NVIDIA driver"),
        ({"backend": "tensorrt", "device": "cpu"}, "device must be a GPU index"),
        ({"backend": "cpu", "precision": "fp16"}, r"\['fp32', 'int8'\], got 'fp16'"),
        ({"backend": "cpu", "device": 1}, "device must be 0 or 'cpu', got 1"),
        ({"backend": "metal"}, "backend must be one of"),
        ({"precision": "half"}, "precision must be one of"),
        ({"device": "gpu"}, "device must be a GPU index"),
    ],
)
def test_load_model_rejects_unavailable_configuration(missing_driver, options, expected_message):
    with pytest.raises(recsal.BackendError, match=expected_message):
        recsal.load_model(**options)


def test_load_model_names_missing_module(monkeypatch):
    monkeypatch.setattr(config, "find_spec", lambda name: name != "pycuda")
    with pytest.raises(recsal.BackendError, match=r"pycuda is missing: install recsal\[tensorrt\]"):
        recsal.load_model(backend="tensorrt")


@pytest.mark.parametrize(
    ("is_installed", "expected_message"),
    [(False, "onnxruntime-gpu is missing"), (True, "overwrite each other")],
)
def test_cuda_backend_requires_only_onnxruntime_gpu(monkeypatch, is_installed, expected_message):
    monkeypatch.setattr(config, "is_distribution_installed", lambda _: is_installed)
    with pytest.raises(recsal.BackendError, match=expected_message):
        recsal.load_model(backend="cuda")


@pytest.mark.parametrize(
    ("installed", "expected"),
    [({"tensorrt", "tensorrt_rtx"}, "tensorrt"), ({"tensorrt_rtx"}, "tensorrt_rtx"), ((), None)],
)
def test_find_tensorrt_module_prefers_tensorrt(monkeypatch, installed, expected):
    monkeypatch.setattr(config, "find_spec", lambda name: name in installed)
    assert config.find_tensorrt_module() == expected


@pytest.mark.parametrize("module", [None, ModuleType("onnxruntime")], ids=["absent", "empty"])
def test_missing_onnxruntime_is_backend_error(monkeypatch, module):
    monkeypatch.setitem(sys.modules, "onnxruntime", module)
    monkeypatch.delitem(sys.modules, "recsal.backends.onnx_runtime", raising=False)
    with pytest.raises(recsal.BackendError, match=r"onnxruntime is missing.*pip install"):
        recsal.load_model(backend="cpu").warm_up()


def test_check_command_reports_each_backend(missing_driver, capsys):
    assert main(["check"]) == main(["check", "--device", "cpu"]) == 0
    report = capsys.readouterr().out
    assert "torch: unusable: this machine has no NVIDIA driver" in report
    assert "torch: runs in fp32; differs from the CPU by 0.0" in report
    assert "auto: chooses cpu" in report


def test_bench_command_prints_json(capsys):
    assert main(["bench", "--json", "--seconds", "0.01", "--batches", "2"]) == 0
    results = json.loads(capsys.readouterr().out)
    assert results["backend"] == "cpu" and 0 < results["p50_ms"] <= results["p99_ms"]
    assert results["photos_per_second_in_batches_of_2"] > 0 < results["peak_host_mb"]
