"""An eye-tracking study of original and edited photos, and the format of its study.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from recsal.array_types import DoubleArray
from recsal.evaluation.gaze_csv import GazeError, read_trials
from recsal.evaluation.gaze_statistics import (
    compute_region_gaze,
    compute_scores,
    create_center_prior,
    run_paired_t_test,
)
from recsal.evaluation.gaze_trial import Trial
from recsal.image.geometry import Shape
from recsal.networks.saliency_model import Model
from recsal.photo import read_mask, read_photo
from recsal.photo.listing import PhotoIndex
from recsal.saliency.prediction import predict

PREDICTOR_KEYS = ("model", "centre")
REGION_KEYS = ("saliency", "duration", "first_gaze")
MASK_THRESHOLD = 127

type PhotoMeasurement = dict[str, Any]
type Measurements = dict[str, dict[str, PhotoMeasurement]]  # by condition, then by photo name


@dataclass(frozen=True)
class Stimulus:
    """One photo of one condition, with its recorded gaze."""

    condition: str
    name: str  # the relative path without its extension, which pairs photos and masks
    path: Path
    shape: Shape
    trials: list[Trial]


def read_stimuli(paths_by_condition: dict[str, Path], viewing_time_ms: float) -> list[Stimulus]:
    """Read each condition from a CSV file, or from the fixations.csv of a directory."""
    stimuli: dict[tuple[str, str], Stimulus] = {}
    for condition, path in paths_by_condition.items():
        csv_path = path / "fixations.csv" if path.is_dir() else path
        for photo, trials in read_trials(csv_path, viewing_time_ms).items():
            name = photo.relative_to(csv_path.parent).with_suffix("").as_posix()
            if (condition, name) in stimuli:
                raise GazeError(f"two photos in {csv_path} are named {name!r}: rename one")
            if not any(np.isfinite(trial.points).any() for trial in trials):
                raise GazeError(f"{csv_path} has only blinks on {photo}: remove its rows")
            shape = read_photo(photo).shape
            stimuli[condition, name] = Stimulus(condition, name, photo, shape, trials)
    for _, name in stimuli:
        if any((condition, name) not in stimuli for condition in paths_by_condition):
            raise GazeError(f"{name!r} has gaze in only one condition, so it has no pair")
    return list(stimuli.values())


def measure_stimulus(
    stimulus: Stimulus, model: Model, mask_index: PhotoIndex | None, viewing_time_ms: float
) -> PhotoMeasurement:
    """Score the model and a center prior, and measure the gaze in the photo's mask, if any."""
    trials = stimulus.trials
    measurement: PhotoMeasurement = {
        "participants": len(trials),
        "model": compute_scores(np.asarray(predict(stimulus.path, model=model)), trials),
        "centre": compute_scores(create_center_prior(stimulus.shape), trials),
    }
    if mask_index:
        mask_path = mask_index.find_by_relative_path(stimulus.name + stimulus.path.suffix)
        mask = read_mask(mask_path, stimulus.shape) > MASK_THRESHOLD
        region = compute_region_gaze(trials, mask, viewing_time_ms)
        measurement |= {
            "saliency": region.saliency,
            "duration": region.duration_ms,
            "first_gaze": region.first_gaze_ms,
        }
    return measurement


def summarize_study(measurements: Measurements, has_regions: bool) -> dict[str, Any]:
    """Return the content of study.json."""
    scores = {
        f"{condition}, {predictor}": _average_scores([row[predictor] for row in rows.values()])
        for condition, rows in measurements.items()
        for predictor in PREDICTOR_KEYS
    }
    summary: dict[str, Any] = {"photos": measurements, "scores": scores}
    if has_regions:
        summary["regions"] = {key: _compare_conditions(measurements, key) for key in REGION_KEYS}
    return summary


def get_paired_values(measurements: Measurements, key: str) -> DoubleArray:
    """Return one of `REGION_KEYS` as a (condition count, photo count) array."""
    names = list(measurements["original"])
    return np.array([[rows[name][key] for name in names] for rows in measurements.values()])


def _average_scores(scores: list[dict[str, float]]) -> dict[str, float]:
    return {metric: float(np.mean([row[metric] for row in scores])) for metric in scores[0]}


def _compare_conditions(measurements: Measurements, key: str) -> dict[str, float]:
    values = get_paired_values(measurements, key)
    comparison = dict(zip(measurements, values.mean(axis=1).tolist(), strict=True))
    if len(values) == 2 and (test := run_paired_t_test(*values)):
        comparison |= {"t": test[0], "p": test[1]}
    return comparison
