"""Training samples labeled by a teacher network, with its maps and its intermediate features."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from recsal.array_types import FloatImage
from recsal.image.geometry import Shape
from recsal.photo import read_photo
from recsal_export.data.cache import (
    compute_file_digest,
    compute_weights_digest,
    load_cached_samples,
)
from recsal_export.data.labeling import Labeler
from recsal_export.data.samples import (
    TrainingSample,
    compute_storage_shape,
    resize_training_image,
    scale_shape,
    select_input_shape,
    to_network_input,
)
from recsal_export.data.synthetic_views import SyntheticView, render_view
from recsal_export.modeling.network import RecSal

SMALL_INPUT_SCALE = 0.75  # of the input's sides, for small photos and close crops
SMALL_PHOTO_AREA_FRACTION = 0.9  # of the input's area


class _ViewDistribution(NamedTuple):
    source_views: list[SyntheticView]
    tile_count: int
    input_shape: Shape
    probability: float


class Teacher:
    """Labels photos for `student`, and caches the samples."""

    def __init__(
        self, network: RecSal, student: RecSal, cache_directory: Path, device: torch.device
    ) -> None:
        weights_digest = compute_weights_digest(network)
        self._labeler, self._student = Labeler(network, student, device), student
        self._cache_directory, self._device = cache_directory, device
        self._densities: dict[Path, FloatImage] = {}
        self._compute_photo_digest = cache(compute_file_digest)
        self._network_key = (
            weights_digest,
            network.architecture.size,
            student.architecture.size,
            student.architecture.stride,
            student.multiple,
        )

    def create_distillation_samples(
        self, photo_lists: list[list[Path]], synthetic_view_count: int, seed: int
    ) -> list[TrainingSample]:
        """Label every photo uncropped, and `synthetic_view_count` random views of them."""
        uncropped_views, samples = [], []
        for photos in photo_lists:  # separate shards, so that runs with a common dataset share them
            views = [_create_uncropped_view(path, self._student) for path in photos]
            uncropped_views += views
            samples += self._load_samples(views, "labeling photos")
        for view, sample in zip(uncropped_views, samples, strict=True):
            self._densities[view.photos[0]] = sample.targets[0].float().numpy()
        views = _sample_synthetic_views(uncropped_views, synthetic_view_count, self._student, seed)
        return samples + self._load_samples(views, "labeling views")

    def _load_samples(self, views: list[SyntheticView], description: str) -> list[TrainingSample]:
        def get_key(view: SyntheticView) -> object:
            photo_digests = [self._compute_photo_digest(path) for path in view.photos]
            return self._network_key, photo_digests, view.input_shape, view.seed

        return load_cached_samples(
            views, self._label_view, get_key, self._cache_directory, description
        )

    def _label_view(self, view: SyntheticView) -> TrainingSample:
        image = render_view(view, compute_storage_shape(view.input_shape), self._densities)
        teacher_shape = self._labeler.compute_teacher_shape(view.input_shape)
        teacher_image = torch.from_numpy(resize_training_image(image, teacher_shape))
        targets, teacher_features = self._labeler.label_images(
            to_network_input(teacher_image[None].to(self._device)), view.input_shape
        )
        return TrainingSample(
            view.input_shape, torch.from_numpy(image), targets[0].cpu(), teacher_features[0].cpu()
        )


def _create_uncropped_view(path: Path, student: RecSal) -> SyntheticView:
    height, width = read_photo(path).shape
    shape = select_input_shape(student, (height, width))
    if height * width < shape[0] * shape[1] * SMALL_PHOTO_AREA_FRACTION:
        shape = scale_shape(shape, SMALL_INPUT_SCALE, student.multiple)
    return SyntheticView((path,), shape)


def _sample_synthetic_views(
    uncropped_views: list[SyntheticView], view_count: int, student: RecSal, seed: int
) -> list[SyntheticView]:
    """Sample full-size crops of large photos, and close crops and collages of all photos."""
    landscape, square = student.architecture.size, select_input_shape(student, (1, 1))
    portrait = landscape[::-1]
    small_square = scale_shape(square, SMALL_INPUT_SCALE, student.multiple)
    large_views = [
        view for view in uncropped_views if view.input_shape in (landscape, portrait, square)
    ] or uncropped_views
    distributions = [
        _ViewDistribution(large_views, 1, landscape, 0.3),
        _ViewDistribution(large_views, 1, portrait, 0.17),
        _ViewDistribution(large_views, 1, small_square, 0.25),
        _ViewDistribution(uncropped_views, 1, small_square, 0.13),
        _ViewDistribution(uncropped_views, 2, landscape, 0.15),
    ]
    probabilities = [distribution.probability for distribution in distributions]
    rng = np.random.default_rng(seed)
    views = []
    for _ in range(view_count):
        sources, tile_count, shape, _ = distributions[
            rng.choice(len(distributions), p=probabilities)
        ]
        photos = tuple(sources[index].photos[0] for index in rng.choice(len(sources), tile_count))
        views.append(SyntheticView(photos, shape, int(rng.integers(2**32))))
    return views
