"""The record that every dataset reader returns."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recsal.array_types import DoubleArray
from recsal.evaluation.gaze_csv import GazeError
from recsal.evaluation.gaze_trial import is_inside_image
from recsal.image.geometry import Shape

type Points = DoubleArray
"""(n, 2): x and y in upright pixels, with 0 at the first pixel's center."""


@dataclass(frozen=True)
class Recording:
    """One photo and its observers' fixations."""

    photo: Path
    scanpaths: list[Points]  # one per observer
    sigma_fraction: float = 0.03  # the density's Gaussian, relative to the photo's longer side
    starts_on_cross: bool = False  # the first fixation is on the fixation cross, and is skipped
    is_ordered: bool = True  # each scanpath is in order of time

    @property
    def free_viewing_scanpaths(self) -> list[Points]:
        return [path[int(self.starts_on_cross) :] for path in self.scanpaths]

    def compute_checksum(self) -> int:
        """Return the CRC-32 of the scanpaths. It is stored in run.json."""
        return zlib.crc32(b"|".join(path.tobytes() for path in self.scanpaths))

    def get_fixations(self, photo_shape: Shape) -> Points:
        """Return the free-viewing fixations that lie on the photo.

        Raises:
            GazeError: There are none.
        """
        points = np.concatenate(self.free_viewing_scanpaths)
        points = points[is_inside_image(points, photo_shape)]
        if not len(points):
            height, width = photo_shape
            raise GazeError(f"no fixation lies on {self.photo}, which is {width}x{height}")
        return points
