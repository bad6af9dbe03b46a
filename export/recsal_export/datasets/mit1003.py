"""MIT1003's layout: `ALLSTIMULI/`, and raw gaze samples in `DATA/<observer>/<photo>.mat`."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from recsal.photo.listing import list_photos
from recsal_export.datasets.recording import Points, Recording

SIGMA_FRACTION = 0.0234
# The tracker sampled at 240 Hz, and one degree of visual angle was 34 pixels.
VELOCITY_WINDOW_SAMPLES = 4
SACCADE_SPEED_PX_PER_SAMPLE = 50 * 34 / 240  # 50 degrees per second
MIN_FIXATION_SAMPLES = 12  # 50 ms


def read_mit1003(directory: Path) -> list[Recording]:
    observers = sorted(path for path in (directory / "DATA").iterdir() if path.is_dir())
    recordings = []
    for photo in list_photos(directory / "ALLSTIMULI"):
        files = (observer / f"{photo.stem}.mat" for observer in observers)
        if scanpaths := [
            detect_fixations(_read_gaze_samples(file)) for file in files if file.exists()
        ]:
            recordings.append(Recording(photo, scanpaths, SIGMA_FRACTION, starts_on_cross=True))
    return recordings


def detect_fixations(samples: Points) -> Points:
    """Return the median of each low-velocity run. A blink (negative coordinates) ends a run."""
    speed = (
        np.hypot(*(samples[VELOCITY_WINDOW_SAMPLES:] - samples[:-VELOCITY_WINDOW_SAMPLES]).T)
        / VELOCITY_WINDOW_SAMPLES
    )
    positions = samples[VELOCITY_WINDOW_SAMPLES // 2 : -VELOCITY_WINDOW_SAMPLES // 2]
    is_fixating = (speed < SACCADE_SPEED_PX_PER_SAMPLE) & (positions >= 0).all(1)
    boundaries = [0, *np.flatnonzero(np.diff(is_fixating)) + 1, len(is_fixating)]
    runs = [
        positions[start:end]
        for start, end in pairwise(boundaries)
        if end - start >= MIN_FIXATION_SAMPLES and is_fixating[start]
    ]
    return np.reshape([np.median(run, 0) for run in runs], (-1, 2))


def _read_gaze_samples(file: Path) -> Points:
    # The only variable is named after the photo, truncated to MATLAB's 63 characters.
    variables = loadmat(file, simplify_cells=True)
    trial = next(value for name, value in variables.items() if not name.startswith("__"))
    samples: Points = np.array(np.ravel(trial["DATA"])[0]["eyeData"], float, ndmin=2)
    return samples[:, :2] - 1
