"""The gaze data of one participant on one photo."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from recsal.array_types import BoolMask, DoubleArray
from recsal.image.geometry import Shape


class Trial(NamedTuple):
    """The fixations or samples of one participant on one photo, in chronological order."""

    observer: str | None  # None if the file has no participant column
    points: DoubleArray  # (N, 2) as x, y in pixels; NaN during a blink
    times_ms: DoubleArray | None  # (N,)
    durations_ms: DoubleArray | None  # (N,)


type TrialsByPhoto = dict[Path, list[Trial]]


def is_inside_image(points: DoubleArray, shape: Shape) -> BoolMask:
    """Return whether each (x, y) row of `points` rounds to a pixel of an image of `shape`."""
    pixels = np.rint(points)
    return np.asarray(((pixels >= 0) & (pixels < shape[::-1])).all(axis=1))
