"""ONNX operators in PyTorch. Inputs are positional, and attributes are keyword arguments.

Shapes and other integer vectors stay on the CPU, so that reading them never synchronizes a GPU.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from onnx.helper import tensor_dtype_to_np_dtype
from torch import Tensor


def get_torch_dtype(onnx_type: int) -> torch.dtype:
    return torch.from_numpy(np.empty(0, tensor_dtype_to_np_dtype(onnx_type))).dtype


def convolve(
    x: Tensor,
    kernel: Tensor,
    bias: Tensor | None = None,
    *,
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0),
    dilations: Sequence[int] = (1, 1),
    group: int = 1,
    output_padding: Sequence[int] | None = None,
) -> Tensor:
    # The public functions read the last four options from process-wide flags.
    result: Tensor = torch.ops.aten._convolution(  # noqa: SLF001
        *(x, kernel, bias, strides, pads[:2], dilations),
        transposed=output_padding is not None,
        output_padding=output_padding or (0, 0),
        groups=group,
        benchmark=False,
        deterministic=True,
        cudnn_enabled=True,
        allow_tf32=False,
    )
    return result


def resize(
    x: Tensor,
    _roi: None,
    scales: Tensor | None,
    sizes: Tensor | None = None,
    *,
    mode: bytes,
    coordinate_transformation_mode: bytes,
) -> Tensor:
    method = {b"linear": "bilinear", b"cubic": "bicubic", b"nearest": "nearest"}[mode]
    align_corners = True if coordinate_transformation_mode == b"align_corners" else None
    if sizes is not None:
        return F.interpolate(x, sizes.tolist()[2:], mode=method, align_corners=align_corners)
    assert scales is not None
    return F.interpolate(x, None, scales.tolist()[2:], method, align_corners)


def slice_tensor(
    x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, steps: Tensor | None = None
) -> Tensor:
    strides = [1] * len(axes) if steps is None else steps.tolist()
    bounds = zip(axes.tolist(), starts.tolist(), ends.tolist(), strides, strict=True)
    for axis, start, end, step in bounds:
        if step < 0:
            x, start, end, step = x.flip(axis), -1 - start, -1 - end, -step
        x = torch.ops.aten.slice(x, axis, start, end, step)
    return x


def gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    if indices.ndim == 0:
        return x.select(axis, int(indices))
    gathered = torch.stack([x.select(axis, index) for index in indices.flatten().tolist()], axis)
    return torch.unflatten(gathered, axis, indices.shape)


def unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    rank = x.ndim + len(axes)
    for axis in sorted(axis % rank for axis in axes.tolist()):
        x = x.unsqueeze(axis)
    return x


def pad(x: Tensor, pads: Tensor, value: Tensor | None = None, mode: bytes = b"constant") -> Tensor:
    padding = pads.view(2, -1).T.flip(0).flatten().tolist()
    if mode == b"constant":
        return F.pad(x, padding, value=0 if value is None else float(value))
    return F.pad(x, padding[:4], {b"edge": "replicate", b"reflect": "reflect"}[mode])


def multiply_matrices(
    a: Tensor, b: Tensor, c: Tensor | None = None, transA: int = 0, transB: int = 0
) -> Tensor:
    return F.linear(a.T if transA else a, b if transB else b.T, c)


def depth_to_space(x: Tensor, blocksize: int, mode: bytes = b"DCR") -> Tensor:
    if mode == b"DCR":
        x = torch.unflatten(x, 1, (blocksize**2, -1)).transpose(1, 2).flatten(1, 2)
    return F.pixel_shuffle(x, blocksize)


def hard_sigmoid(x: Tensor, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return (x * alpha + beta if beta else x * alpha).clamp_(0, 1)


def create_reduction(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axes: Tensor | None = None, keepdims: int = 1) -> Tensor:
        return method(x, None if axes is None else axes.tolist(), bool(keepdims))

    return reduce


def reshape(x: Tensor, shape: Tensor, allowzero: int) -> Tensor:
    sizes = shape.tolist()
    return x.reshape([size if size or allowzero else x.shape[i] for i, size in enumerate(sizes)])


OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "And": torch.logical_and,
    "AveragePool": lambda x, kernel_shape, count_include_pad, strides=1, pads=(0, 0): F.avg_pool2d(
        x, kernel_shape, strides, pads[:2], count_include_pad=bool(count_include_pad)
    ),
    "BatchNormalization": lambda x, scale, shift, mean, variance, epsilon=1e-5: F.batch_norm(
        x, mean, variance, scale, shift, eps=epsilon
    ),
    "Cast": lambda x, to: x.to(get_torch_dtype(to)),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": convolve,
    "ConvTranspose": partial(convolve, output_padding=(0, 0)),
    "DepthToSpace": depth_to_space,
    "Div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Equal": torch.eq,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Gather": gather,
    "Gemm": multiply_matrices,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "HardSigmoid": hard_sigmoid,
    "HardSwish": F.hardswish,
    "Identity": lambda x: x,
    "LayerNormalization": lambda x, scale, shift=None, epsilon=1e-5: F.layer_norm(
        x, scale.shape, scale, shift, epsilon
    ),
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "MatMul": torch.matmul,
    "Max": torch.maximum,
    "MaxPool": lambda x, kernel_shape, strides=1, pads=(0, 0): F.max_pool2d(
        x, kernel_shape, strides, pads[:2]
    ),
    "Mul": torch.mul,
    "Neg": torch.neg,
    "Pad": pad,
    "Pow": torch.pow,
    "Reciprocal": torch.reciprocal,
    "ReduceMean": create_reduction(torch.mean),
    "ReduceSum": create_reduction(torch.sum),
    "Relu": torch.relu,
    "Reshape": reshape,
    "Resize": resize,
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end], device="cpu"),
    "Sigmoid": torch.sigmoid,
    "Slice": slice_tensor,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Split": lambda x, sizes=None, axis=0, num_outputs=1: (
        x.chunk(num_outputs, axis) if sizes is None else x.split(sizes.tolist(), axis)
    ),
    "Sqrt": torch.sqrt,
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes.tolist()),
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": unsqueeze,
    "Where": torch.where,
}
