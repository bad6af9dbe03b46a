"""Converts fixations to the target maps of training."""

import cv2
import numpy as np
from sklearn.mixture import GaussianMixture

from recsal.array_types import FloatArray, FloatImage
from recsal.evaluation.gaze_csv import GazeError
from recsal.evaluation.gaze_trial import is_inside_image
from recsal.image.geometry import Shape
from recsal_export.datasets.recording import Points, Recording
from recsal_export.modeling.architecture import Architecture


def group_by_position(fixations: Points, group_count: int) -> list[Points]:
    """Return Gaussian-mixture clusters, largest first."""
    distinct_count = len(np.unique(fixations, axis=0))
    labels = np.zeros(len(fixations), int)
    if distinct_count > 1:
        mixture = GaussianMixture(min(group_count, distinct_count), random_state=0)
        labels = mixture.fit_predict(fixations)
    groups = (fixations[labels == label] for label in range(group_count))
    return sorted(groups, key=len, reverse=True)


def group_by_order(recording: Recording, group_count: int) -> list[Points]:
    """Return every observer's first fixation, then the second; the last group has the remainder."""
    if not recording.is_ordered:
        raise GazeError(f"{recording.photo}: temporal maps need fixations in order of time")
    scanpaths = recording.free_viewing_scanpaths
    ranks = np.concatenate([np.arange(len(path)) for path in scanpaths]).clip(max=group_count - 1)
    fixations = np.concatenate(scanpaths)
    return [fixations[ranks == rank] for rank in range(group_count)]


def compute_fixation_density(
    recording: Recording, photo_shape: Shape, map_shape: Shape | None = None
) -> FloatImage:
    """Return the ground truth: fixation counts blurred with a zero-padded Gaussian.

    `map_shape` defaults to `photo_shape`.
    """
    map_shape = map_shape or photo_shape
    counts = _count_points(recording.get_fixations(photo_shape), photo_shape, map_shape)
    sigma_y, sigma_x = (
        recording.sigma_fraction * max(photo_shape) * np.divide(map_shape, photo_shape)
    )
    return np.asarray(
        cv2.GaussianBlur(counts, (0, 0), sigma_x, sigmaY=sigma_y, borderType=cv2.BORDER_CONSTANT)
    )


def create_target_maps(
    recording: Recording, photo_shape: Shape, map_shape: Shape, architecture: Architecture
) -> FloatArray:
    """Return (2 + step_count, h, w): the density, all fixations, then each recurrent step's."""
    fixations = recording.get_fixations(photo_shape)
    if architecture.supervision == "spatial":
        groups = group_by_position(fixations, architecture.step_count)
    else:
        groups = group_by_order(recording, architecture.step_count)
    sequence = np.stack([_count_points(group, photo_shape, map_shape) for group in groups])
    if architecture.head == "incremental":
        sequence = sequence.cumsum(0)
    density = compute_fixation_density(recording, photo_shape, map_shape)
    return np.stack([density, _count_points(fixations, photo_shape, map_shape), *sequence])


def _count_points(points: Points, photo_shape: Shape, map_shape: Shape) -> FloatImage:
    """Return the 2D histogram of `points` over the photo, with `map_shape` bins."""
    x, y = points[is_inside_image(points, photo_shape)].T + 0.5
    bounds = [(0, photo_shape[0]), (0, photo_shape[1])]
    return np.histogram2d(y, x, map_shape, bounds)[0].astype(np.float32)
