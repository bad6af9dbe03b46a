"""A TensorRT engine as a CUDA graph. PyCUDA manages memory; `cuda.bindings` manages the graph."""

import weakref
from typing import Any

import numpy as np
import pycuda.driver as cuda
from cuda.bindings import driver

from recsal.array_types import DeviceArray
from recsal.backends.graph import InputShapes, get_first_input
from recsal.backends.tensorrt.library import IS_RTX, trt
from recsal.errors import BackendError

CU_STREAM_NON_BLOCKING = 1  # no implicit synchronization with the default stream, as capture needs
DEFAULT_STREAM = 0


class TensorRtCapturedGraph:
    """Has its own execution context, because a CUDA graph fixes a context's shapes and buffers."""

    def __init__(self, engine: Any, shapes: InputShapes, profile_index: int) -> None:
        self._stream, self._completion = cuda.Stream(CU_STREAM_NON_BLOCKING), cuda.Event()
        self._create_context(engine, shapes, profile_index)
        self._allocate_buffers(engine, shapes)
        self._capture_graph()

    def launch(self) -> None:
        self._upload_inputs()
        _check_cuda_result(driver.cuGraphLaunch(self._graph, self._stream.handle))
        for name, output in zip(self._output_names, self.pinned_outputs, strict=True):
            cuda.memcpy_dtoh_async(output, self._buffers[name], self._stream)
        self._completion.record(self._stream)

    def synchronize(self) -> None:
        self._completion.synchronize()

    def run_on_device(self, inputs: dict[str, DeviceArray]) -> list[DeviceArray]:
        """Run on the default stream, which orders the graph with CuPy's kernels."""
        for name, array in inputs.items():
            array = array.astype(self.pinned_inputs[name].dtype, order="C", copy=False)
            cuda.memcpy_dtod_async(self._buffers[name], array.data.ptr, array.nbytes)
        _check_cuda_result(driver.cuGraphLaunch(self._graph, DEFAULT_STREAM))
        prototype = get_first_input(inputs)
        outputs = [
            np.empty_like(prototype, x.dtype, "C", shape=x.shape) for x in self.pinned_outputs
        ]
        for name, output in zip(self._output_names, outputs, strict=True):
            cuda.memcpy_dtod_async(output.data.ptr, self._buffers[name], output.nbytes)
        self._completion.record()
        return outputs

    def _create_context(self, engine: Any, shapes: InputShapes, profile_index: int) -> None:
        self._runtime_config = config = engine.create_runtime_config()
        # The default strategy allocates scratch memory for the profile's largest shapes.
        config.set_execution_context_allocation_strategy(
            trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )
        if IS_RTX:  # by default it starts with generic kernels, which the capture would keep
            config.dynamic_shapes_kernel_specialization_strategy = (
                trt.DynamicShapesKernelSpecializationStrategy.EAGER
            )
        self._context = context = engine.create_execution_context(config)
        _check_success(context is not None, "create an execution context")
        if profile_index:
            is_set = context.set_optimization_profile_async(profile_index, self._stream.handle)
            _check_success(is_set, f"select profile {profile_index}")
        for name, shape in shapes.items():
            _check_success(context.set_input_shape(name, shape), f"set {name} to shape {shape}")
        scratch_bytes = context.update_device_memory_size_for_shapes()
        self._scratch = cuda.mem_alloc(max(scratch_bytes, 1))
        context.set_device_memory(int(self._scratch), scratch_bytes)

    def _allocate_buffers(self, engine: Any, shapes: InputShapes) -> None:
        pinned_arrays, self._buffers = {}, {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            shape = tuple(self._context.get_tensor_shape(name))
            dtype = trt.nptype(engine.get_tensor_dtype(name))
            pinned_arrays[name] = cuda.pagelocked_zeros(shape, dtype)
            self._buffers[name] = buffer = cuda.mem_alloc(pinned_arrays[name].nbytes)
            _check_success(self._context.set_tensor_address(name, int(buffer)), f"bind {name}")
        self.pinned_inputs = {name: pinned_arrays.pop(name) for name in shapes}
        self._output_names, self.pinned_outputs = list(pinned_arrays), list(pinned_arrays.values())

    def _capture_graph(self) -> None:
        stream_handle = self._stream.handle
        self._upload_inputs()
        # The first run with new shapes performs initialization that cannot be captured.
        _check_success(self._context.execute_async_v3(stream_handle), "run the engine")
        self._stream.synchronize()
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        _check_cuda_result(driver.cuStreamBeginCapture(stream_handle, mode))
        is_enqueued = self._context.execute_async_v3(stream_handle)
        graph = _check_cuda_result(driver.cuStreamEndCapture(stream_handle))
        _check_success(is_enqueued, "run the engine during stream capture")
        self._graph = _check_cuda_result(driver.cuGraphInstantiate(graph, 0))
        _check_cuda_result(driver.cuGraphDestroy(graph))
        weakref.finalize(self, driver.cuGraphExecDestroy, self._graph).atexit = False

    def _upload_inputs(self) -> None:
        for name, array in self.pinned_inputs.items():
            cuda.memcpy_htod_async(self._buffers[name], array, self._stream)


def _check_success(is_successful: bool, operation: str) -> None:
    if not is_successful:
        raise BackendError(f"TensorRT failed to {operation}")


def _check_cuda_result(result: tuple[Any, ...]) -> Any:
    """Return the value in a driver call's (status, value) result, or raise for its status."""
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise BackendError(f"a CUDA graph call failed with {result[0].name}")
    return result[-1]
