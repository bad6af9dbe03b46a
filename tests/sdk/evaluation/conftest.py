import pytest
from PIL import Image

from recsal.evaluation.gaze_csv import read_trials


@pytest.fixture
def read_csv_lines(tmp_path):
    """Return a function that reads CSV lines about a.png and b.png, and returns a.png's trials."""

    def read_lines(*lines, size=(120, 60), viewing_time_ms=5000):
        for name in ("a.png", "b.png"):
            Image.new("1", size).save(tmp_path / name)
        (tmp_path / "gaze.csv").write_text("\n".join(lines))
        return read_trials(tmp_path / "gaze.csv", viewing_time_ms)[tmp_path / "a.png"]

    return read_lines
