"""Photos, their label maps and a table of their objects, on the training device."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.ndimage import find_objects
from torch import Tensor

from recsal.errors import MaskError
from recsal.image.geometry import Shape
from recsal_export.data.photo_store import PhotoStore, load_photo_store
from recsal_export.segmentation.datasets import read_subject_objects
from recsal_export.segmentation.label_format import (
    CATEGORY_STRIDE,
    MAX_LABEL_VALUE,
    Category,
    create_label_map,
    read_label_map,
)

ALL_OBJECTS = 0  # the value of a row that stands for the union of a photo's objects


class LabeledPhoto(NamedTuple):
    photo: Path
    annotation: Path
    is_label_map: bool  # otherwise `annotation` is a subject mask


class ObjectTable(NamedTuple):
    photo_indices: Tensor  # (M,)
    values: Tensor  # (M,) in the label map, or ALL_OBJECTS
    categories: Tensor  # (M,) Category
    bounds: Tensor  # (M, 4) x0, y0, x1, y1 in [-1, 1]


@dataclass(frozen=True)
class ObjectStore:
    photos: PhotoStore
    label_maps: Tensor  # (N, H, W) uint8
    objects: ObjectTable
    unions: ObjectTable  # one row for each photo that has an object


def load_object_store(
    items: Sequence[LabeledPhoto], shape: Shape, device: torch.device
) -> ObjectStore:
    """Decode `items` and resize them to `shape`.

    Raises:
        MaskError: An annotation is unreadable or out of range, or none has an object.
        PhotoError: A photo is unreadable.
    """
    label_maps = np.empty((len(items), *shape), np.uint8)

    def load_labels(index: int) -> list[tuple[float, ...]]:
        _, path, is_label_map = items[index]
        if is_label_map:
            label_map = read_label_map(path)
            if (max_value := int(label_map.max())) > MAX_LABEL_VALUE:
                raise MaskError(
                    f"{path} is not a label map: expected values up to {MAX_LABEL_VALUE}, "
                    f"got {max_value}"
                )
        else:
            masks = read_subject_objects(path)
            objects = [(mask, Category.UNKNOWN) for mask in masks]
            label_map = create_label_map(objects, masks[0].shape if masks else shape)
        label_maps[index] = cv2.resize(
            label_map, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )
        rows: list[tuple[float, ...]] = [
            (index, value, value // CATEGORY_STRIDE, s[1].start, s[0].start, s[1].stop, s[0].stop)
            for value, s in enumerate(find_objects(label_maps[index]), 1)
            if s is not None
        ]
        if rows:
            _, _, categories, x0, y0, x1, y1 = zip(*rows, strict=True)
            category = categories[0] if len(set(categories)) == 1 else Category.UNKNOWN
            rows.append((index, ALL_OBJECTS, category, min(x0), min(y0), max(x1), max(y1)))
        return rows

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        rows = [row for rows in pool.map(load_labels, range(len(items))) for row in rows]
    if not rows:
        raise MaskError(f"every annotation in {items[0].annotation.parent} is empty")
    table = torch.tensor(rows, device=device)
    bounds_scale = 2 / torch.tensor(shape[::-1] * 2, device=device)

    def create_table(is_selected: Tensor) -> ObjectTable:
        selected = table[is_selected]
        photo_indices, values, categories = selected[:, :3].unbind(1)
        return ObjectTable(photo_indices, values, categories, selected[:, 3:] * bounds_scale - 1)

    return ObjectStore(
        load_photo_store([item.photo for item in items], shape, device),
        torch.from_numpy(label_maps).to(device),
        create_table(table[:, 1] != ALL_OBJECTS),
        create_table(table[:, 1] == ALL_OBJECTS),
    )
