import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.batches import run_recsal
from support.images import create_grass_image

DURATIONS_MS = {"original": (400, 500, 600), "edited": (300, 300, 300)}
COMMAND = "gaze original edited --masks masks -o out"


@pytest.fixture(autouse=True)
def study(working_directory):
    left_half, photo = np.tile(np.arange(120) < 60, (60, 1)), create_grass_image((60, 120))
    for directory in ("original", "edited", "masks"):
        Path(directory).mkdir()
        for name in "abc":
            pixels = left_half if directory == "masks" else photo
            Image.fromarray(pixels).save(f"{directory}/{name}.png")
    for directory, durations in DURATIONS_MS.items():
        rows = [f"{name},1,50,30,{value}" for name, value in zip("abc", durations, strict=True)]
        text = "\n".join(["photo,subject,x,y,duration", *rows])
        Path(directory, "fixations.csv").write_text(text)


def test_gaze_compares_two_conditions(capsys):
    assert run_recsal(COMMAND) == 0
    summary = json.loads(Path("out/study.json").read_text())
    # The differences are -100, -200 and -300. With 2 degrees of freedom,
    # p = 1 - |t| / sqrt(2 + t²).
    expected = {"original": 500, "edited": 300, "t": -(12**0.5), "p": 1 - (12 / 14) ** 0.5}
    assert summary["regions"]["duration"] == pytest.approx(expected)
    expected_keys = ["participants", "model", "centre", "saliency", "duration", "first_gaze"]
    assert list(summary["photos"]["edited"]["a"]) == expected_keys
    assert summary["scores"]["edited, centre"]["AUC-Judd"] > 0.9
    output = capsys.readouterr().out
    assert "500 -> 300 (t = -3.46" in output and "edited, center" in output
    assert Image.open("out/edited/c.gaze.png").getpixel((50, 30)) == 255
    assert Image.open("out/plot.png").width == 1080


def test_gaze_does_not_replace_existing_plot(capsys):
    Path("out").mkdir()
    Path("out/plot.png").write_text("another program's plot")
    assert run_recsal(COMMAND) == 1
    assert "pass --overwrite" in capsys.readouterr().err
    assert Path("out/plot.png").read_text() == "another program's plot"
