"""`recsal check` and `recsal bench`: backend availability, accuracy and speed."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import recsal
from recsal.apps.options import ModelOptions, load_model_from_options
from recsal.array_types import DeviceArray
from recsal.backends.config import PRECISIONS
from recsal.backends.device import get_gpu_unavailable_reason
from recsal.backends.graph import compute_max_relative_error
from recsal.backends.session import translate_backend_errors
from recsal.networks.model_card import GRADIENT_GRAPH_FILE_NAME, PREDICTION_GRAPH_FILE_NAME

CPU_BATCH_SIZES = (1, 8)
GPU_BATCH_SIZES = (1, 8, 64, 512)
LATENCY_PERCENTILES = (50, 95, 99)
SMOKE_TEST_BOX = recsal.Box(9, 9, 60, 60)
BYTES_PER_MB = 1e6


def check_backends(options: ModelOptions) -> None:
    """Run each backend and print its error relative to the CPU.

    Raises:
        BackendError: The error of a backend exceeds the limit for its precision.
    """
    cpu_model = recsal.load_model(options.name, backend="cpu")
    photos = cpu_model.session.specs[PREDICTION_GRAPH_FILE_NAME].create_inputs()["photos"]
    gradient_inputs = cpu_model.session.specs[GRADIENT_GRAPH_FILE_NAME].create_inputs()

    def run_graphs(model: recsal.Model) -> list[list[DeviceArray]]:
        return [[model.predict_maps(photos)], [*model.compute_input_gradient(**gradient_inputs)]]

    expected = run_graphs(cpu_model)
    print("cpu: runs in fp32")
    inaccurate_backends = []
    for backend in [name for name in PRECISIONS if name != "cpu"]:
        try:
            model = recsal.load_model(options.name, backend=backend, device=options.device)
            actual = run_graphs(model)
            with translate_backend_errors(backend):  # only an edit uses CuPy's compiler
                recsal.reduce_distraction(photos[0], SMOKE_TEST_BOX, model=model)
        except recsal.BackendError as error:
            print(f"{backend}: unusable: {str(error).split('cannot run: ')[-1]}")
            continue
        errors = list(map(compute_max_relative_error, actual, expected))
        print(
            f"{backend}: runs in {model.precision}; differs from the CPU by {errors[0]:.2%} in the "
            f"prediction and {errors[1]:.2%} in the gradient"
        )
        limits = [spec.get_error_limit(model.precision) for spec in model.session.specs.values()]
        if not np.less_equal(errors, limits).all():
            inaccurate_backends.append(backend)
    print(f"auto: chooses {recsal.load_model(options.name, device=options.device).backend}")
    if reason := get_gpu_unavailable_reason():
        print(f"On a GPU, each optimization step would copy to the host and back: {reason}.")
    if inaccurate_backends:
        raise recsal.BackendError(f"{' and '.join(inaccurate_backends)} disagrees with the CPU")


def benchmark_backend(
    options: ModelOptions, batch_sizes: list[int] | None, duration_s: float, as_json: bool
) -> None:
    """Print cold start time, latency, throughput and memory. Each timing runs for `duration_s`."""
    start_time = time.perf_counter()
    model = load_model_from_options(options)
    photos = model.session.specs[PREDICTION_GRAPH_FILE_NAME].create_inputs()["photos"]
    predict_photo = partial(recsal.predict, photos[0], model=model)
    predict_photo()
    cold_start_s = time.perf_counter() - start_time
    results: dict[str, object] = {
        "model": model.card.name,
        "backend": model.backend,
        "precision": model.precision,
        "threads": model.threads,
        "input": f"{photos.shape[2]}x{photos.shape[1]}",
        "cold_start_ms": round(1000 * cold_start_s),
    }
    latencies_s = _measure_latencies(predict_photo, duration_s)
    for percentile in LATENCY_PERCENTILES:
        latency_s = float(np.percentile(latencies_s, percentile))
        results[f"p{percentile}_ms"] = round(1000 * latency_s, 3)
    config = model.session.config
    for size in batch_sizes or (GPU_BATCH_SIZES if config.on_gpu else CPU_BATCH_SIZES):
        predict_batch = partial(model.predict_maps, photos.repeat(size, axis=0))
        median_s = float(np.median(_measure_latencies(predict_batch, duration_s)))
        results[f"photos_per_second_in_batches_of_{size}"] = round(size / median_s, 1)
    results["peak_host_mb"] = _get_peak_host_memory_mb()
    if config.on_gpu:
        results["gpu_mb_in_use"] = _get_gpu_memory_mb(int(config.device))
    if as_json:
        print(json.dumps(results, indent=1))
    else:
        print("\n".join(f"{name.replace('_', ' '):38}{value}" for name, value in results.items()))


def _measure_latencies(function: Callable[[], object], duration_s: float) -> list[float]:
    """Return the seconds of each call in `duration_s`, at least one, after a warm-up call."""
    function()
    latencies_s: list[float] = []
    deadline = time.perf_counter() + duration_s
    while (start_time := time.perf_counter()) < deadline or not latencies_s:
        function()
        latencies_s.append(time.perf_counter() - start_time)
    return latencies_s


def _get_peak_host_memory_mb() -> int:
    if sys.platform == "win32":
        import psutil

        return round(psutil.Process().memory_info().peak_wset / BYTES_PER_MB)
    import resource

    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
    return round(peak_bytes / BYTES_PER_MB)


def _get_gpu_memory_mb(device_index: int) -> int:
    """Return the usage of all processes. Backends retain their buffers, so it is their peak."""
    import cupy

    free_bytes, total_bytes = cupy.cuda.Device(device_index).mem_info
    return round(float(total_bytes - free_bytes) / BYTES_PER_MB)
