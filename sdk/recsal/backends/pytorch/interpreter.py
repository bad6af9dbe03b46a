"""Runs an ONNX graph node by node in PyTorch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from recsal.array_types import DeviceArray
from recsal.backends.graph import get_first_input
from recsal.backends.pytorch.attributes import bind_operator
from recsal.backends.pytorch.operators import get_torch_dtype


class _Instruction(NamedTuple):
    operator: Callable[..., Any]
    input_names: list[str]
    output_names: list[str]
    released_names: set[str]  # values that no later instruction reads


class OnnxInterpreter:
    def __init__(self, graph: onnx.GraphProto, device: torch.device) -> None:
        self.device = device
        self.input_dtypes = {
            value.name: get_torch_dtype(value.type.tensor_type.elem_type) for value in graph.input
        }
        self._output_names = [value.name for value in graph.output]
        last_use = {name: index for index, node in enumerate(graph.node) for name in node.input}
        self._instructions = [
            _Instruction(
                bind_operator(node),
                list(node.input),
                list(node.output),
                {name for name in node.input if last_use[name] == index} - {*self._output_names},
            )
            for index, node in enumerate(graph.node)
        ]
        self._constants = _load_constants(graph, device)

    def __call__(self, **inputs: DeviceArray) -> list[DeviceArray]:
        if isinstance(get_first_input(inputs), Tensor):
            return self.run_tensors({name: x.to(self.device) for name, x in inputs.items()})
        tensors = {name: torch.from_numpy(np.array(x)) for name, x in inputs.items()}
        return [output.numpy() for output in self.run_tensors(tensors)]

    def run_tensors(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        values: dict[str, Any] = self._constants | inputs
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            for operator, input_names, output_names, released_names in self._instructions:
                outputs = operator(*(values[name] for name in input_names))
                outputs = [outputs] if isinstance(outputs, Tensor) else outputs
                values.update(zip(output_names, outputs, strict=False))
                for name in released_names:
                    del values[name]
        return [values[name].contiguous() for name in self._output_names]


def _load_constants(graph: onnx.GraphProto, device: torch.device) -> dict[str, Tensor | None]:
    """Shapes, scales and padding values stay on the CPU, so reading them never synchronizes."""
    host_names = {
        name for node in graph.node if node.op_type in ("Resize", "Pad") for name in node.input[1:]
    }
    constants: dict[str, Tensor | None] = {"": None}  # the name of an omitted optional input
    for initializer in graph.initializer:
        tensor = torch.from_numpy(numpy_helper.to_array(initializer).copy())
        if tensor.dtype != torch.int64 and initializer.name not in host_names:
            layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
            tensor = tensor.to(device, memory_format=layout)
        constants[initializer.name] = tensor
    return constants
