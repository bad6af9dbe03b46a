"""Validating the units and clocks of gaze times. Every function raises `ValueError`."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from recsal.array_types import DoubleArray
from recsal.evaluation.gaze_trial import TrialsByPhoto

MIN_SPAN_RATIO = 0.01  # of the viewing time; a shorter maximum means the unit is seconds
MAX_SPAN_RATIO = 3
MAX_GAP_RATIO = 10  # of the longest trial; a larger gap within a trial means a second clock

type TrialKey = tuple[Path, str | None]  # photo and participant


def validate_row_order(times_by_trial: dict[TrialKey, DoubleArray]) -> None:
    """Reject a trial that sorting would reorder because some of its rows use another clock."""
    gaps = {key: np.diff(np.sort(times)) for key, times in times_by_trial.items()}
    longest_span = max((np.sort(gap)[:-1].sum() for gap in gaps.values()), default=0)
    for key, times in times_by_trial.items():
        largest_gap = gaps[key].max(initial=0)
        if 0 < MAX_GAP_RATIO * longest_span < largest_gap and (np.diff(times) < 0).any():
            raise ValueError(
                f"the times of {_describe_trial(key)} jump by {largest_gap:,.0f} ms: "
                "expected one clock for all rows"
            )


def align_clocks(trials: TrialsByPhoto, viewing_time_ms: float) -> TrialsByPhoto:
    """Validate times against `viewing_time_ms`, and make them relative to each photo's onset."""
    times, durations = dict[TrialKey, DoubleArray](), dict[TrialKey, DoubleArray]()
    for photo, photo_trials in trials.items():
        for trial in photo_trials:
            if trial.observer is None:
                raise ValueError("a study needs a `participant` column: it averages over them")
            if trial.times_ms is not None:
                times[photo, trial.observer] = trial.times_ms
            if trial.durations_ms is not None:
                durations[photo, trial.observer] = trial.durations_ms
    time_spans = {key: float(np.ptp(values)) for key, values in times.items()}
    _validate_spans("time", time_spans, viewing_time_ms)
    total_durations = {key: float(values.sum()) for key, values in durations.items()}
    _validate_spans("duration", total_durations, viewing_time_ms)
    if not _uses_tracker_clock(times, viewing_time_ms):
        return trials
    offsets = {key: values - values[0] for key, values in times.items()}
    return {
        photo: [trial._replace(times_ms=offsets[photo, trial.observer]) for trial in photo_trials]
        for photo, photo_trials in trials.items()
    }


def _validate_spans(column: str, spans_ms: dict[TrialKey, float], viewing_time_ms: float) -> None:
    longest_by_group = defaultdict[str, float](float)
    for (photo, participant), span_ms in spans_ms.items():
        if span_ms > MAX_SPAN_RATIO * viewing_time_ms:
            raise ValueError(
                f"the {column}s of {_describe_trial((photo, participant))} span {span_ms:,.0f} ms, "
                f"far beyond the viewing time of {viewing_time_ms:,.0f} ms"
            )
        for group in (f"of participant {participant!r}", f"on {photo}"):
            longest_by_group[group] = max(longest_by_group[group], span_ms)
    for group, span_ms in longest_by_group.items():
        if 0 < span_ms < MIN_SPAN_RATIO * viewing_time_ms:
            raise ValueError(
                f"the {column}s {group} look like seconds: use ms on every row, "
                f"or seconds under the heading `{column} (s)`"
            )


def _uses_tracker_clock(times: dict[TrialKey, DoubleArray], viewing_time_ms: float) -> bool:
    """Whether times run on across photos (True), or restart at each photo's onset (False)."""
    # With an onset clock, a trial has at least one row within the viewing time.
    late_keys = {
        key for key, values in times.items() if values[0] > viewing_time_ms or values[-1] < 0
    }
    if not late_keys:
        return False
    early_keys = [key for key in times if key not in late_keys]
    early_times = defaultdict[str | None, list[DoubleArray]](list)
    for key in sorted(early_keys, key=lambda key: times[key][0]):
        early_times[key[1]].append(times[key])
    # A tracker's clock may start at 0, so each participant's first trials may be early.
    is_consistent = (
        len(late_keys) >= len(early_keys)
        and early_times.keys() <= {participant for _, participant in late_keys}
        and all(
            first[-1] < second[0]
            for participant_times in early_times.values()
            for first, second in pairwise(participant_times)
        )
    )
    if not is_consistent:
        late_key, early_key = min(late_keys), early_keys[0]
        raise ValueError(
            f"the times mix clocks: {_describe_trial(late_key)} starts at "
            f"{times[late_key][0]:,.0f} ms, but {_describe_trial(early_key)} at "
            f"{times[early_key][0]:,.0f} ms; count every time from its photo's onset"
        )
    return True


def _describe_trial(key: TrialKey) -> str:
    photo, participant = key
    return photo.name if participant is None else f"participant {participant!r} on {photo.name}"
