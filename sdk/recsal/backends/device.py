"""Where an edit's arrays are stored: NumPy on the host, or CuPy on the model's GPU."""

from contextlib import AbstractContextManager, ExitStack, nullcontext
from importlib.util import find_spec
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from recsal import _kernels
from recsal.array_types import DeviceArray
from recsal.backends.config import BackendConfig


@runtime_checkable
class DeviceTransferable(Protocol):
    """An object that is built on the host and holds arrays that the optimizer's loop reads."""

    def to_device(self, device: "CudaDevice") -> Self:
        """Return a copy whose arrays are on `device`. The original is unchanged."""


class CpuDevice:
    """Host memory. Transfers are no-ops."""

    tile_size_px = 384  # of rendering: the float intermediates stay in the cache

    def make_current(self) -> AbstractContextManager[object]:
        """Return a context manager within which array operations run on this device."""
        return nullcontext()

    def copy_to_device[T](self, value: T) -> T:
        """Transfer an array, a `DeviceTransferable`, or a dict, list or tuple of them.

        Numbers and None are returned unchanged.
        """
        return value

    def copy_to_host(self, array: DeviceArray) -> NDArray[Any]:
        return np.asarray(array)


HOST = CpuDevice()


class CudaDevice(CpuDevice):
    """The memory of the GPU that `config` selects."""

    tile_size_px = 1536

    def __init__(self, config: BackendConfig) -> None:
        import cupy

        self.config, self._cupy = config, cupy

    def __reduce__(self) -> tuple[type[CpuDevice], tuple[()]]:
        """Pickle as the host, since the receiving process may have no GPU."""
        return CpuDevice, ()

    def make_current(self) -> AbstractContextManager[object]:
        # The backends require CuPy's work to be on the default stream.
        stack = ExitStack()
        stack.enter_context(self._cupy.cuda.Device(self.config.device))
        stack.enter_context(self._cupy.cuda.Stream.null)
        return stack

    def copy_to_device(self, value: Any) -> Any:
        match value:
            case np.ndarray():
                return self._cupy.asarray(value, order="C")
            case DeviceTransferable():
                return value.to_device(self)
            case dict():
                return {key: self.copy_to_device(item) for key, item in value.items()}
            case list():
                return [self.copy_to_device(item) for item in value]
            case tuple():
                return tuple(self.copy_to_device(item) for item in value)
            case None | int() | float() | np.number():
                return value
        raise TypeError(f"value must be an array or define to_device, got {type(value).__name__}")

    def copy_to_host(self, array: DeviceArray) -> NDArray[Any]:
        return np.asarray(self._cupy.asnumpy(array))


def get_gpu_unavailable_reason() -> str | None:
    """Return why the optimizer cannot run on a GPU, or None if it can."""
    if not _kernels.has_cuda:
        return "recsal was built without nvcc"
    return None if find_spec("cupy") else "CuPy is missing"


def select_device(config: BackendConfig) -> CpuDevice:
    """Return the GPU if the backend runs on one and the CUDA kernels are usable, else the host."""
    if config.on_gpu and not get_gpu_unavailable_reason():
        return CudaDevice(config)
    return HOST
