"""Loads or builds the TensorRT engine of a graph, and runs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pycuda.driver as cuda

from recsal.array_types import DeviceArray
from recsal.backends.config import BackendConfig
from recsal.backends.cuda_graphs import CapturedGraph, CudaGraphExecutor
from recsal.backends.graph import GraphSpec, InputShapes, compute_max_relative_error
from recsal.backends.onnx_runtime import OnnxRuntimeGraph
from recsal.backends.tensorrt import engine_cache
from recsal.backends.tensorrt.builder import build_engine
from recsal.backends.tensorrt.captured_graph import TensorRtCapturedGraph
from recsal.backends.tensorrt.library import LOGGER, trt
from recsal.errors import BackendError


class TensorRtExecutor(CudaGraphExecutor):
    def __init__(
        self, spec: GraphSpec, precision: str, config: BackendConfig, checksums: dict[str, int]
    ) -> None:
        super().__init__(spec)
        self._spec = spec
        cuda.init()
        if int(config.device) >= (gpu_count := cuda.Device.count()):
            raise BackendError(
                f"the 'tensorrt' backend cannot use GPU {config.device}: CUDA finds {gpu_count}"
            )
        gpu = cuda.Device(int(config.device))
        self._context = gpu.retain_primary_context()  # shared with PyTorch and CuPy
        self._filename = engine_cache.compute_engine_filename(
            spec, precision, checksums, trt.__version__, (gpu.name(), gpu.compute_capability())
        )
        with self._activate_context():
            self._runtime = trt.Runtime(LOGGER)
            stored_engines = engine_cache.read_stored_engines(self._filename, spec, config)
            if not any(map(self._deserialize_engine, stored_engines)):
                self._build_engine(precision, config)

    def __call__(self, **inputs: DeviceArray) -> list[DeviceArray]:
        with self._activate_context():
            return super().__call__(**inputs)

    def capture_graph(self, shapes: InputShapes, profile_index: int) -> CapturedGraph:
        return TensorRtCapturedGraph(self._engine, shapes, profile_index)

    def save_to_model_directory(self) -> Path:
        path = self._spec.path.with_name(self._filename)
        engine_cache.write_engine(self._serialized_engine, path)
        return path

    def _deserialize_engine(self, serialized_engine: bytes) -> bool:
        """Return whether TensorRT accepts the engine."""
        self._serialized_engine = serialized_engine
        self._engine = self._runtime.deserialize_cuda_engine(serialized_engine)
        return self._engine is not None

    def _build_engine(self, precision: str, config: BackendConfig) -> None:
        """Build the engine, and cache it only if its outputs agree with the CPU's."""
        path = self._spec.path
        if not config.builds_engines:
            raise BackendError(
                f"no TensorRT engine is built for {path} on this GPU: "
                "pass backend='tensorrt', or run `recsal-export engine`"
            )
        if not self._deserialize_engine(build_engine(self._spec, precision)):
            reason = "; ".join(LOGGER.errors)
            raise BackendError(f"TensorRT cannot load the new engine for {path}: {reason}")
        inputs = self._spec.create_inputs()
        error = compute_max_relative_error(self(**inputs), OnnxRuntimeGraph(path, 1)(**inputs))
        if not error <= (limit := self._spec.get_error_limit(precision)):
            raise BackendError(
                f"the new {precision} engine for {path} differs from the CPU by {error:.1%}, "
                f"expected at most {limit:.1%}"
            )
        engine_cache.cache_engine(self._serialized_engine, self._filename, config)

    @contextmanager
    def _activate_context(self) -> Iterator[None]:
        self._context.push()
        try:
            yield
        finally:
            cuda.Context.pop()  # PyCUDA aborts a process that exits with a context on its stack
