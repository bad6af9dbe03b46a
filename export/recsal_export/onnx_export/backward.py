"""Traces a backward pass as forward operations, so that it exports to ONNX."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._decomp import core_aten_decompositions
from torch._subclasses import FakeTensorMode
from torch.fx import GraphModule
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.proxy_tensor import make_fx

from recsal_export.onnx_export.function_modes import ResampleByMatmul, resample_square

aten = torch.ops.aten


def convolution_backward(
    gradient: Tensor,
    x: Tensor,
    kernel: Tensor,
    _bias_sizes: object,
    stride: list[int],
    padding: list[int],
    _dilation: list[int],
    transposed: bool,
    _output_padding: list[int],
    groups: int,
    output_mask: list[bool],
) -> tuple[Tensor, Tensor | None, None]:
    """For square, undilated kernels. Only StyleGAN's modulated kernels need a gradient."""
    size, step, pad = kernel.shape[2], stride[0], padding[0]
    grad_kernel = None
    if output_mask[1]:
        conv_input, conv_output = (gradient, x) if transposed else (x, gradient)
        correlation = F.conv2d(
            conv_input.transpose(0, 1), conv_output.transpose(0, 1), None, 1, pad, step
        )
        grad_kernel = correlation.transpose(0, 1)[..., :size, :size]
    if transposed:
        return F.conv2d(gradient, kernel, None, step, pad, 1, groups), grad_kernel, None
    if step > 1 and groups == 1:
        output_padding = (x.shape[2] + 2 * pad - size) % step
        return (
            F.conv_transpose2d(gradient, kernel, None, step, pad, output_padding),
            grad_kernel,
            None,
        )
    if step > 1:
        # Grouped transposed convolutions are slow in the runtimes: dilate the gradient instead.
        indices = torch.arange(x.shape[2])
        gradient = resample_square(gradient, torch.where(indices % step == 0, indices // step, -1))
    flipped = kernel.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).flip(2, 3)
    return F.conv2d(gradient, flipped, None, 1, size - 1 - pad, 1, groups), grad_kernel, None


def average_pool_backward(gradient: Tensor, x: Tensor, window: list[int], *_: object) -> Tensor:
    """For a stride equal to the window size."""
    window_indices = torch.arange(x.shape[2]) // window[0]
    return resample_square(gradient, window_indices) / window[0] ** 2


def slice_backward(
    gradient: Tensor, sizes: list[int], axis: int, start: int, _end: int, step: int
) -> Tensor:
    """Use padding, since the default decomposition is a scatter."""
    assert step == 1
    before = start % sizes[axis]
    after = sizes[axis] - before - gradient.shape[axis]
    return F.pad(gradient, [0, 0] * (gradient.ndim - 1 - axis % gradient.ndim) + [before, after])


def select_backward(gradient: Tensor, sizes: list[int], axis: int, index: int) -> Tensor:
    return slice_backward(gradient.unsqueeze(axis), sizes, axis, index, index + 1, 1)


def layer_norm(
    x: Tensor, _shape: list[int], scale: Tensor, shift: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Decomposed, since the backward pass needs statistics that TensorRT's layer lacks."""
    mean = x.mean(-1, keepdim=True)
    centered = x - mean
    inverse_std = ((centered * centered).mean(-1, keepdim=True) + epsilon).rsqrt()
    return centered * inverse_std * scale + shift, mean, inverse_std


def relu_backward(gradient: Tensor, result: Tensor, _threshold: float) -> Tensor:
    return gradient * result.sign()


def leaky_relu_backward(gradient: Tensor, x: Tensor, slope: float, _is_result: bool) -> Tensor:
    return gradient * (slope + (1 - slope) * x.relu().sign())


DECOMPOSITIONS = {
    aten.leaky_relu_backward.default: leaky_relu_backward,
    aten.convolution_backward.default: convolution_backward,
    aten.avg_pool2d_backward.default: average_pool_backward,
    aten.slice_backward.default: slice_backward,
    aten.select_backward.default: select_backward,
    aten.native_layer_norm.default: layer_norm,
    aten.threshold_backward.default: relu_backward,
}


def trace_with_backward(
    function: Callable[..., Any], batched: Sequence[Tensor], fixed: Sequence[Tensor]
) -> GraphModule:
    """Trace `function(*batched, *fixed)`, which may call autograd, for any batch size."""
    mode = FakeTensorMode(allow_non_fake_inputs=True, shape_env=symbolic_shapes.ShapeEnv())
    dynamic, static = symbolic_shapes.DimDynamic.DUCK, symbolic_shapes.DimDynamic.STATIC
    inputs = [
        mode.from_tensor(
            x,
            symbolic_context=symbolic_shapes.StatelessSymbolicContext(
                [dynamic] + [static] * (x.ndim - 1)
            ),
        )
        for x in batched
    ] + [mode.from_tensor(x, static_shapes=True) for x in fixed]
    decompositions: dict[Any, Any] = {
        op: rule for op, rule in core_aten_decompositions().items() if "backward" in str(op)
    } | DECOMPOSITIONS

    def call_with_rewrites(*arguments: Tensor) -> Any:
        with ResampleByMatmul():
            return function(*arguments)

    graph: GraphModule = make_fx(call_with_rewrites, decompositions, tracing_mode="symbolic")(
        *inputs
    )
    for node in graph.graph.find_nodes(op="call_function", target=aten.detach.default):
        node.replace_all_uses_with(node.args[0])
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph
