"""Scores a predictor against recorded fixations, at each photo's own size."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from recsal.array_types import RgbImage
from recsal.evaluation import metrics
from recsal.evaluation.gaze_csv import GazeError
from recsal.image.resize import resize
from recsal.photo import read_photo
from recsal_export.data.samples import read_rgb_image
from recsal_export.data.supervision import compute_fixation_density
from recsal_export.datasets import Split, read_dataset
from recsal_export.datasets.recording import Recording

type Predictor = Callable[[RgbImage], ArrayLike]
type Scores = dict[str, float]

PRIOR_SHAPE = (64, 64)
PRIOR_FLOOR_FRACTION = 0.01  # of the prior's mean: keeps its logarithm finite


def evaluate_predictor(predictor: Predictor, directory: Path, split: Split = "val") -> Scores:
    """Return the mean of each metric over a dataset's split.

    Raises:
        GazeError: The dataset is unreadable, or the split has fewer than two photos.
    """
    recordings = read_dataset(directory, split)
    if len(recordings) < 2:
        raise GazeError(
            f"{directory} has {len(recordings)} photos to score, expected at least 2: "
            "list them in val.txt"
        )
    rows = list(_score_photos(predictor, recordings))
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def format_score_table(rows: dict[str, Scores]) -> str:
    """Return a Markdown table with one row per key."""
    names = list(next(iter(rows.values())))
    lines = [["", *names], ["---"] * (len(names) + 1)]
    lines += [[label, *(f"{row[name]:.3f}" for name in names)] for label, row in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _score_photos(predictor: Predictor, recordings: list[Recording]) -> Iterator[Scores]:
    """The other photos provide the negatives of shuffled AUC and the prior of information gain."""
    pairs = [(recording, read_photo(recording.photo).shape) for recording in recordings]
    relative_points = [
        (recording.get_fixations(shape) + 0.5) / shape[::-1] for recording, shape in pairs
    ]
    all_points = np.concatenate(relative_points)
    photo_indices = np.repeat(np.arange(len(pairs)), [len(points) for points in relative_points])
    priors = np.array([resize(compute_fixation_density(*pair), PRIOR_SHAPE) for pair in pairs])
    priors /= priors.sum((1, 2), keepdims=True)
    prior_sum = priors.sum(0, dtype=float)
    for index, (recording, shape) in enumerate(pairs):
        saliency = np.asarray(predictor(read_rgb_image(recording.photo)), float)
        density = compute_fixation_density(recording, shape)
        fixations = recording.get_fixations(shape)
        negatives = all_points[photo_indices != index] * shape[::-1]
        negatives = np.floor(np.minimum(negatives, np.subtract(shape[::-1], 1)))
        prior = prior_sum - priors[index]
        prior = resize(prior + PRIOR_FLOOR_FRACTION * prior.mean(), shape)
        yield {
            "KL": metrics.kl(saliency, density),
            "CC": metrics.cc(saliency, density),
            "SIM": metrics.sim(saliency, density),
            "NSS": metrics.nss(saliency, fixations),
            "AUC-Judd": metrics.auc_judd(saliency, fixations),
            "AUC-Borji": metrics.auc_borji(saliency, fixations),
            "sAUC": metrics.shuffled_auc(saliency, fixations, negatives),
            "IG": metrics.information_gain(saliency, fixations, prior),
        }
