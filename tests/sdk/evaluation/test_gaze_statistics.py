"""The region is the left half of a 120x60 photo, for which the Gaussian's sigma is 2 px."""

import numpy as np
import pytest

from recsal.evaluation.gaze_csv import GazeError
from recsal.evaluation.gaze_statistics import compute_gaze_map, compute_region_gaze

LEFT_HALF = np.tile(np.arange(120) < 60, (60, 1))


def test_region_gaze_from_fixations(read_csv_lines):
    trials = read_csv_lines(
        "photo,participant,x,y,duration",
        *["a,1,90,30,200", "a,1,30,30,50", "a,1,90,30,150", "a,1,30,30,300"],  # dwells from 400 ms
        *["a,2,90,30,700", "a,2,500,30,100"],  # never in the region
    )
    expected = 2 / 2, 350 / 2, (400 + 5000) / 2
    assert compute_region_gaze(trials, LEFT_HALF, 5000) == pytest.approx(expected)
    gaze_map = compute_gaze_map(trials, LEFT_HALF.shape)
    assert gaze_map[30, 30] == pytest.approx(1 / (2 * np.pi * 2**2), rel=1e-3)
    assert gaze_map.sum() == pytest.approx(5 / 2)


def test_region_gaze_from_samples_in_seconds_with_blink(read_csv_lines):
    x_cells = ["90", "30", "30", "", "30", "30", "30", "90"]
    rows = [f"a.png;P1;{x};30;900,{2 * index:02}" for index, x in enumerate(x_cells)]
    header = "Stimulus;Participant;Gaze X [px];Gaze Y [px];Time (s)"
    trials = read_csv_lines("Study 7", "", header, *rows)
    # The blink ends the first visit after 40 ms, which is below the minimum dwell time.
    assert compute_region_gaze(trials, LEFT_HALF, 5000) == pytest.approx((5, 100, 80))


def test_region_gaze_is_clipped_to_viewing_time(read_csv_lines):
    trials = read_csv_lines("photo,observer,x,y,onset,duration", "a,1,30,30,4900,400")
    assert compute_region_gaze(trials, LEFT_HALF, 5000)[1:] == (100, 4900)


def test_region_gaze_requires_timing(read_csv_lines):
    trials = read_csv_lines("photo,observer,x,y", "a,1,30,30")
    with pytest.raises(GazeError, match="`duration` or a `time`"):
        compute_region_gaze(trials, LEFT_HALF, 5000)
