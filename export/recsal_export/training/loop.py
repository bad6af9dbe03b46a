"""The training loop. A run that resumes from a checkpoint reaches the same weights."""

import math
import time
from collections import deque
from pathlib import Path
from statistics import fmean

import torch
from torch import nn
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from recsal_export.data.batches import BatchSource
from recsal_export.data.cache import PROGRESS_INTERVAL_SECONDS
from recsal_export.modeling.network import RecSal
from recsal_export.modeling.precision import keep_strided_depthwise_in_float32
from recsal_export.training.checkpoint import (
    CHECKPOINT_INTERVAL_SECONDS,
    TrainingProgress,
    load_checkpoint,
    save_checkpoint,
)
from recsal_export.training.config import Hyperparameters
from recsal_export.training.objective import Objective
from recsal_export.training.optimization import check_weights, create_optimizer
from recsal_export.training.schedule import Schedule

MAX_GRADIENT_NORM = 10
STEM_STRIDE = 4  # encoder layers up to this cumulative stride form the stem
LOSS_SMOOTHING_STEP_COUNT = 200


def fit_network(
    network: RecSal,
    batches: BatchSource,
    hyperparameters: Hyperparameters,
    checkpoint_path: Path,
    seed: int,
    device: torch.device,
) -> int:
    """Train `network` in place, resuming from `checkpoint_path` if it exists.

    Returns:
        The number of completed steps.

    Raises:
        RecsalError: Training diverged.
    """
    torch.manual_seed(seed)
    objective = Objective(network, hyperparameters, batches.teacher_channel_count).train()
    objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    _freeze_layers(network, hyperparameters)
    if device.type == "cpu":
        keep_strided_depthwise_in_float32(network)
    optimizer = create_optimizer(objective, hyperparameters, ("network.encoder.",))
    step, elapsed_seconds = TrainingProgress()
    if checkpoint_path.exists():
        step, elapsed_seconds = load_checkpoint(checkpoint_path, objective, optimizer)
    step_count = math.ceil(
        hyperparameters.epochs * batches.sample_count / hyperparameters.batch_size
    )
    schedule = Schedule(step_count, hyperparameters.max_seconds, elapsed_seconds)
    scheduler = LambdaLR(optimizer, schedule.compute_learning_rate_scale, last_epoch=step - 1)
    is_finished = step > 0 and schedule.is_finished(step)
    checkpoint_time, losses = time.monotonic(), deque[float](maxlen=LOSS_SMOOTHING_STEP_COUNT)
    with tqdm(
        desc="training",
        total=step_count,
        initial=step,
        mininterval=PROGRESS_INTERVAL_SECONDS,
        smoothing=0.1,
    ) as bar:
        while not is_finished:
            batch = batches[step]
            torch.manual_seed(seed * step_count + step)  # a resumed run gets the same dropout masks
            loss = objective(batch, device)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(objective.parameters(), MAX_GRADIENT_NORM)
            optimizer.step()
            scheduler.step()
            step += 1
            losses.append(loss.item())
            bar.set_postfix(loss=f"{fmean(losses):.3f}", refresh=False)
            bar.update()
            is_finished = schedule.is_finished(step)
            if is_finished or time.monotonic() - checkpoint_time > CHECKPOINT_INTERVAL_SECONDS:
                check_weights(objective, hyperparameters, step)
                elapsed_seconds = schedule.elapsed_seconds if hyperparameters.max_seconds else 0.0
                save_checkpoint(
                    checkpoint_path, objective, optimizer, TrainingProgress(step, elapsed_seconds)
                )
                checkpoint_time = time.monotonic()
    network.eval()
    return step


def _freeze_layers(network: RecSal, hyperparameters: Hyperparameters) -> None:
    if network.architecture.frozen_encoder:
        network.encoder.requires_grad_(False)
    elif hyperparameters.freeze_stem_and_depthwise:
        # These gradients take over half of a CPU step, for under 3% of the weights.
        stride = 1
        for layer in network.encoder.modules():
            if isinstance(layer, nn.Conv2d):
                stride *= layer.stride[0]
                layer.requires_grad_(stride > STEM_STRIDE and layer.groups == 1)
            elif isinstance(layer, nn.BatchNorm2d) and stride <= STEM_STRIDE:
                layer.requires_grad_(False).eval()
