"""Checks that an exported graph loads on every backend and agrees with PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from recsal.array_types import FloatArray
from recsal.backends.config import PRECISIONS, find_tensorrt_module, has_driver
from recsal.backends.graph import (
    MAX_RELATIVE_ERRORS,
    compute_max_relative_error,
)
from recsal.backends.graph_transforms import load_optimized_graph
from recsal.backends.pytorch.attributes import bind_operator
from recsal.errors import BackendError, ModelError

MAX_FORWARD_ERROR = MAX_RELATIVE_ERRORS["fp32"]


def check_backend_support(path: Path, precisions: Sequence[str] = ("fp32",)) -> None:
    """Raise `ModelError` unless the GPU backends can load the graph in each of `precisions`.

    TensorRT's parser is skipped where it cannot run: it is not installed, or it needs a driver.
    """
    module_name = find_tensorrt_module()
    can_parse = module_name == "tensorrt_rtx" or (module_name is not None and has_driver())
    try:
        if precisions[0] in PRECISIONS["torch"]:
            for node in load_optimized_graph(path, precisions[0]).graph.node:
                bind_operator(node)
        if can_parse:
            from recsal.backends.tensorrt.builder import parse_graph

            for precision in precisions:
                parse_graph(path, precision)
    except BackendError as error:
        raise ModelError(f"cannot export {path.name}: {error}") from error


def check_agreement(name: str, actual: FloatArray, expected: Tensor, max_error: float) -> None:
    """Raise `ModelError` if the relative L2 error of the output `name` exceeds `max_error`."""
    error = compute_max_relative_error([actual], [np.asarray(expected)])
    if not error <= max_error:
        raise ModelError(
            f"the exported {name} differs from PyTorch's by {error:.2%}, "
            f"expected at most {max_error:.1%}"
        )
