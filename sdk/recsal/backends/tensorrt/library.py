"""The installed TensorRT library. TensorRT and TensorRT for RTX have the same Python API."""

from collections import deque
from importlib import import_module
from typing import Any

from recsal.backends.config import find_tensorrt_module

MAX_STORED_ERROR_COUNT = 16

trt: Any = import_module(find_tensorrt_module() or "tensorrt")
IS_RTX = trt.__name__ == "tensorrt_rtx"


class ErrorLogger(trt.ILogger):  # type: ignore[misc]
    """Stores error messages, since a failed build only returns None. It prints nothing."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: deque[str] = deque(maxlen=MAX_STORED_ERROR_COUNT)

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self.errors.append(" ".join(message.split()))


LOGGER = ErrorLogger()  # TensorRT keeps the first logger for the lifetime of the process
