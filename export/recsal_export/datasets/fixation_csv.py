"""The layout for custom studies: photos beside `fixations.csv`, which has one row per fixation."""

from pathlib import Path

import numpy as np

from recsal.evaluation.gaze_csv import read_trials
from recsal_export.datasets.recording import Recording


def read_fixation_csv(file: Path) -> list[Recording]:
    return [
        Recording(
            photo,
            [trial.points[np.isfinite(trial.points).all(1)] for trial in trials],
            is_ordered=trials[0].observer is not None,
        )
        for photo, trials in read_trials(file).items()
        if any(np.isfinite(trial.points).any() for trial in trials)
    ]
