"""Mixes the tasks and the two kinds of annotation in each batch."""

from typing import NamedTuple

import torch
from torch import Tensor

from recsal_export.segmentation.batches import Batch, Task, concatenate_batches, create_batch
from recsal_export.segmentation.label_format import Category
from recsal_export.segmentation.object_store import ObjectStore, ObjectTable

CATEGORY_WEIGHTS = {Category.UNKNOWN: 1.0, Category.OBJECT: 1.2, Category.PERSON: 2.0}


class SampleGroup(NamedTuple):
    store: ObjectStore
    table: ObjectTable
    task: Task
    weight: float  # relative to the other groups


class BatchSampler:
    """Samples batches with PyTorch's default generator.

    Args:
        subjects: Photos with subject masks.
        scenes: Photos with model-labelled objects, if there are any.
        side: The crops' side in pixels.
    """

    def __init__(self, subjects: ObjectStore, scenes: ObjectStore | None, side: int) -> None:
        self._side = side
        self._groups = [
            SampleGroup(subjects, subjects.unions, "subject", 0.12),
            SampleGroup(subjects, subjects.unions, "box", 0.2),
            SampleGroup(subjects, subjects.objects, "click", 0.3),
        ]
        if scenes:
            self._groups += [
                SampleGroup(scenes, scenes.objects, "box", 0.11),
                SampleGroup(scenes, scenes.objects, "click", 0.27),
            ]
        weights = torch.tensor([group.weight for group in self._groups])
        self._boundaries = torch.cat([torch.zeros(1), weights.cumsum(0) / weights.sum()])
        category_weights = torch.tensor([CATEGORY_WEIGHTS[category] for category in Category])
        self._row_weights: list[Tensor] = [
            category_weights.to(table.categories.device)[table.categories]
            for _, table, _, _ in self._groups
        ]

    def sample_batch(self, count: int) -> Batch:
        # A random offset before rounding gives each group its fraction on average.
        counts = (self._boundaries * count + 0.999 * torch.rand(1)).long().diff().tolist()
        batches = []
        for group, weights, group_count in zip(
            self._groups, self._row_weights, counts, strict=True
        ):
            if group_count:
                indices = torch.multinomial(weights, group_count, replacement=True)
                rows = ObjectTable(*(column[indices] for column in group.table))
                batches.append(create_batch(group.store, rows, group.task, self._side))
        return concatenate_batches(batches)
