"""Mixed precision for training and for labeling."""

from functools import partial

import torch
from torch import Tensor, nn


def has_native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def create_autocast(device: torch.device) -> torch.autocast:
    """Use bfloat16 if `device` supports it natively. Emulation is far slower than float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_native_bfloat16(device))


def keep_strided_depthwise_in_float32(network: nn.Module) -> None:
    """Exempt these layers from CPU autocast: their bfloat16 backward takes half of a step."""

    def forward(layer: nn.Conv2d, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return nn.Conv2d.forward(layer, x.float()).to(x.dtype)

    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride[0] > 1:
            layer.forward = partial(forward, layer)  # type: ignore[method-assign]
