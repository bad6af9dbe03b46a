"""Torch function modes that rewrite operations, during tracing, into faster ONNX equivalents."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class FoldBatchNorm(TorchFunctionMode):
    """Folds each batch norm into the preceding convolution, in both passes."""

    last_convolution: tuple[Tensor, Sequence[Any]] | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.batch_norm and self.last_convolution and args[0] is self.last_convolution[0]:
            x, kernel, bias, *options = self.last_convolution[1]
            scale = kwargs["weight"] * torch.rsqrt(args[2] + kwargs["eps"])
            shift = kwargs["bias"] + scale * (-args[1] if bias is None else bias - args[1])
            return F.conv2d(x, kernel * scale.view(-1, 1, 1, 1), shift, *options)
        result = func(*args, **kwargs)
        if func is F.conv2d:
            self.last_convolution = result, args
        return result


def create_interpolation_matrix(side: int, positions: Tensor) -> Tensor:
    return (1 - (positions[:, None].float() - torch.arange(side)).abs()).relu()


def resample_square(x: Tensor, positions: Tensor) -> Tensor:
    """Interpolate square maps linearly at `positions` along both axes, by two matrix products."""
    matrix = create_interpolation_matrix(x.shape[2], positions)
    return matrix @ (x @ matrix.T)


def compute_max_pool(x: Tensor, size: int, stride: int, padding: int) -> Tensor:
    """Max-pool square maps. They must be non-negative, since the padding is 0."""
    starts = torch.arange(0, x.shape[2] + 2 * padding - size + 1, stride) - padding
    taps = [create_interpolation_matrix(x.shape[2], starts + offset).T for offset in range(size)]
    for _ in range(2):
        x = reduce(lambda a, b: a + (b - a).relu(), [x @ tap for tap in taps]).mT
    return x


class ResampleByMatmul(TorchFunctionMode):
    """Replaces bilinear resizes and max pools, whose gradients trace to slow scatters."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.max_pool2d:
            return compute_max_pool(args[0], args[1], kwargs["stride"], kwargs["padding"])
        if func is not F.interpolate or kwargs["mode"] != "bilinear":
            return func(*args, **kwargs)
        side = args[0].shape[2]
        output_side = kwargs["size"][0] if kwargs["size"] else int(side * kwargs["scale_factor"])
        return resample_square(
            args[0],
            ((torch.arange(output_side) + 0.5) * (side / output_side) - 0.5).clamp(0, side - 1),
        )
