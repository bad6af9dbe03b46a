"""One training run of the segmenter, from directories of photos and masks to a weights file."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch

from recsal.errors import RecsalError
from recsal_export.data.cache import compute_file_digest
from recsal_export.segmentation.datasets import (
    index_by_stem,
    list_scene_photos,
    list_subject_photos,
)
from recsal_export.segmentation.label_format import get_label_path
from recsal_export.segmentation.loop import fit_segmenter
from recsal_export.segmentation.network import Segmenter
from recsal_export.segmentation.object_store import LabeledPhoto, load_object_store
from recsal_export.segmentation.sampler import BatchSampler
from recsal_export.segmentation.weights import load_segmenter, save_segmenter
from recsal_export.training.checkpoint import CHECKPOINT_FILE_NAME
from recsal_export.training.config import Hyperparameters
from recsal_export.training.run_format import match_run_file, serialize_hyperparameters

DEFAULT_SIZE_PX = 192
DEFAULT_HYPERPARAMETERS = Hyperparameters(
    epochs=10,
    batch_size=16,
    learning_rate=1.5e-3,
    encoder_learning_rate_scale=0.3,
    freeze_stem_and_depthwise=True,
)
MIN_BATCH_SIZE = 2  # for batch norm
VALIDATION_INTERVAL = 40  # every such photo of a subject directory is held out, from the first
MIN_SUBJECT_STORAGE_SIDE_PX, SUBJECT_STORAGE_SCALE = 256, 4 / 3  # relative to the input
SCENE_STORAGE_SHAPE = (384, 512)


@dataclass(frozen=True)
class SegmenterConfig:
    subject_directories: tuple[Path, ...]  # photos with subject masks
    scene_directories: tuple[Path, ...] = ()  # photos whose objects are in `label_directory`
    label_directory: Path | None = None
    initial_directory: Path | None = None  # weights to start from, instead of ImageNet's
    size: int | None = None  # by default that of the initial weights, or DEFAULT_SIZE_PX
    hyperparameters: Hyperparameters = DEFAULT_HYPERPARAMETERS
    seed: int = 0


def train_segmenter(config: SegmenterConfig, directory: Path, device: torch.device) -> None:
    """Train a segmenter into `directory`, resuming from its checkpoint if it has one.

    Raises:
        RecsalError: A directory has no usable photo, two photos share a label map, `directory`
            belongs to another run, a file is unreadable, or training diverged.
    """
    if (batch_size := config.hyperparameters.batch_size) < MIN_BATCH_SIZE:
        raise RecsalError(f"batch_size must be at least {MIN_BATCH_SIZE}, got {batch_size}")
    subjects = {path: _list_subjects(path, config) for path in config.subject_directories}
    scenes = {path: _list_scenes(path, config) for path in config.scene_directories}
    subject_items = [item for items in subjects.values() for item in items]
    scene_items = [item for items in scenes.values() for item in items]
    items = (*subject_items, *scene_items)
    index_by_stem(item.photo for item in items if item.is_label_map)
    torch.manual_seed(config.seed)
    if config.initial_directory:
        network, history = load_segmenter(config.initial_directory)
    else:
        network, history = Segmenter(DEFAULT_SIZE_PX, pretrained=True), []
    network.size = config.size or network.size
    entry = {
        "subject_masks": {path.resolve().name: len(items) for path, items in subjects.items()},
        "model_labelled_subjects": sum(item.is_label_map for item in subject_items),
        "model_labelled_scenes": {
            path.resolve().name: len(items) for path, items in scenes.items()
        },
        "size": network.size,
        "schedule": serialize_hyperparameters(config.hyperparameters),
        "seed": config.seed,
    }
    checksums = {
        "start": config.initial_directory and str(config.initial_directory.resolve()),
        "photo_checksum": _compute_checksum(item.photo for item in items),
        "data_checksum": _compute_checksum(item.annotation for item in items),
    }
    match_run_file(directory, entry | checksums)

    side = max(round(network.size * SUBJECT_STORAGE_SCALE), MIN_SUBJECT_STORAGE_SIDE_PX)
    sampler = BatchSampler(
        load_object_store(subject_items, (side, side), device),
        load_object_store(scene_items, SCENE_STORAGE_SHAPE, device) if scene_items else None,
        network.size,
    )
    step_count = fit_segmenter(
        network.to(device),
        sampler,
        len(items),
        config.hyperparameters,
        directory / CHECKPOINT_FILE_NAME,
        config.seed,
    )
    save_segmenter(network, directory, [*history, entry | {"steps": step_count}])


def _list_subjects(directory: Path, config: SegmenterConfig) -> list[LabeledPhoto]:
    items = [
        _find_labels(photo, config) or LabeledPhoto(photo, mask, is_label_map=False)
        for index, (photo, mask) in enumerate(list_subject_photos(directory))
        if index % VALIDATION_INTERVAL
    ]
    if not items:
        raise RecsalError(f"{directory} has 1 photo with a mask, expected at least 2")
    return items


def _list_scenes(directory: Path, config: SegmenterConfig) -> list[LabeledPhoto]:
    items = [
        item for photo in list_scene_photos(directory) if (item := _find_labels(photo, config))
    ]
    if not items:
        raise RecsalError(
            f"no photo in {directory} has a label map: write them with `recsal-export label`, "
            "and pass its output as --labels"
        )
    return items


def _find_labels(photo: Path, config: SegmenterConfig) -> LabeledPhoto | None:
    path = config.label_directory and get_label_path(config.label_directory, photo)
    return LabeledPhoto(photo, path, is_label_map=True) if path and path.exists() else None


def _compute_checksum(paths: Iterable[Path]) -> int:
    return zlib.crc32("".join(map(compute_file_digest, paths)).encode())
