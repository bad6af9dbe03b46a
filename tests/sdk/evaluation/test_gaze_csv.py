import numpy as np
import pytest

from recsal.evaluation.gaze_csv import GazeError

HEADER = "photo,participant,x,y,time"
STUDY_AND_TRAINING = pytest.mark.parametrize("viewing_time_ms", [5000, None])


@pytest.mark.parametrize(
    ("lines", "expected_message"),
    [
        (["photo,observer,x,y,duration", "a,1,30,30,0.25"], "seconds"),
        (["photo,observer,x,y,duration", "a,1,30,30,250", "a,2,30,30,0.25"], "'2' look like sec"),
        (["photo,observer,x,y,duration", "a,1,30,30,250000"], "viewing time"),
        (["photo,observer,x,y,duration", "a,1,30,30,250", "a,,30,30,250"], "blank"),
        (["photo;observer;x;y;duration", "a;1;30,5;30;1.250"], "thousands point"),
        (["photo,x,y,duration", "a,30,30,250"], "participant"),
        (["photo,observer,x (%),y (%)", "a,1,30,30"], "percentages"),
    ],
)
def test_read_trials_names_ambiguity(read_csv_lines, lines, expected_message):
    with pytest.raises(GazeError, match=expected_message):
        read_csv_lines(*lines)


@STUDY_AND_TRAINING
@pytest.mark.parametrize(
    "names",
    [("Anna", "anna"), ("P01", "P1"), ("7", "7.0"), ("P 1", "P_1"), ("José", "Jose")],
)
def test_read_trials_rejects_two_spellings_of_participant(read_csv_lines, names, viewing_time_ms):
    rows = [f"{photo},{name},30,30,0" for photo, name in zip("ab", names, strict=True)]
    with pytest.raises(GazeError, match=r"line 3: .* another spelling"):
        read_csv_lines(HEADER, *rows, viewing_time_ms=viewing_time_ms)


@pytest.mark.parametrize(
    ("names", "expected_count"),
    [
        (["Jos\u00e9", "Jose\u0301", " Jos\u00e9\u200b"], 1),
        (["Ann Lee", "Ann\u00a0 Lee", "Ann Lee\0"], 1),
        (["1-11", "11-1", "111", "1.1", "1.10", "10", "1", "मीना", "मोना"], 9),
    ],
)
def test_read_trials_merges_only_identical_looking_names(read_csv_lines, names, expected_count):
    assert len(read_csv_lines(HEADER, *[f"a,{name},30,30,0" for name in names])) == expected_count


def create_timed_rows(offsets_ms):
    """Return two rows for each of (Ann, a), (Ann, b), (Ben, a) and (Ben, b)."""
    keys = ["a,Ann", "b,Ann", "a,Ben", "b,Ben"]
    return [
        f"{key},30,30,{offset + time}"
        for key, offset in zip(keys, offsets_ms, strict=True)
        for time in (200, 1200)
    ]


@pytest.mark.parametrize(
    ("offsets_ms", "expected_times"),
    [
        ((0, 0, 0, 0), [200, 1200]),
        ((800_000, 806_000, 990_000, 996_000), [0, 1000]),
        ((0, 6000, 0, 6000), [0, 1000]),
    ],
)
def test_read_trials_aligns_consistent_clocks(read_csv_lines, offsets_ms, expected_times):
    trials = read_csv_lines(HEADER, *create_timed_rows(offsets_ms))
    assert [trial.times_ms.tolist() for trial in trials] == [expected_times] * 2


@pytest.mark.parametrize(
    "offsets_ms", [(0, 0, 0, 800_000), (0, 0, 800_000, 806_000), (0, 0, -9000, 0)]
)
def test_read_trials_rejects_mixed_clocks(read_csv_lines, offsets_ms):
    with pytest.raises(GazeError, match="mix clocks: participant 'Ben'"):
        read_csv_lines(HEADER, *create_timed_rows(offsets_ms))


@STUDY_AND_TRAINING
def test_read_trials_rejects_two_clocks_in_one_trial(read_csv_lines, viewing_time_ms):
    rows = [f"a,Ann,30,30,{time}" for time in (0, 800_300, 600, 900)]
    with pytest.raises(GazeError, match="expected one clock"):
        read_csv_lines(HEADER, *rows, viewing_time_ms=viewing_time_ms)


def create_scattered_rows(key, extent):
    """Return 40 rows with points spread uniformly over a (width, height) `extent`."""
    points = np.random.default_rng(0).uniform(0, 0.99, (40, 2)) * extent
    return [f"{key},{x:.4f},{y:.4f},{50 * index}" for index, (x, y) in enumerate(points)]


@STUDY_AND_TRAINING
@pytest.mark.parametrize(
    ("size", "extents", "expected_message"),
    [
        ((320, 240), [(1, 1)] * 2, "fractions"),
        ((320, 240), [(100, 100)] * 2, "in the file look like percentages"),
        ((320, 240), [(640, 480)] * 2, "outside the photo"),
        ((4000, 3000), [(1920, 1080)] * 2, "smaller screen"),
        ((800, 600), [(800, 600), (100, 100)], "'Ben' look like percentages"),
        ((800, 600), [(800, 600), (1920, 1080)], "outside the photo"),
    ],
)
def test_read_trials_rejects_other_coordinate_systems(
    read_csv_lines, size, extents, expected_message, viewing_time_ms
):
    rows = create_scattered_rows("a,Ann", extents[0]) + create_scattered_rows("a,Ben", extents[1])
    with pytest.raises(GazeError, match=expected_message):
        read_csv_lines(HEADER, *rows, size=size, viewing_time_ms=viewing_time_ms)


@pytest.mark.parametrize(
    ("header", "size", "extent"),
    [
        (HEADER, (100, 80), (100, 80)),
        (HEADER, (4000, 3000), (4200, 3000)),
        ("photo,participant,photo x,photo y,time", (4000, 3000), (100, 100)),
    ],
)
def test_read_trials_accepts_photo_pixels(read_csv_lines, header, size, extent):
    (trial,) = read_csv_lines(header, *create_scattered_rows("a,Ann", extent), size=size)
    assert trial.points.max(axis=0) == pytest.approx(extent, rel=0.1)
