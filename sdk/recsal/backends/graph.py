"""The interface of an executable ONNX graph, and the description that backends load it from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from recsal.array_types import DeviceArray, FloatArray

type HostArray = NDArray[Any]
"""A graph input or output in host memory, with the dtype and shape that the graph declares."""
type InputShapes = Mapping[str, tuple[int, ...]]

# Limits on the relative L2 error against the same file on the CPU. Every backend disables TF32,
# whose rounding changes the gradient of the bundled model by about 9%.
MAX_RELATIVE_ERRORS = {"fp32": 0.001, "fp16": 0.03, "int8": 0.25}
# Rounding switches ReLUs whose input is near 0, which changes a gradient discontinuously.
MAX_GRADIENT_RELATIVE_ERROR = 0.03


class Graph(Protocol):
    def __call__(self, **inputs: DeviceArray) -> list[DeviceArray]:
        """Return the outputs in order, with the array type of the inputs. Thread-safe."""


class ShapeProfile(NamedTuple):
    """A range of input shapes. Axis 0 is the batch."""

    min_shapes: InputShapes
    opt_shapes: InputShapes
    max_shapes: InputShapes

    def contains(self, shapes: InputShapes) -> bool:
        """Return whether `shapes` are in range. Axis 0 is ignored, since a batch can be split."""
        return all(
            self.min_shapes[name][axis] <= shape[axis] <= self.max_shapes[name][axis]
            for name, shape in shapes.items()
            for axis in range(1, len(shape))
        )


@dataclass(frozen=True)
class GraphSpec:
    """An ONNX file and the inputs that it accepts.

    Attributes:
        path: The ONNX file.
        create_inputs: Returns typical inputs, for warm-up and for comparing backends.
        profiles: The supported input shapes. Empty if the shapes are fixed and have no batch axis.
        allows_reduced_precision: Whether the graph may run in FP16 or INT8.
        is_gradient: Whether the graph contains a backward pass.
    """

    path: Path
    create_inputs: Callable[[], dict[str, HostArray]]
    profiles: tuple[ShapeProfile, ...] = ()
    allows_reduced_precision: bool = False
    is_gradient: bool = False

    def select_precision(self, requested_precision: str) -> str:
        return requested_precision if self.allows_reduced_precision else "fp32"

    def get_error_limit(self, requested_precision: str) -> float:
        """Return the largest `compute_max_relative_error` of a correct backend."""
        if self.is_gradient:
            return MAX_GRADIENT_RELATIVE_ERROR
        return MAX_RELATIVE_ERRORS[self.select_precision(requested_precision)]


def get_first_input(inputs: Mapping[str, DeviceArray]) -> DeviceArray:
    """Return one input. All inputs of a call share their array type and batch size."""
    return next(iter(inputs.values()))


def compute_max_relative_error(
    actual_outputs: Sequence[FloatArray], expected_outputs: Sequence[FloatArray]
) -> float:
    """Return the largest relative L2 error of any output, or NaN if an output contains NaN."""
    errors = [
        np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        for actual, expected in zip(actual_outputs, expected_outputs, strict=True)
    ]
    return float(np.max(errors))
