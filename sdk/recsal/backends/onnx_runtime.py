"""The `cpu` and `cuda` backends: ONNX Runtime without logging, telemetry or idle spinning."""

import ctypes
import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from recsal.array_types import DeviceArray
from recsal.backends.graph import GraphSpec, HostArray, get_first_input
from recsal.errors import BackendError, ModelError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

try:
    # Uninstalling one of the two distributions can leave a package that imports but is empty.
    from onnxruntime import InferenceSession, SessionOptions, preload_dlls
except ImportError as error:
    raise BackendError(
        f"onnxruntime is missing or incomplete ({' '.join(str(error).split())}): "
        "run `pip install --force-reinstall onnxruntime`"
    ) from error

CUDA_PROVIDER = "CUDAExecutionProvider"
LOG_SEVERITY_FATAL = 4


def _create_session(
    model: Path | bytes, thread_count: int, provider: str | tuple[str, dict[str, Any]]
) -> Any:
    options = SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = LOG_SEVERITY_FATAL
    options.enable_mem_pattern = False  # it holds a second copy of the scratch memory
    # Worker threads spin during a run, which is fast, and sleep between runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return InferenceSession(model, options, [provider], enable_fallback=False)


class OnnxRuntimeGraph:
    """A graph on the CPU."""

    def __init__(self, path: Path, threads: int) -> None:
        try:
            self.session = _create_session(path, threads, "CPUExecutionProvider")
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base class
            raise ModelError(f"cannot open {path}: {str(error).splitlines()[0]}") from error
        _open_graphs.add(self)

    def __call__(self, **inputs: HostArray) -> list[HostArray]:
        outputs: list[HostArray] = self.session.run(None, inputs)
        return outputs


class OnnxRuntimeCudaGraph:
    """A graph on a GPU, for NumPy or CuPy inputs."""

    def __init__(self, spec: GraphSpec, precision: str, device_index: int) -> None:
        from recsal.backends.graph_transforms import load_optimized_graph

        preload_dlls()  # finds the CUDA and cuDNN libraries that pip installed
        model = load_optimized_graph(spec.path, precision).SerializeToString()
        options = {"device_id": device_index, "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}
        self._session = _create_session(model, 1, (CUDA_PROVIDER, options))
        self._device_index = device_index
        if self._session.get_providers()[0] != CUDA_PROVIDER:
            raise BackendError("the 'cuda' backend cannot run: CUDA or cuDNN did not load")

    def __call__(self, **inputs: DeviceArray) -> list[DeviceArray]:
        binding = self._session.io_binding()
        for output in self._session.get_outputs():
            binding.bind_output(output.name, "cuda", self._device_index)
        if isinstance(get_first_input(inputs), np.ndarray):
            for name, array in inputs.items():
                binding.bind_cpu_input(name, np.ascontiguousarray(array))
            self._session.run_with_iobinding(binding)
            return list(binding.copy_outputs_to_cpu())

        import cupy

        inputs = {name: cupy.ascontiguousarray(array) for name, array in inputs.items()}
        for name, x in inputs.items():
            binding.bind_input(name, "cuda", self._device_index, x.dtype.type, x.shape, x.data.ptr)
        cupy.cuda.get_current_stream().synchronize()  # the session has its own stream
        self._session.run_with_iobinding(binding)
        outputs = [_view_as_cupy(value).copy() for value in binding.get_outputs()]
        cupy.cuda.get_current_stream().synchronize()  # before the session reuses their memory
        return outputs


def _view_as_cupy(value: Any) -> DeviceArray:
    import cupy

    memory = cupy.cuda.UnownedMemory(value.data_ptr(), value.tensor_size_in_bytes(), value)
    return cupy.ndarray(value.shape(), np.float32, cupy.cuda.MemoryPointer(memory, 0))


_open_graphs: weakref.WeakSet[OnnxRuntimeGraph] = weakref.WeakSet()


def _leak_inherited_sessions() -> None:
    """Prevent a deadlock: a session's destructor joins threads that a forked child lacks."""
    for graph in _open_graphs:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(graph.session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leak_inherited_sessions)
