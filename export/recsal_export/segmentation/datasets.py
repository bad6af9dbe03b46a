"""Directories of photos for the segmenter, with or without subject masks."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask
from recsal.errors import RecsalError
from recsal_export.datasets import list_training_photos
from recsal_export.segmentation.label_format import read_label_map

MIN_COMPONENT_FRACTION = 0.02  # of the subject's area; smaller components belong to a neighbor
MASK_THRESHOLD = 127


class SubjectPhoto(NamedTuple):
    photo: Path
    mask: Path


def list_subject_photos(directory: Path) -> list[SubjectPhoto]:
    """Pair each photo with the PNG mask of the same stem, anywhere under `directory`.

    DUTS and MSRA10K are published in such layouts. The result is sorted by stem.

    Raises:
        RecsalError: There is no such pair, or two photos or two masks share a stem.
    """
    paths = list(directory.rglob("[!.]*"))
    masks, photos = (
        index_by_stem(path for path in paths if path.suffix.lower() in suffixes)
        for suffixes in ({".png"}, {".jpg", ".jpeg", ".webp"})
    )
    if not (stems := sorted(photos.keys() & masks.keys())):
        raise RecsalError(
            f"{directory} has no subject masks: expected NAME.png for each NAME.jpg or NAME.webp"
        )
    return [SubjectPhoto(photos[stem], masks[stem]) for stem in stems]


def list_scene_photos(directory: Path) -> list[Path]:
    """List a directory's photos for labeling, without those of a gaze dataset's val split."""
    return sorted(list_training_photos(directory))


def read_subject_objects(mask_path: Path) -> list[BoolMask]:
    """Split a subject mask into objects: large connected components, with the nearest fragments."""
    subject = read_label_map(mask_path) > MASK_THRESHOLD
    _, components, statistics, _ = cv2.connectedComponentsWithStats(subject.view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    masks = [
        components == index + 1
        for index in np.flatnonzero(areas >= MIN_COMPONENT_FRACTION * areas.sum())
    ]
    if len(masks) <= 1:
        return [subject] if subject.any() else []
    distances = [cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L1, 3) for mask in masks]
    nearest = np.argmin(distances, 0)
    return [subject & (nearest == index) for index in range(len(masks))]


def index_by_stem(paths: Iterable[Path]) -> dict[str, Path]:
    """Raise `RecsalError` if two paths share a stem, which pairs a photo with its labels."""
    by_stem: dict[str, Path] = {}
    for path in paths:
        if (first := by_stem.setdefault(path.stem, path)) != path and not first.samefile(path):
            raise RecsalError(f"{first} and {path} share a stem: rename one")
    return by_stem
