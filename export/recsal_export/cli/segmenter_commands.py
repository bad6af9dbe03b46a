"""The segmenter's side of `recsal-export`: `label`, and `train` and `onnx` for its weights."""

import math
import time
from argparse import Namespace
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from recsal.errors import RecsalError
from recsal.image.geometry import Shape
from recsal_export.cli.parser import SAM2_REPOSITORY
from recsal_export.segmentation import labeling, teachers
from recsal_export.segmentation.datasets import (
    index_by_stem,
    list_scene_photos,
    list_subject_photos,
)
from recsal_export.segmentation.directory import write_segmenter
from recsal_export.segmentation.network import SIZE_MULTIPLE
from recsal_export.segmentation.run import DEFAULT_HYPERPARAMETERS, SegmenterConfig

SALIENCY_TRAINING_OPTION_NAMES = (
    *("cache", "encoder", "head", "supervision", "width", "density_loss_weight"),
    *("teacher", "teacher_size", "views", "crop_scale", "skip_dataset_labels"),
)


def label_photos(options: Namespace, device: torch.device) -> None:
    for directory in (*options.photos, *options.subjects):
        if options.output.resolve().is_relative_to(directory.resolve()):
            raise RecsalError(
                f"the output {options.output} is inside the input {directory}, where a label map "
                "would be read as a photo or a mask: choose another"
            )
    scene_lists = [list_scene_photos(path) for path in options.photos]
    subject_lists = [list_subject_photos(path) for path in options.subjects]
    # Training looks up a label map for every photo, including those beyond --count.
    index_by_stem([*chain(*scene_lists), *(item.photo for item in chain(*subject_lists))])
    scenes = [photo for photos in scene_lists for photo in photos[: options.count]]
    subjects = [
        item
        for items in subject_lists
        for item in items[:: math.ceil(len(items) / (options.count or len(items)))]
    ]
    if not scenes and not subjects:
        raise RecsalError("nothing to label: pass directories of photos, or --subjects")
    detector = teachers.Detector(teachers.DETECTOR_CHECKPOINT, device)
    deadline = time.monotonic() + (options.max_seconds or math.inf)
    run = labeling.LabelingRun(options.output, device, deadline)
    labeling.label_subjects(subjects, detector, run)
    if scenes:
        teacher = teachers.Sam2Teacher(SAM2_REPOSITORY, options.side, device)
        labeling.label_scenes(scenes, detector, teacher, run)
    print(f"{options.output} has {len(list(options.output.glob('*.png')))} label maps.")


def create_segmenter_config(
    options: Namespace, initial_directory: Path | None, overrides: dict[str, Any]
) -> SegmenterConfig:
    """`overrides` are the hyperparameters that the command line sets."""
    _reject_options(options, SALIENCY_TRAINING_OPTION_NAMES)
    if options.labels and not options.labels.is_dir():
        raise RecsalError(f"--labels must be a directory, got {options.labels}")
    return SegmenterConfig(
        subject_directories=tuple(options.data),
        scene_directories=tuple(options.photos),
        label_directory=options.labels,
        initial_directory=initial_directory,
        size=_get_side(options.size),
        hyperparameters=replace(
            DEFAULT_HYPERPARAMETERS, freeze_stem_and_depthwise=not options.online, **overrides
        ),
        seed=options.seed % 2**32,
    )


def export_segmenter(options: Namespace, source_directory: Path) -> None:
    _reject_options(options, ("int8", "data"))
    directory = options.output or source_directory
    write_segmenter(source_directory, directory, options.overwrite, _get_side(options.size))
    print(f"Wrote {directory}; its graph agrees with PyTorch.")


def _reject_options(options: Namespace, names: tuple[str, ...]) -> None:
    for name in names:
        if getattr(options, name):
            raise RecsalError(f"--{name.replace('_', '-')} does not apply to a segmenter")


def _get_side(size: Shape | None) -> int | None:
    if size and (size[0] != size[1] or size[0] % SIZE_MULTIPLE):
        raise RecsalError(
            f"a segmenter's --size must be a square whose side is a multiple of {SIZE_MULTIPLE}, "
            f"got {size[1]}x{size[0]}"
        )
    return size[0] if size else None
