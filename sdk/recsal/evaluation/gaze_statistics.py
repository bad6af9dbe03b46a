"""Gaze maps and region statistics, as in section 4.1 of the Deep Saliency Prior supplement."""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, DoubleArray, FloatImage, IntArray
from recsal.evaluation import metrics
from recsal.evaluation.gaze_csv import GazeError
from recsal.evaluation.gaze_trial import Trial, is_inside_image
from recsal.image.geometry import Shape

GAZE_SIGMA_FRACTION = 1 / 30  # of the photo's short side
CENTER_PRIOR_SIGMA_FRACTION = 0.25  # of each side
MIN_DWELL_MS = 50  # a shorter visit is a saccade through the region
MAX_SAMPLE_GAP_RATIO = 3  # of the median interval; a longer gap is a tracking loss
MIN_DIFFERENCE_RANGE = 1e-9


class RegionGaze(NamedTuple):
    """Means over the participants."""

    saliency: float  # the sum of the gaze map in the region
    duration_ms: float
    first_gaze_ms: float


def get_gaze_pixels(trials: list[Trial], shape: Shape) -> IntArray:
    """Return the gaze points inside an image of `shape`, as (N, 2) integer x, y."""
    points = np.concatenate([trial.points for trial in trials])
    return np.rint(points[is_inside_image(points, shape)]).astype(int)


def compute_gaze_map(trials: list[Trial], shape: Shape) -> FloatImage:
    """Return the sum of a unit-mass Gaussian at each gaze point, divided by `len(trials)`."""
    counts = np.zeros(shape, np.float32)
    x, y = get_gaze_pixels(trials, shape).T
    np.add.at(counts, (y, x), 1 / len(trials))
    sigma_px = GAZE_SIGMA_FRACTION * min(shape)
    blurred = cv2.GaussianBlur(counts, (0, 0), sigma_px, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(blurred, np.float32)


def compute_region_gaze(trials: list[Trial], mask: BoolMask, viewing_time_ms: float) -> RegionGaze:
    """Measure the gaze inside `mask`. Raises `GazeError` if the trials have no timing."""
    shape = mask.shape[0], mask.shape[1]
    durations_ms, first_gazes_ms = [], []
    for trial in trials:
        starts_ms, ends_ms = _compute_intervals(trial, viewing_time_ms)
        is_in_region = is_inside_image(trial.points, shape)
        x, y = np.rint(trial.points[is_in_region]).astype(int).T
        is_in_region[is_in_region] = mask[y, x]
        lengths_ms = ends_ms - starts_ms
        durations_ms.append(lengths_ms[is_in_region].sum())
        visits = np.flatnonzero(np.diff(is_in_region, prepend=False, append=False)).reshape(-1, 2)
        dwell_starts_ms = (
            starts_ms[start] for start, end in visits if lengths_ms[start:end].sum() > MIN_DWELL_MS
        )
        first_gazes_ms.append(min(dwell_starts_ms, default=viewing_time_ms))
    saliency = compute_gaze_map(trials, shape)[mask].sum(dtype=float)
    return RegionGaze(float(saliency), float(np.mean(durations_ms)), float(np.mean(first_gazes_ms)))


def compute_scores(saliency: FloatImage | DoubleArray, trials: list[Trial]) -> dict[str, float]:
    """Return the four metrics of the supplement's table 1."""
    shape = saliency.shape[0], saliency.shape[1]
    points, density = get_gaze_pixels(trials, shape), compute_gaze_map(trials, shape)
    return {
        "AUC-Judd": metrics.auc_judd(saliency, points),
        "NSS": metrics.nss(saliency, points),
        "SIM": metrics.sim(saliency, density),
        "KL": metrics.kl(saliency, density),
    }


def create_center_prior(shape: Shape) -> DoubleArray:
    y, x = (
        np.exp(-0.5 * (np.linspace(-0.5, 0.5, side) / CENTER_PRIOR_SIGMA_FRACTION) ** 2)
        for side in shape
    )
    return np.outer(y, x)


def run_paired_t_test(before: DoubleArray, after: DoubleArray) -> tuple[float, float] | None:
    """Return t and the two-sided p-value, or None if the differences have no variance."""
    from scipy.stats import ttest_rel

    if len(before) < 2 or np.ptp(after - before) < MIN_DIFFERENCE_RANGE:
        return None
    result = ttest_rel(after, before)
    return float(result.statistic), float(result.pvalue)


def _compute_intervals(trial: Trial, viewing_time_ms: float) -> tuple[DoubleArray, DoubleArray]:
    """Return the start and end of each row, in ms from the photo's onset."""
    times_ms, durations_ms = trial.times_ms, trial.durations_ms
    if times_ms is None:
        if durations_ms is None:
            raise GazeError("region statistics need a `duration` or a `time` column")
        times_ms = np.cumsum(durations_ms) - durations_ms
    if durations_ms is None:  # each sample lasts until the next, except before a tracking loss
        gaps_ms = np.diff(times_ms)
        median_ms = float(np.median(gaps_ms)) if len(gaps_ms) else 0.0
        is_tracking_loss = gaps_ms > MAX_SAMPLE_GAP_RATIO * median_ms
        durations_ms = np.append(np.where(is_tracking_loss, median_ms, gaps_ms), median_ms)
    return times_ms.clip(0, viewing_time_ms), (times_ms + durations_ms).clip(0, viewing_time_ms)
