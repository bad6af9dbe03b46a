"""PyTorch tensors as photos. PyTorch is used only if the caller has imported it."""

import sys
from typing import Any, NamedTuple

import numpy as np

from recsal.array_types import DeviceArray, Pixels
from recsal.image.geometry import Shape
from recsal.image.resize import iterate_resize_steps

type Tensor = Any

MAX_CHANNEL_COUNT = 4


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


class TensorSpec(NamedTuple):
    """The device, dtype and layout of a caller's tensor, in which results are returned."""

    device: Any
    dtype: Any
    channels_first: bool

    @classmethod
    def from_tensor(cls, tensor: Tensor) -> "TensorSpec":
        channels_first = tensor.ndim == 3 and tensor.shape[0] <= MAX_CHANNEL_COUNT < tensor.shape[2]
        return cls(tensor.device, tensor.dtype, channels_first)

    def to_tensor(self, pixels: Pixels) -> Tensor:
        """Return `pixels` as a tensor with this device, dtype and layout."""
        tensor = self.copy_to_device(pixels).to(self.dtype)
        return tensor.permute(2, 0, 1).contiguous() if self.channels_first else tensor

    def copy_to_device(self, values: DeviceArray) -> Tensor:
        return sys.modules["torch"].as_tensor(values, device=self.device)


def to_channels_last(tensor: Tensor) -> Tensor:
    tensor = tensor.detach()
    return tensor.permute(1, 2, 0) if TensorSpec.from_tensor(tensor).channels_first else tensor


def is_plain_rgb(tensor: Tensor) -> bool:
    """Return whether `tensor` is uint8 or float RGB, which needs no conversion on the host."""
    has_supported_dtype = tensor.is_floating_point() or tensor.dtype == sys.modules["torch"].uint8
    return bool(
        has_supported_dtype and tensor.numel() and to_channels_last(tensor).shape[2:] == (3,)
    )


def stack_images(images: list[DeviceArray]) -> DeviceArray:
    if len(images) == 1:
        return images[0][None]
    return (sys.modules["torch"] if is_tensor(images[0]) else np).stack(images)


def synchronize_tensor(value: object) -> None:
    """Wait for a CUDA tensor's pending work, before a thread on another stream receives it."""
    tensor: Tensor = value
    if is_tensor(tensor) and tensor.is_cuda:
        sys.modules["torch"].cuda.current_stream(tensor.device).synchronize()


def to_numpy(values: DeviceArray) -> Pixels:
    if is_tensor(values):
        is_bfloat16 = values.dtype == sys.modules["torch"].bfloat16  # NumPy lacks it
        values = (values.float() if is_bfloat16 else values).numpy(force=True)
    array: Pixels = values
    return array


def resize_to_uint8(pixels: Tensor, shape: Shape) -> Tensor:
    """Resize (H, W, 3) uint8 or float `pixels` on their device, in the steps of `resize`."""
    torch = sys.modules["torch"]
    if pixels.dtype == torch.uint8 and pixels.shape[:2] == shape:
        return pixels
    batch = pixels.permute(2, 0, 1)[None].float()
    for step_shape in iterate_resize_steps(pixels.shape[:2], shape):
        batch = torch.nn.functional.interpolate(batch, step_shape, mode="bilinear")
    levels = batch[0].permute(1, 2, 0) * (255 if pixels.is_floating_point() else 1)
    return levels.round().clamp(0, 255).byte()
