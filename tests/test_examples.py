"""Runs the examples and the Python blocks of the documentation unmodified."""

import io
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.images import DISTRACTOR_BOX

REPOSITORY_ROOT = Path(__file__).parents[1]
DOCUMENTATION_PAGES = ["README.md", "docs/api.md", "docs/finding.md"]


@pytest.mark.parametrize("page", DOCUMENTATION_PAGES)
def test_documentation_code_runs(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(REPOSITORY_ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec(
        "".join(
            re.findall(r"```python\n(.*?)```", (REPOSITORY_ROOT / page).read_text(), re.DOTALL)
        ),
        {},
    )
    assert Image.open("edited.jpg").size == Image.open("examples/rocket.jpg").size


def measure_red_excess(path):
    red, green, _ = np.asarray(Image.open(path), float)[DISTRACTOR_BOX.slices].mean((0, 1))
    return red - green


def test_web_worker_edits_a_photo_and_rejects_invalid_input(photo_and_mask, tmp_path):
    script = (
        "import sys; from wsgiref.handlers import CGIHandler; from web_worker import app;"
        "CGIHandler().run(app)"
    )

    def post_request(body, query):
        request = {
            "REQUEST_METHOD": "POST",
            "CONTENT_LENGTH": str(len(body)),
            "QUERY_STRING": query,
        }
        command, options = (
            [sys.executable, "-c", script],
            {"cwd": REPOSITORY_ROOT / "examples", "input": body},
        )
        response = subprocess.check_output(command, env=os.environ | request, **options)
        return response.split(b"\r\n\r\n", 1)

    Image.fromarray(photo_and_mask[0]).save(photo := tmp_path / "photo.png")
    headers, body = post_request(photo.read_bytes(), "box=" + ",".join(map(str, DISTRACTOR_BOX)))
    assert b"200 OK" in headers and measure_red_excess(io.BytesIO(body)) < 0 < measure_red_excess(
        photo
    )
    headers, body = post_request(b"no photo", "")
    assert b"400 Bad" in headers and b"not a JPEG" in body


def test_desktop_app_exports_at_full_size(photo_and_mask, tmp_path, monkeypatch):
    photo, output = tmp_path / "photo.jpg", tmp_path / "edited.jpg"
    Image.fromarray(photo_and_mask[0]).resize((2400, 1800)).save(photo)
    monkeypatch.setattr(sys, "argv", ["", str(photo), "270", "535", str(output)])
    runpy.run_path(REPOSITORY_ROOT / "examples/desktop_app.py")
    assert Image.open(output).size == (2400, 1800)
    Image.open(output).resize((400, 300)).save(preview_path := tmp_path / "preview.png")
    assert measure_red_excess(preview_path) < 0
