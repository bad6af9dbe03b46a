"""Loads a graph into PyTorch. On a GPU, the interpreter's kernels are replayed as CUDA graphs."""

import threading
from functools import cache

import numpy as np
import torch
from torch import Tensor

from recsal.array_types import DeviceArray
from recsal.backends.cuda_graphs import CapturedGraph, CudaGraphExecutor
from recsal.backends.graph import Graph, GraphSpec, InputShapes, get_first_input
from recsal.backends.graph_transforms import load_optimized_graph
from recsal.backends.pytorch.interpreter import OnnxInterpreter
from recsal.errors import BackendError

HIGH_STREAM_PRIORITY = -1

_capture_lock = threading.Lock()


def load_torch_graph(spec: GraphSpec, precision: str, device: int | str) -> Graph:
    if device != "cpu" and int(device) >= (gpu_count := torch.cuda.device_count()):
        raise BackendError(
            f"the 'torch' backend cannot use GPU {device}: PyTorch finds {gpu_count}"
        )
    graph = load_optimized_graph(spec.path, precision).graph
    if device == "cpu":
        return OnnxInterpreter(graph, torch.device("cpu"))
    return TorchCudaExecutor(spec, OnnxInterpreter(graph, torch.device("cuda", int(device))))


class TorchCudaExecutor(CudaGraphExecutor):
    """Accepts NumPy arrays, PyTorch tensors and CuPy arrays."""

    def __init__(self, spec: GraphSpec, interpreter: OnnxInterpreter) -> None:
        super().__init__(spec)
        self._interpreter = interpreter
        torch.cuda.current_stream(interpreter.device).synchronize()  # completes the weight upload

    def capture_graph(self, shapes: InputShapes, profile_index: int) -> CapturedGraph:
        return TorchCapturedGraph(self._interpreter, shapes)

    def concatenate_outputs(self, outputs: list[DeviceArray]) -> DeviceArray:
        return torch.cat(outputs)

    def __call__(self, **inputs: DeviceArray) -> list[DeviceArray]:
        if isinstance(get_first_input(inputs), np.ndarray | Tensor):
            return super().__call__(**inputs)
        import cupy

        with torch.cuda.stream(torch.cuda.default_stream(self._interpreter.device)):
            tensors = {
                name: torch.as_tensor(cupy.ascontiguousarray(x)) for name, x in inputs.items()
            }
            return [cupy.asarray(output) for output in super().__call__(**tensors)]


@cache
def _get_shared_streams(device: torch.device) -> tuple[torch.cuda.Stream, torch.cuda.Stream]:
    """Return the capture stream and the replay stream of `device`.

    Graphs captured on one stream share a cuBLAS workspace, so they must replay sequentially.
    PyTorch assigns streams round-robin from a pool; few applications use the high-priority pool.
    """
    return (
        torch.cuda.Stream(device, priority=HIGH_STREAM_PRIORITY),
        torch.cuda.Stream(device, priority=HIGH_STREAM_PRIORITY),
    )


class TorchCapturedGraph:
    def __init__(self, interpreter: OnnxInterpreter, shapes: InputShapes) -> None:
        self._device, self._graph = interpreter.device, torch.cuda.CUDAGraph()
        self._copy_stream, self._completion = torch.cuda.Stream(self._device), torch.cuda.Event()
        with _capture_lock, torch.inference_mode(False):
            capture_stream, self._replay_stream = _get_shared_streams(self._device)
            with torch.cuda.stream(capture_stream):
                self._inputs = {
                    name: torch.zeros(x, dtype=interpreter.input_dtypes[name], device=self._device)
                    for name, x in shapes.items()
                }
                interpreter.run_tensors(self._inputs)  # cuDNN cannot select kernels in a capture
                capture_stream.synchronize()
                self._graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self._outputs = interpreter.run_tensors(self._inputs)
                finally:
                    self._graph.capture_end()
            self._host_inputs = {name: _allocate_pinned(x) for name, x in self._inputs.items()}
            self._host_outputs = [_allocate_pinned(x) for x in self._outputs]
        self.pinned_inputs = {name: x.numpy() for name, x in self._host_inputs.items()}
        self.pinned_outputs = [x.numpy() for x in self._host_outputs]

    def launch(self) -> None:
        with torch.cuda.stream(self._copy_stream):
            for name, tensor in self._inputs.items():
                tensor.copy_(self._host_inputs[name], non_blocking=True)
            self._replay_stream.wait_stream(self._copy_stream)
            with torch.cuda.stream(self._replay_stream):
                self._graph.replay()
            self._copy_stream.wait_stream(self._replay_stream)
            for host_output, output in zip(self._host_outputs, self._outputs, strict=True):
                host_output.copy_(output, non_blocking=True)
            self._completion.record(self._copy_stream)

    def synchronize(self) -> None:
        self._completion.synchronize()

    def run_on_device(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        caller_stream = torch.cuda.current_stream(self._device)
        inputs = {name: x.detach().to(self._device) for name, x in inputs.items()}
        results = [torch.empty_like(output) for output in self._outputs]
        self._replay_stream.wait_stream(caller_stream)
        with torch.cuda.stream(self._replay_stream):
            for name, tensor in inputs.items():
                self._inputs[name][: len(tensor)].copy_(tensor)
            self._graph.replay()
            for result, output in zip(results, self._outputs, strict=True):
                result.copy_(output)
            self._completion.record(self._replay_stream)
        caller_stream.wait_event(self._completion)
        return results


def _allocate_pinned(prototype: Tensor) -> Tensor:
    return torch.zeros(prototype.shape, dtype=prototype.dtype, device="cpu", pin_memory=True)
