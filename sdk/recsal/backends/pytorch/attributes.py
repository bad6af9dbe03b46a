"""Binds ONNX nodes to PyTorch operators, and rejects attributes that these do not implement."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import onnx
from onnx.helper import get_attribute_value

from recsal.backends.pytorch.operators import OPERATORS
from recsal.errors import BackendError

OPSET_VERSION = 18

type Attributes = dict[str, Any]
type Constraint = Callable[[Any, Attributes], bool]
"""Whether the operator computes the specified result, given a value and all of the attributes."""


def _require_one_of(*supported_values: object) -> Constraint:
    return lambda value, _: value in supported_values


def _accept_any(_value: object, _attributes: Attributes) -> bool:
    return True


def _is_coordinate_mode_supported(value: bytes, attributes: Attributes) -> bool:
    if attributes["mode"] == b"nearest":
        return value == b"asymmetric"
    return value in (b"half_pixel", b"pytorch_half_pixel", b"align_corners")


_WINDOW_CONSTRAINTS: dict[str, Constraint] = {
    "auto_pad": _require_one_of(b"NOTSET"),
    "pads": lambda pads, _: len(pads) == 4 and pads[:2] == pads[2:],
}
_CONV_CONSTRAINTS = _WINDOW_CONSTRAINTS | {"kernel_shape": _accept_any}  # implied by the weights
_POOL_CONSTRAINTS = _WINDOW_CONSTRAINTS | {
    "ceil_mode": _require_one_of(0),
    "dilations": _require_one_of([1, 1]),
}
_REDUCTION_CONSTRAINTS = {"noop_with_empty_axes": _require_one_of(0)}

# An attribute without an entry is valid only if the operator has a parameter of that name.
CONSTRAINTS: dict[str, dict[str, Constraint]] = {
    "AveragePool": _POOL_CONSTRAINTS,
    "BatchNormalization": {"momentum": _accept_any, "training_mode": _require_one_of(0)},
    "Conv": _CONV_CONSTRAINTS,
    "ConvTranspose": _CONV_CONSTRAINTS,
    "Gemm": {"alpha": _require_one_of(1), "beta": _require_one_of(1)},
    "LayerNormalization": {"axis": _require_one_of(-1), "stash_type": _require_one_of(1)},
    "MaxPool": _POOL_CONSTRAINTS | {"storage_order": _require_one_of(0)},
    "Pad": {"mode": _require_one_of(b"constant", b"edge", b"reflect")},
    "ReduceMean": _REDUCTION_CONSTRAINTS,
    "ReduceSum": _REDUCTION_CONSTRAINTS,
    "Resize": {
        "antialias": _require_one_of(0),
        "coordinate_transformation_mode": _is_coordinate_mode_supported,
        "cubic_coeff_a": _require_one_of(-0.75),
        "exclude_outside": _require_one_of(0),
        "extrapolation_value": _accept_any,  # read only by an unsupported coordinate mode
        "keep_aspect_ratio_policy": _require_one_of(b"stretch"),
        "nearest_mode": lambda value, others: others["mode"] != b"nearest" or value == b"floor",
    },
}


def bind_operator(node: onnx.NodeProto) -> Callable[..., Any]:
    """Return a function of the node's inputs.

    Raises:
        BackendError: The operator, an attribute or an attribute's value is not implemented.
    """
    if node.domain or node.op_type not in OPERATORS:
        raise BackendError(f"the 'torch' backend does not implement the operator {node.op_type}")
    operator, constraints = OPERATORS[node.op_type], CONSTRAINTS.get(node.op_type, {})
    attributes = _read_attributes(node)
    is_builtin = inspect.isbuiltin(operator)  # these have no signature, and take no attributes
    parameter_names = set() if is_builtin else set(inspect.signature(operator).parameters)
    for name, value in attributes.items():
        if not (
            constraints[name](value, attributes) if name in constraints else name in parameter_names
        ):
            raise BackendError(
                f"the 'torch' backend does not implement {node.op_type} with {name}={value!r}"
            )
    return partial(operator, **{name: attributes[name] for name in parameter_names & {*attributes}})


def _read_attributes(node: onnx.NodeProto) -> Attributes:
    """Return the node's attributes, with the specified default for each one that it omits."""
    schema = onnx.defs.get_schema(node.op_type, OPSET_VERSION)
    defaults = {
        name: get_attribute_value(attribute.default_value)
        for name, attribute in schema.attributes.items()
        if attribute.default_value.type
    }
    return defaults | {x.name: get_attribute_value(x) for x in node.attribute}
