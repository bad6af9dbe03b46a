"""Builds TensorRT engines into a model directory. This module does not import PyTorch."""

from collections.abc import Iterator
from pathlib import Path

import recsal


def write_engines(model_name: str, device: int | str, precision: str) -> Iterator[Path]:
    """Build or load the engine of each graph, and yield its path in the model directory."""
    model = recsal.load_model(model_name, backend="tensorrt", device=device, precision=precision)
    from recsal.backends.tensorrt.executor import TensorRtExecutor

    for name in model.session.specs:
        executor = model.session[name]
        assert isinstance(executor, TensorRtExecutor)
        yield executor.save_to_model_directory()
