"""Files in `version1/` were written by release 0.1.0. Never regenerate them.

The network in `directories.tar.xz` is `fast` with its large tensors zeroed, so that it compresses.
`{root}` in its `run.json` stands for the directory that the archive is extracted to.
"""

import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def golden_directory():
    return Path(__file__).with_name("version1")


@pytest.fixture
def extracted_directory(golden_directory, tmp_path, monkeypatch):
    """The working directory, with the archived model, generator and training run in it."""
    with tarfile.open(golden_directory / "directories.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    run_file = tmp_path / "run/run.json"
    run_file.write_text(run_file.read_text().replace("{root}", tmp_path.resolve().as_posix()))
    monkeypatch.chdir(tmp_path)
    return tmp_path
