"""The segmenter's training loop. A run that resumes from a checkpoint reaches the same weights."""

import math
import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from recsal_export.data.cache import PROGRESS_INTERVAL_SECONDS
from recsal_export.modeling.precision import create_autocast, keep_strided_depthwise_in_float32
from recsal_export.segmentation.batches import Batch, concatenate_batches, correct_worst_samples
from recsal_export.segmentation.losses import compute_loss
from recsal_export.segmentation.network import Segmenter
from recsal_export.segmentation.sampler import BatchSampler
from recsal_export.training.checkpoint import (
    CHECKPOINT_INTERVAL_SECONDS,
    TrainingProgress,
    load_checkpoint,
    save_checkpoint,
)
from recsal_export.training.config import Hyperparameters
from recsal_export.training.optimization import check_weights, create_optimizer
from recsal_export.training.schedule import Schedule

MAX_GRADIENT_NORM = 2
CORRECTED_FRACTION = 0.2  # of every second batch: the previous batch's errors, with one more click
LOSS_SMOOTHING = 0.01


def fit_segmenter(
    network: Segmenter,
    sampler: BatchSampler,
    sample_count: int,
    hyperparameters: Hyperparameters,
    checkpoint_path: Path,
    seed: int,
) -> int:
    """Train `network` in place on its device, resuming from `checkpoint_path` if it exists.

    Returns:
        The number of completed steps. `sample_count` samples are one epoch.

    Raises:
        RecsalError: Training diverged.
    """
    device, batch_size = network.mean.device, hyperparameters.batch_size
    _prepare_layers(network, hyperparameters)
    optimizer = create_optimizer(network, hyperparameters, ("stem.", "encoder."))
    step, elapsed_seconds = TrainingProgress()
    if checkpoint_path.exists():
        step, elapsed_seconds = load_checkpoint(checkpoint_path, network, optimizer)
    step_count = 2 * math.ceil(hyperparameters.epochs * sample_count / batch_size / 2)
    schedule = Schedule(step_count, hyperparameters.max_seconds, elapsed_seconds)
    scheduler = LambdaLR(optimizer, schedule.compute_learning_rate_scale, last_epoch=step - 1)

    def run_step(batch: Batch) -> tuple[Tensor, Tensor]:
        images = batch.images.contiguous(memory_format=torch.channels_last)
        with create_autocast(device):
            output = network(images, batch.points, batch.boxes)
        loss = compute_loss(output, batch)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        optimizer.step()
        scheduler.step()
        return output.logits.detach(), loss.detach()

    corrected_count = int(batch_size * CORRECTED_FRACTION)
    checkpoint_time, mean_loss = time.monotonic(), 0.0
    is_finished = step > 0 and schedule.is_finished(step)
    with tqdm(
        None, "training", step_count, initial=step, mininterval=PROGRESS_INTERVAL_SECONDS
    ) as bar:
        while not is_finished:
            torch.manual_seed(seed * step_count + step)
            batch = sampler.sample_batch(2 * batch_size - corrected_count)
            order = torch.randperm(len(batch.images), device=device)
            first, second = (
                Batch(*(field[indices] for field in batch)) for indices in order.split(batch_size)
            )
            logits, loss = run_step(first)
            if corrected_count:
                corrected = correct_worst_samples(first, logits, corrected_count)
                second = concatenate_batches([second, corrected])
            run_step(second)
            step += 2
            mean_loss += (loss.item() - mean_loss) * (LOSS_SMOOTHING if mean_loss else 1)
            bar.set_postfix(loss=f"{mean_loss:.3f}", refresh=False)
            bar.update(2)
            is_finished = schedule.is_finished(step)
            if is_finished or time.monotonic() - checkpoint_time > CHECKPOINT_INTERVAL_SECONDS:
                check_weights(network, hyperparameters, step)
                elapsed_seconds = schedule.elapsed_seconds if hyperparameters.max_seconds else 0.0
                progress = TrainingProgress(step, elapsed_seconds)
                save_checkpoint(checkpoint_path, network, optimizer, progress)
                checkpoint_time = time.monotonic()
    network.eval()
    return step


def _prepare_layers(network: Segmenter, hyperparameters: Hyperparameters) -> None:
    network.train().to(memory_format=torch.channels_last)
    if hyperparameters.freeze_stem_and_depthwise:
        network.stem.requires_grad_(False).eval()
        for layer in network.encoder.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.requires_grad_(False)
    if network.mean.device.type == "cpu":
        keep_strided_depthwise_in_float32(network.encoder)
