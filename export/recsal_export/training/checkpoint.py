"""The checkpoint format: the weights, the optimizer's state and the run's progress."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn
from torch.optim import Optimizer

from recsal.utils.atomic_write import atomic_write

CHECKPOINT_FILE_NAME = "checkpoint.pt"
SALICON_CHECKPOINT_FILE_NAME = "salicon.pt"
CHECKPOINT_INTERVAL_SECONDS = 60


class TrainingProgress(NamedTuple):
    step_count: int = 0
    elapsed_seconds: float = 0.0  # measured only in a run with a time limit


def save_checkpoint(
    path: Path, module: nn.Module, optimizer: Optimizer, progress: TrainingProgress
) -> None:
    """Write a checkpoint atomically. `optimizer` must have a learning-rate scheduler."""
    optimizer_state = optimizer.state_dict()
    for group in optimizer_state["param_groups"]:
        group["peak"] = group.pop("initial_lr")
    checkpoint = {
        "weights": module.state_dict(),
        "optimiser": optimizer_state,
        "step": progress.step_count,
    }
    if progress.elapsed_seconds:
        checkpoint["seconds"] = progress.elapsed_seconds
    with atomic_write(path, overwrite=True) as file:
        torch.save(checkpoint, file)


def load_checkpoint(path: Path, module: nn.Module, optimizer: Optimizer) -> TrainingProgress:
    """Restore `module` and `optimizer`, and return the progress of their run."""
    checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    for group in checkpoint["optimiser"]["param_groups"]:
        group["initial_lr"] = group.pop("peak")
    module.load_state_dict(checkpoint["weights"])
    optimizer.load_state_dict(checkpoint["optimiser"])
    return TrainingProgress(checkpoint["step"], checkpoint.get("seconds", 0.0))
