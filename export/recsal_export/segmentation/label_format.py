"""The label map: an (H, W) uint8 PNG in which each object has its own value.

A value is `category * CATEGORY_STRIDE + object_index`, with indices from 1. The background is 0.
"""

from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from recsal.array_types import BoolMask
from recsal.errors import MaskError
from recsal.image.geometry import Shape
from recsal.utils.atomic_write import atomic_write

type LabelMap = NDArray[np.uint8]

CATEGORY_STRIDE = 64


class Category(IntEnum):
    UNKNOWN = 0
    OBJECT = 1
    PERSON = 2


MAX_LABEL_VALUE = len(Category) * CATEGORY_STRIDE - 1


def create_label_map(objects: Iterable[tuple[BoolMask, Category]], shape: Shape) -> LabelMap:
    """Draw the largest `CATEGORY_STRIDE - 1` objects. A smaller one is drawn over a larger."""
    label_map = np.zeros(shape, np.uint8)
    by_area = sorted(objects, key=lambda item: -np.count_nonzero(item[0]))
    for object_index, (mask, category) in enumerate(by_area[: CATEGORY_STRIDE - 1], 1):
        label_map[mask] = category * CATEGORY_STRIDE + object_index
    return label_map


def get_label_path(label_directory: Path, photo_path: Path) -> Path:
    return label_directory / f"{photo_path.stem}.png"


def write_label_map(path: Path, label_map: LabelMap) -> None:
    with atomic_write(path, overwrite=True) as file:
        file.write(cv2.imencode(".png", label_map)[1].tobytes())


def read_label_map(path: Path) -> LabelMap:
    """Return the gray values of the PNG in `path`, or raise `MaskError`."""
    encoded = np.fromfile(path, np.uint8)
    label_map = cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE) if encoded.size else None
    if label_map is None:
        raise MaskError(f"{path} is damaged: expected a PNG image")
    return np.asarray(label_map, np.uint8)
