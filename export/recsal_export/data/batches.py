"""Augmented training batches."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from recsal.image.geometry import Shape
from recsal_export.data.augmentation import (
    IDENTITY_TRANSFORM,
    crop_sample,
    jitter_colors,
    sample_crop_transform,
)
from recsal_export.data.samples import TrainingSample, to_network_input

FLIP_PROBABILITY = 0.5


class Batch(NamedTuple):
    inputs: list[Tensor]  # the images, or a frozen encoder's five feature maps
    targets: Tensor
    teacher_features: Tensor | None


class BatchSource(Dataset[Batch]):
    """Maps a step index to its batch."""

    sample_count: int  # of one epoch
    teacher_channel_count: int  # 0 if no batch has teacher features


class CachedBatches(BatchSource):
    """Batches of cached samples, which are augmented on the CPU.

    A batch depends only on the seed and the step, so a resumed run gets the same batches. Its
    samples share an input shape, and either all or none of them have teacher features.
    """

    def __init__(
        self, samples: list[TrainingSample], batch_size: int, seed: int, augment: bool
    ) -> None:
        buckets: dict[tuple[Shape, bool], list[TrainingSample]] = defaultdict(list)
        for sample in samples:
            buckets[sample.input_shape, sample.teacher_features is None].append(sample)
        self.sample_count = len(samples)
        self.teacher_channel_count = max(
            (len(item.teacher_features) for item in samples if item.teacher_features is not None),
            default=0,
        )
        self._buckets = list(buckets.values())
        self._probabilities = [len(bucket) / len(samples) for bucket in self._buckets]
        self._batch_size, self._seed, self._augment = batch_size, seed, augment

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        bucket = self._buckets[rng.choice(len(self._buckets), p=self._probabilities)]
        indices = rng.choice(len(bucket), self._batch_size, replace=len(bucket) < self._batch_size)
        inputs, targets, teacher_features = zip(
            *(self._augment_sample(bucket[index], rng) for index in indices), strict=True
        )
        stacked_inputs: list[Tensor] = default_collate(list(inputs))
        return Batch(
            [to_network_input(stacked_inputs[0])]
            if bucket[0].encoder_features is None
            else [features.permute(0, 3, 1, 2) for features in stacked_inputs],
            torch.stack(targets),
            None if teacher_features[0] is None else torch.stack(teacher_features),
        )

    def _augment_sample(self, sample: TrainingSample, rng: np.random.Generator) -> Batch:
        """Return the fields of a batch for one sample, without the batch axis."""
        flip = self._augment and rng.random() < FLIP_PROBABILITY
        if sample.encoder_features is not None:
            if not flip:
                return Batch(sample.encoder_features, sample.targets, None)
            flipped = [features.flip(1) for features in sample.encoder_features]
            return Batch(flipped, sample.targets.flip(2), None)
        transform = sample_crop_transform(rng, flip) if self._augment else IDENTITY_TRANSFORM
        cropped = crop_sample(sample, transform)
        image = cropped.image
        if self._augment:
            image = torch.from_numpy(jitter_colors(image.numpy(), rng))
        return Batch([image], cropped.targets, cropped.teacher_features)
