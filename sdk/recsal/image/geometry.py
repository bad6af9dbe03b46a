"""Shapes, boxes and points.

A shape is (height, width). Coordinates are upright pixels from the top left. Pixel centers align
under resizing, so pixel i of n covers the fractions i / n to (i + 1) / n of its side.
"""

import math
from typing import NamedTuple

import cv2

from recsal.array_types import CoverageMask, Pixels

type Shape = tuple[int, int]

MAX_REFERENCE_ASPECT_RATIO = 2


class Box(NamedTuple):
    """A rectangle in upright pixels, with the origin at the photo's top left corner.

    Attributes:
        x0: The first column.
        y0: The first row.
        x1: One past the last column.
        y1: One past the last row.
    """

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def shape(self) -> Shape:
        """The height and the width, in pixels."""
        return self.y1 - self.y0, self.x1 - self.x0

    @property
    def slices(self) -> tuple[slice, slice]:
        """The row slice and the column slice, which index an image."""
        return slice(self.y0, self.y1), slice(self.x0, self.x1)


class Point(NamedTuple):
    """A position in upright pixels.

    Attributes:
        x: The column, from the left.
        y: The row, from the top.
    """

    x: float
    y: float


def get_image_shape(image: Pixels) -> Shape:
    """Return the height and the width, without any channel axis."""
    return image.shape[0], image.shape[1]


def get_image_box(shape: tuple[int, ...]) -> Box:
    return Box(0, 0, shape[1], shape[0])


def compute_bounding_box(mask: CoverageMask) -> Box:
    """Return the smallest box around the non-zero pixels of a uint8 mask."""
    x, y, width, height = cv2.boundingRect(mask)
    return Box(x, y, x + width, y + height)


def unite_boxes(a: Box, b: Box) -> Box:
    return Box(min(a.x0, b.x0), min(a.y0, b.y0), max(a.x1, b.x1), max(a.y1, b.y1))


def intersect_boxes(a: Box, b: Box) -> Box:
    x0, y0 = max(a.x0, b.x0), max(a.y0, b.y0)
    return Box(x0, y0, max(min(a.x1, b.x1), x0), max(min(a.y1, b.y1), y0))


def expand_box(box: Box, margin_px: int) -> Box:
    return Box(box.x0 - margin_px, box.y0 - margin_px, box.x1 + margin_px, box.y1 + margin_px)


def translate_box(box: Box, x: int, y: int) -> Box:
    return Box(box.x0 + x, box.y0 + y, box.x1 + x, box.y1 + y)


def rescale_box(box: Box, source_shape: Shape, target_shape: Shape) -> Box:
    """Return the smallest box at `target_shape` that covers `box` at `source_shape`."""
    y, x = target_shape[0] / source_shape[0], target_shape[1] / source_shape[1]
    scaled = Box(int(box.x0 * x), int(box.y0 * y), math.ceil(box.x1 * x), math.ceil(box.y1 * y))
    return intersect_boxes(scaled, get_image_box(target_shape))


def has_same_aspect_ratio(a: Shape, b: Shape) -> bool:
    """Return whether one shape is the other resized, with each side rounded up or down."""
    (rows, columns), (height, width) = sorted([a, b])
    return abs(rows * width - columns * height) < width + height


def limit_shape(shape: Shape, max_side: float) -> Shape:
    """Return `shape`, scaled down if a side exceeds `max_side`."""
    scale = min(max_side / max(shape), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def compute_reference_length(shape: Shape) -> float:
    """Return the side of a square with the image's area, or with that of a panorama's 2:1 part."""
    return math.sqrt(min(shape) * min(max(shape), MAX_REFERENCE_ASPECT_RATIO * min(shape)))
