"""Backend options, and the checks that this installation supports them."""

import ctypes
import os
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path

import cv2

from recsal.errors import BackendError

PRECISION_NAMES = ("fp32", "fp16", "int8")
PRECISIONS = {  # by backend; on a GPU, "auto" selects the first
    "cpu": ("fp32", "int8"),
    "tensorrt": ("fp16", "fp32", "int8"),
    "torch": ("fp16", "fp32"),
    "cuda": ("fp16", "fp32"),
}
REQUIRED_MODULES = {
    "tensorrt": ("pycuda", "cuda", "onnx"),
    "torch": ("torch", "onnx"),
    "cuda": ("onnx",),
}
MAX_DEFAULT_THREAD_COUNT = 8  # the graphs are too small to gain from more
ORT_GPU_INSTALL_COMMAND = (
    "pip uninstall -y onnxruntime onnxruntime-gpu && pip install 'onnxruntime-gpu[cuda,cudnn]'"
)


def get_usable_thread_count() -> int:
    """Return the default thread count, within the CPU affinity and the container's quota."""
    return min(cv2.getNumberOfCPUs(), MAX_DEFAULT_THREAD_COUNT)


def get_cache_directory(cache_dir: str | os.PathLike[str] | None = None) -> Path:
    """Return the directory for models and engines that are built on the user's machine."""
    if cache_dir is not None:
        return Path(cache_dir)
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "recsal"


@dataclass(frozen=True)
class BackendConfig:
    """The options of `load_model`. Without `builds_engines`, TensorRT only loads stored engines."""

    backend: str = "cpu"
    device: int | str = 0
    precision: str = "auto"
    threads: int | None = None
    cache_dir: str | os.PathLike[str] | None = None
    builds_engines: bool = True

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("backend", self.backend, ["auto", *PRECISIONS]),
            ("precision", self.precision, ["auto", *PRECISION_NAMES]),
        ):
            if not isinstance(value, str) or value not in choices:
                raise BackendError(f"{name} must be one of {choices}, got {value!r}")
        is_cpu = isinstance(self.device, str) and self.device == "cpu"
        if not is_cpu and not _is_integer_at_least(self.device, 0):
            raise BackendError(f"device must be a GPU index or 'cpu', got {self.device!r}")
        if self.threads is not None and not _is_integer_at_least(self.threads, 1):
            raise ValueError(f"threads must be a positive integer or None, got {self.threads!r}")
        if not isinstance(self.cache_dir, str | os.PathLike | None):
            raise TypeError(f"cache_dir must be a path or None, got {self.cache_dir!r}")

    @property
    def on_gpu(self) -> bool:
        return self.backend != "cpu" and self.device != "cpu"

    @property
    def resolved_precision(self) -> str:
        if self.precision != "auto":
            return self.precision
        return PRECISIONS[self.backend][0] if self.on_gpu else "fp32"

    def check_availability(self) -> None:
        """Raise unless `backend` can run. CUDA is not initialized, so the process may fork."""
        if reason := self._get_unavailable_reason():
            raise BackendError(f"the {self.backend!r} backend cannot run: {reason}")

    def _get_unavailable_reason(self) -> str | None:
        backend = self.backend
        if self.resolved_precision not in (supported := PRECISIONS[backend]):
            return f"precision must be one of {list(supported)}, got {self.precision!r}"
        if backend == "cpu":
            is_valid = self.device in (0, "cpu")
            return None if is_valid else f"device must be 0 or 'cpu', got {self.device}"
        if self.device == "cpu" and backend != "torch":
            return "device must be a GPU index, got 'cpu'"
        if backend == "cuda" and not is_distribution_installed("onnxruntime-gpu"):
            return f"onnxruntime-gpu is missing: {ORT_GPU_INSTALL_COMMAND}"
        if backend == "cuda" and is_distribution_installed("onnxruntime"):
            conflict = "onnxruntime and onnxruntime-gpu overwrite each other's files"
            return f"{conflict}: {ORT_GPU_INSTALL_COMMAND}"
        if backend == "tensorrt" and not find_tensorrt_module():
            return "tensorrt is missing: install recsal[tensorrt]"
        if missing := [name for name in REQUIRED_MODULES[backend] if not find_spec(name)]:
            return f"{missing[0]} is missing: install recsal[{backend}]"
        if self.on_gpu and not has_driver():
            hint = "; device='cpu' runs it without one" if backend == "torch" else ""
            return f"this machine has no NVIDIA driver{hint}"
        return None


def find_tensorrt_module() -> str | None:
    """Return the module name of TensorRT if it is installed, else that of TensorRT for RTX."""
    return next((name for name in ("tensorrt", "tensorrt_rtx") if find_spec(name)), None)


def has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def is_distribution_installed(name: str) -> bool:
    from importlib.metadata import distributions

    return any(distributions(name=name))


def _is_integer_at_least(value: object, minimum: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum
