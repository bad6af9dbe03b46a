"""Engine caching and execution, against fakes of the libraries that need a GPU."""

import inspect
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

import recsal
from recsal import _kernels
from recsal.backends import config, cuda_graphs, device, session
from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY
from recsal.operators import Laplacian
from recsal_export.cli import main
from support.fakes import cuda_driver, cupy, pycuda_driver, tensorrt
from support.images import create_grass_image

pytest.importorskip("tensorrt_rtx")

SMALL_BATCH = np.random.default_rng(0).integers(0, 256, (1, 64, 64, 3), np.uint8)


@pytest.fixture
def load_model(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pycuda", SimpleNamespace(driver=pycuda_driver))
    monkeypatch.setitem(sys.modules, "pycuda.driver", pycuda_driver)
    executor = import_module("recsal.backends.tensorrt.executor")
    captured_graph = import_module("recsal.backends.tensorrt.captured_graph")
    monkeypatch.setattr(executor, "build_engine", tensorrt.build_engine)
    monkeypatch.setattr(executor, "trt", tensorrt)
    monkeypatch.setattr(captured_graph, "trt", tensorrt)
    monkeypatch.setattr(captured_graph, "driver", cuda_driver)
    monkeypatch.setattr(config, "find_spec", bool)
    monkeypatch.setattr(config, "has_driver", lambda: True)
    monkeypatch.setattr(session, "AUTO_BACKEND_ORDER", ("tensorrt",))
    monkeypatch.setattr(device, "find_spec", lambda _: None)
    monkeypatch.setattr(tensorrt, "built_engines", [])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    defaults = {"backend": "tensorrt", "precision": "fp32"}
    yield lambda *name, **options: recsal.load_model(*name, **defaults | options)
    assert pycuda_driver.get_context_depth() == 0
    for module in (executor, captured_graph):  # they refer to the fake PyCUDA
        del sys.modules[module.__name__]


def list_engines(directory):
    return sorted(directory.rglob("*.engine"))


def test_prediction_matches_cpu_in_every_profile(load_model):
    model = load_model()
    for shape in [(400, 210), (60, 1500), (900, 100)]:
        photo = create_grass_image(shape)
        actual, expected = (recsal.predict(photo, model=x).density for x in (model, None))
        np.testing.assert_allclose(actual, expected, rtol=1e-2, atol=1e-7)


def test_concurrent_batches_keep_their_order(load_model, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "MAX_CAPTURED_GRAPH_COUNT", 3)
    model, cpu_model = load_model(), recsal.load_model(backend="cpu")
    rng = np.random.default_rng(0)
    batches = [rng.integers(0, 256, (size, 64, 64, 3), np.uint8) for size in (1, 3, 64, 129, 9, 2)]
    with ThreadPoolExecutor(3) as pool:
        for actual, batch in zip(pool.map(model.predict_maps, batches), batches, strict=True):
            np.testing.assert_allclose(actual, cpu_model.predict_maps(batch), rtol=1e-2, atol=1e-6)
    with pytest.raises(recsal.BackendError, match="no shape profile"):
        model.predict_maps(np.zeros((1, 960, 960, 3), np.uint8))


def test_engine_is_built_once_per_version_gpu_and_precision(load_model, monkeypatch, tmp_path):
    def count_builds(**options):
        load_model(**options).predict_maps(SMALL_BATCH)
        return len(tensorrt.built_engines)

    assert [count_builds(), count_builds(), count_builds(precision="fp16")] == [1, 1, 2]
    monkeypatch.setattr(tensorrt, "__version__", "11.0")
    assert count_builds() == 3
    monkeypatch.setattr(pycuda_driver.Device, "model", "Fake 2")
    assert count_builds() == len(list_engines(tmp_path)) == 4
    for path in list_engines(tmp_path):
        path.write_bytes(path.read_bytes()[:999])
    assert [count_builds(), count_builds()] == [5, 5]


@pytest.mark.parametrize(
    ("name", "precision", "error_percent"),
    [("predict.onnx", "fp32", 1), ("predict.onnx", "fp16", 5), ("pullback.onnx", "fp16", 5)],
)
def test_inaccurate_engine_is_rejected(
    load_model, monkeypatch, tmp_path, name, precision, error_percent
):
    monkeypatch.setattr(tensorrt, "output_scale", 1 + error_percent / 100)
    with pytest.raises(recsal.BackendError, match=rf"differs from the CPU by {error_percent}\.0%"):
        load_model(precision=precision).session[name]
    assert not list_engines(tmp_path)


def test_auto_backend_uses_only_prebuilt_engines(load_model, tmp_path):
    directory = shutil.copytree(BUNDLED_MODELS_DIRECTORY / "fast", tmp_path / "model")
    assert load_model(directory, backend="auto").backend == "cpu" and not tensorrt.built_engines
    assert main(["engine", str(directory), "--precision", "fp32"]) == 0
    assert len(list_engines(directory)) == 2
    assert load_model(directory, backend="auto", cache_dir="/dev/null/none").backend == "tensorrt"
    assert len(tensorrt.built_engines) == 2


def test_missing_gpu_error_names_its_index(load_model):
    with pytest.raises(recsal.BackendError, match="GPU 3"):
        load_model(device=3).warm_up()


@pytest.mark.parametrize("operator", ["warp", "recolor", "conv", Laplacian(channels="lightness")])
def test_optimization_loop_has_no_transfers(load_model, monkeypatch, photo_and_mask, operator):
    # Otherwise warp skips the optimization of this photo's flow.
    monkeypatch.setattr("recsal.operators.warp.operator.MIN_FLOW_WEIGHT", 0)
    monkeypatch.setattr("recsal.editing.operator_selection.MIN_FILL_SALIENCY", 0)
    expected = recsal.reduce_distraction(*photo_and_mask, operator=operator).image
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(device, "get_gpu_unavailable_reason", lambda: None)
    monkeypatch.setattr(cupy, "transfers", [])
    for name, kernel in inspect.getmembers(_kernels, inspect.isbuiltin):

        def dispatch_kernel(first, *rest, kernel=kernel):
            is_on_device = type(first) is cupy.ndarray
            return (cupy.wrap_for_device(kernel) if is_on_device else kernel)(first, *rest)

        monkeypatch.setattr(_kernels, name, dispatch_kernel)
    edit = recsal.reduce_distraction(
        *photo_and_mask,
        operator=operator,
        model=load_model(),
        progress=lambda _: cupy.transfers.append("step"),
    )
    # Parameters are uploaded once, and downloaded for scoring after each run of several steps.
    setup = ".*" if operator == "warp" else "(step)+"  # warp's search has transfers of its own
    pattern = f"{setup}(upload)+((step){{2,}}(download)+)+step"
    assert re.fullmatch(pattern, "".join(cupy.transfers))
    assert np.abs(edit.image.astype(int) - expected)[photo_and_mask[1]].mean() < 2
