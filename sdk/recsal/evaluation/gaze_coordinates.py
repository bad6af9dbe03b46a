"""Detecting gaze coordinates that are not pixels of the photo. Raises `ValueError`."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recsal.array_types import BoolMask, DoubleArray
from recsal.evaluation.gaze_trial import TrialsByPhoto, is_inside_image
from recsal.image.geometry import Shape

MAX_OUT_OF_BOUNDS_FRACTION = 0.25
MIN_EVIDENCE_POINT_COUNT = 5  # fewer points can be anywhere by chance
EXTENT_QUANTILE = 0.95  # ignores tracking outliers
# The largest fraction of the photos' area that [0, 100]^2 may cover to suggest percentages.
MAX_PERCENT_AREA_FRACTION = 1 / 3
MAX_SUBSET_PERCENT_AREA_FRACTION = 0.05  # for the points of one photo or participant
# A photo that was downscaled to fit the screen has all screen coordinates in its top left.
MIN_SCREEN_SIDE_PX = 1280
MAX_DOWNSCALED_EXTENT_FRACTION = 0.55
MIN_DOWNSCALED_POINT_COUNT = 30

EXPECTED_UNIT = "expected pixels of the photo, from its top left"
OVERRIDE_HINT = "if they are, head the columns `photo x` and `photo y`"


class _PointSet(NamedTuple):
    points: DoubleArray  # (N, 2) as x, y
    photo_sizes: DoubleArray  # (N, 2) as width, height
    is_inside: BoolMask  # (N,)


def validate_coordinates(
    trials: TrialsByPhoto, shapes: dict[Path, Shape], declares_photo_pixels: bool
) -> None:
    """Reject fractions, percentages and screen coordinates in the file, a photo or a participant.

    With `declares_photo_pixels`, only points outside their photo are rejected.
    """
    by_photo, by_participant = defaultdict(list), defaultdict(list)
    for photo, photo_trials in trials.items():
        height, width = shapes[photo]
        for trial in photo_trials:
            points = trial.points[np.isfinite(trial.points).all(axis=1)]
            if len(points):
                sizes = np.broadcast_to([float(width), float(height)], points.shape)
                point_set = _PointSet(points, sizes, is_inside_image(points, shapes[photo]))
                by_photo[f"on {photo} ({width}x{height})"].append(point_set)
                by_participant[f"of participant {trial.observer!r}"].append(point_set)
    if not by_photo:
        raise ValueError("there are no fixations")
    subsets = {name: _merge_sets(sets) for name, sets in (by_photo | by_participant).items()}
    all_points = _merge_sets([subsets[name] for name in by_photo])

    if np.median(np.abs(all_points.points)) <= 1:
        raise ValueError(f"x and y look like fractions of the photo: {EXPECTED_UNIT}")
    for name, subset in subsets.items():
        _validate_bounds(name, subset, min(MIN_EVIDENCE_POINT_COUNT, len(subset.points)))
    _validate_bounds("in the file", all_points, 1)
    if not declares_photo_pixels:
        _validate_scale("in the file", all_points, MAX_PERCENT_AREA_FRACTION)
        for name, subset in subsets.items():
            _validate_scale(name, subset, MAX_SUBSET_PERCENT_AREA_FRACTION)
        _validate_extent(all_points)


def _merge_sets(point_sets: list[_PointSet]) -> _PointSet:
    return _PointSet(*map(np.concatenate, zip(*point_sets, strict=True)))


def _validate_bounds(name: str, point_set: _PointSet, min_outside_count: int) -> None:
    outside_count, total_count = np.count_nonzero(~point_set.is_inside), len(point_set.points)
    if outside_count >= max(min_outside_count, MAX_OUT_OF_BOUNDS_FRACTION * total_count):
        raise ValueError(
            f"{outside_count} of {total_count} gaze points {name} are outside the photo, "
            f"as screen coordinates would be: {EXPECTED_UNIT}"
        )


def _validate_scale(name: str, point_set: _PointSet, max_area_fraction: float) -> None:
    extent = np.quantile(point_set.points.max(axis=1), EXTENT_QUANTILE, method="lower")
    median_area = np.median(point_set.photo_sizes.prod(axis=1))
    for unit, limit in (("fractions", 1), ("percentages", 100)):
        if (
            extent <= limit
            and limit**2 <= max_area_fraction * median_area
            and _count_distinct_points(point_set.points) >= MIN_EVIDENCE_POINT_COUNT
        ):
            raise ValueError(f"x and y {name} look like {unit}: {EXPECTED_UNIT}; {OVERRIDE_HINT}")


def _validate_extent(point_set: _PointSet) -> None:
    is_large = point_set.photo_sizes.max(axis=1) > MIN_SCREEN_SIDE_PX
    points = point_set.points[is_large]
    if _count_distinct_points(points) < MIN_DOWNSCALED_POINT_COUNT:
        return
    relative_extents = (points / point_set.photo_sizes[is_large]).max(axis=1)
    if np.quantile(relative_extents, EXTENT_QUANTILE) <= MAX_DOWNSCALED_EXTENT_FRACTION:
        raise ValueError(
            "nearly all gaze points are in the top left of their photos, as the coordinates of a "
            f"smaller screen would be: {EXPECTED_UNIT}; {OVERRIDE_HINT}"
        )


def _count_distinct_points(points: DoubleArray) -> int:
    return len(np.unique(points, axis=0))
