"""TensorRT's runtime API. An engine is an ONNX graph that ONNX Runtime executes."""

import ctypes
import pickle
from enum import IntEnum

import numpy as np
import onnxruntime

from recsal.backends.graph_transforms import load_optimized_graph
from support.fakes.pycuda_driver import enqueue, streams

__version__ = "10.0"
built_engines = []
output_scale = 1  # any other value simulates a faulty engine

DynamicShapesKernelSpecializationStrategy = IntEnum("Specialization", {"EAGER": 1})
ExecutionContextAllocationStrategy = IntEnum("Strategy", {"USER_MANAGED": 2})


def nptype(trt_type):
    return {"tensor(float)": np.float32, "tensor(uint8)": np.uint8}[trt_type]


def build_engine(spec, precision):
    """Replace recsal's function: a real engine builds without a GPU, but cannot run."""
    built_engines.append((spec.path.name, precision))
    profiles = [
        {name: (x.min_shapes[name], x.max_shapes[name]) for name in x.opt_shapes}
        for x in spec.profiles
    ]
    return pickle.dumps((load_optimized_graph(spec.path, precision).SerializeToString(), profiles))


class IRuntimeConfig:
    def set_execution_context_allocation_strategy(self, strategy):
        assert strategy is ExecutionContextAllocationStrategy.USER_MANAGED


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, serialized_engine):
        try:
            return ICudaEngine(*pickle.loads(serialized_engine))
        except pickle.UnpicklingError:
            return None


class ICudaEngine:
    def __init__(self, graph, profiles):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session, self._profiles = onnxruntime.InferenceSession(graph, options), profiles
        tensors = *self._session.get_inputs(), *self._session.get_outputs()
        self._types = {tensor.name: tensor.type for tensor in tensors}

    @property
    def num_io_tensors(self):
        return len(self._types)

    def get_tensor_name(self, index):
        return list(self._types)[index]

    def get_tensor_dtype(self, name):
        return self._types[name]

    def create_runtime_config(self):
        return IRuntimeConfig()

    def create_execution_context(self, runtime_config):
        return IExecutionContext(self._session, self._profiles, self._types)


class IExecutionContext:
    def __init__(self, session, profiles, types):
        self._session, self._profiles, self._types = session, profiles, types
        self._shapes, self._addresses = {}, {}
        self._inputs, self._profile, self._scratch, self._has_run = [], 0, None, False

    def set_optimization_profile_async(self, profile_index, stream_handle):
        self._profile = profile_index
        return True

    def set_input_shape(self, name, shape):
        self._shapes[name] = shape
        self._inputs.append(name)
        profiles = self._profiles
        min_shape, max_shape = profiles[self._profile][name] if profiles else (shape, shape)
        return (np.diff([min_shape, shape, max_shape], axis=0) >= 0).all()

    def update_device_memory_size_for_shapes(self):
        zeros = {name: np.zeros(self._shapes[name], self._get_dtype(name)) for name in self._inputs}
        self._shapes |= {name: x.shape for name, x in self._compute_outputs(zeros).items()}
        return 256

    def set_device_memory(self, memory, size):
        self._scratch = memory

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        assert self._scratch and (self._has_run or streams[stream_handle].capture is None)
        if self._has_run:  # the first run's results are never used, and would only slow the tests
            enqueue(stream_handle, self._run)
        self._has_run = True
        return self._addresses.keys() == self._shapes.keys()

    def _run(self):
        for name, x in self._compute_outputs(
            {name: self._get_buffer(name) for name in self._inputs}
        ).items():
            self._get_buffer(name)[:] = output_scale * x

    def _compute_outputs(self, inputs):
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, inputs), strict=True))

    def _get_dtype(self, name):
        return nptype(self._types[name])

    def _get_buffer(self, name):
        element = np.ctypeslib.as_ctypes_type(self._get_dtype(name))
        pointer = ctypes.cast(self._addresses[name], ctypes.POINTER(element))
        return np.ctypeslib.as_array(pointer, self._shapes[name])
