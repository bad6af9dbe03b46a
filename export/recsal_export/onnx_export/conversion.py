"""Converts a function of tensors to an ONNX graph."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx.helper import make_attribute
from torch import Tensor, nn
from torch.export import Dim

from recsal.backends.pytorch.attributes import OPSET_VERSION

STEP_SLOPE = 6e4  # of the HardSigmoid that approximates a unit step; within the range of FP16


class FunctionModule(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: list[Tensor]) -> Any:
        return self.function(*inputs)


def export_function(
    function: Callable[..., Any],
    inputs: dict[str, Tensor],
    output_names: list[str],
    dynamic_axes: dict[str, dict[int, Dim]] | None = None,
) -> onnx.ModelProto:
    """Return the graph of `function(*inputs.values())`. `dynamic_axes` is keyed by input name."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            FunctionModule(function).eval(),
            (list(inputs.values()),),
            input_names=list(inputs),
            output_names=output_names,
            dynamic_shapes=dynamic_axes and ([dynamic_axes.get(name, {}) for name in inputs],),
            opset_version=OPSET_VERSION,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    for node in graph.node:
        if node.op_type == "Sign":
            # Only the backward pass of ReLU uses Sign, on non-negative inputs. HardSigmoid
            # computes the same step, and ONNX Runtime runs it in its blocked NCHWc layout.
            node.op_type = "HardSigmoid"
            node.attribute.extend(
                [make_attribute("alpha", STEP_SLOPE), make_attribute("beta", 0.0)]
            )
    del graph.value_info[:], graph.metadata_props[:]
    for proto in (*graph.node, *graph.input, *graph.output, *graph.initializer):
        del proto.metadata_props[:]  # stack traces, which contain local paths
    return model
