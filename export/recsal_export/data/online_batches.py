"""Batches that are augmented and labeled on the training device, with no cache on disk.

A batch depends only on the seed and the step, so a resumed run gets the same batches.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from joblib import Parallel, delayed, parallel_config
from torch import Tensor

from recsal.image.geometry import Shape
from recsal.photo import read_photo
from recsal_export.data.batched_augmentation import crop_images, jitter_batch_colors
from recsal_export.data.batches import Batch, BatchSource
from recsal_export.data.labeling import Labeler
from recsal_export.data.online_views import apply_random_edits, sample_view_grid
from recsal_export.data.photo_store import load_photo_store
from recsal_export.data.samples import (
    compute_storage_shape,
    compute_target_shape,
    scale_shape,
    select_input_shape,
)
from recsal_export.data.supervision import create_target_maps
from recsal_export.datasets.recording import Recording
from recsal_export.modeling.network import RecSal
from recsal_export.modeling.precision import create_autocast

PHOTO_STORE_SCALE = 4 / 3  # relative to the network's input
RECORDED_CROP_SCALE_RANGE = (0.8, 1.15)  # a closer crop would invalidate the fixations
PHOTO_CROP_SCALE_RANGE, EDITING_CROP_SCALE_RANGE = (0.55, 1.25), (0.35, 0.8)
REDUCED_INPUT_SCALE = 0.89
EDITING_CROP_SIDE_FRACTION = 0.5  # of the input's longer side


class _ViewDistribution(NamedTuple):
    input_shape: Shape
    scale_range: tuple[float, float]
    probability: float


class OnlineDistillationBatches(BatchSource):
    """Random views, each labeled by the teacher. A photo listed twice has twice the weight."""

    def __init__(
        self,
        photos: Sequence[Path],
        labeler: Labeler,
        student: RecSal,
        batch_size: int,
        seed: int,
        device: torch.device,
    ) -> None:
        self.sample_count = len(photos)
        self.teacher_channel_count = labeler.feature_channel_count
        counts, size = Counter(photos), student.architecture.size
        self._store = load_photo_store(
            list(counts), scale_shape(size, PHOTO_STORE_SCALE, 1), device
        )
        self._weights = torch.tensor(list(counts.values()), dtype=torch.float, device=device)
        self._labeler, self._batch_size, self._seed = labeler, batch_size, seed
        reduced = scale_shape(size, REDUCED_INPUT_SCALE, student.multiple)
        square = scale_shape((max(size),) * 2, EDITING_CROP_SIDE_FRACTION, student.multiple)
        self._distributions = [
            _ViewDistribution(size, PHOTO_CROP_SCALE_RANGE, 0.5),
            _ViewDistribution(reduced, PHOTO_CROP_SCALE_RANGE, 0.18),
            _ViewDistribution(size[::-1], PHOTO_CROP_SCALE_RANGE, 0.2),
            _ViewDistribution(square, EDITING_CROP_SCALE_RANGE, 0.12),
        ]

    def __getitem__(self, step: int) -> Batch:
        probabilities = [distribution.probability for distribution in self._distributions]
        index = _seed_step(self._seed, step).choice(len(probabilities), p=probabilities)
        input_shape, scale_range, _ = self._distributions[index]
        indices = torch.multinomial(self._weights, self._batch_size, replacement=True)
        grid = sample_view_grid(
            self._store.aspect_ratios[indices], compute_storage_shape(input_shape), scale_range
        )
        views = crop_images(self._store.get_images(indices), grid)
        views = jitter_batch_colors(apply_random_edits(views))
        teacher_views = _resize_images(views, self._labeler.compute_teacher_shape(input_shape))
        targets, teacher_features = self._labeler.label_images(teacher_views, input_shape)
        return Batch([_resize_images(views, input_shape)], targets, teacher_features.float())


class OnlineRecordedBatches(BatchSource):
    """Random crops of photos with their recorded fixations. It runs a frozen encoder itself."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        network: RecSal,
        batch_size: int,
        seed: int,
        device: torch.device,
    ) -> None:
        self.sample_count, self.teacher_channel_count = len(recordings), 0
        architecture, photos = network.architecture, [item.photo for item in recordings]
        photo_shapes = [read_photo(photo).shape for photo in photos]
        map_shape = compute_target_shape(network, architecture.size)
        with parallel_config("loky", n_jobs=torch.get_num_threads(), inner_max_num_threads=1):
            targets = Parallel()(
                delayed(create_target_maps)(recording, shape, map_shape, architecture)
                for recording, shape in zip(recordings, photo_shapes, strict=True)
            )
        self._targets = torch.from_numpy(np.stack(targets)).to(device)
        self._store = load_photo_store(photos, compute_storage_shape(architecture.size), device)
        self._input_shapes = [select_input_shape(network, shape) for shape in photo_shapes]
        self._indices_by_shape: dict[Shape, list[int]] = defaultdict(list)
        for index, shape in enumerate(self._input_shapes):
            self._indices_by_shape[shape].append(index)
        self._network, self._batch_size, self._seed = network, batch_size, seed

    def __getitem__(self, step: int) -> Batch:
        rng, network, device = _seed_step(self._seed, step), self._network, self._targets.device
        input_shape = self._input_shapes[rng.integers(self.sample_count)]
        indices = torch.from_numpy(
            rng.choice(self._indices_by_shape[input_shape], self._batch_size)
        ).to(device)
        grid = sample_view_grid(
            self._store.aspect_ratios[indices], input_shape, RECORDED_CROP_SCALE_RANGE
        )
        views = jitter_batch_colors(crop_images(self._store.get_images(indices), grid))
        map_grid = _resize_images(
            grid.permute(0, 3, 1, 2), compute_target_shape(network, input_shape)
        )
        targets = crop_images(self._targets[indices], map_grid.permute(0, 2, 3, 1))
        inputs = [views.contiguous(memory_format=torch.channels_last)]
        if network.architecture.frozen_encoder:
            network.encoder.eval()
            with torch.no_grad(), create_autocast(device):
                inputs = network.encode(inputs[0])
        return Batch(inputs, targets, None)


def _seed_step(seed: int, step: int) -> np.random.Generator:
    """Seed PyTorch's default generators for `step`, and return a NumPy generator for it."""
    rng = np.random.default_rng([seed, step])
    torch.manual_seed(int(rng.integers(2**63)))
    return rng


def _resize_images(images: Tensor, shape: Shape) -> Tensor:
    resized: Tensor = F.interpolate(images, shape, mode="bilinear")
    return resized.contiguous(memory_format=torch.channels_last)
