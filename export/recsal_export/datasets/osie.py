"""OSIE's layout: `stimuli/` beside one MATLAB file of every observer's fixations."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from recsal_export.datasets import mit1003
from recsal_export.datasets.recording import Recording

FIXATION_FILE_NAMES = ("fixations.mat", "eye/fixations.mat")


def read_osie(directory: Path, file: Path) -> list[Recording]:
    """Other datasets are often converted to this layout; the directory's name identifies them."""
    name = directory.resolve().name.lower()
    recordings = []
    for entry in np.ravel(loadmat(file, simplify_cells=True)["fixations"]):
        scanpaths = [
            np.column_stack([observer["fix_x"], observer["fix_y"]]).astype(float) - 1
            for observer in np.ravel(entry["subjects"])
        ]
        recordings.append(
            Recording(
                directory / "stimuli" / entry["img"],
                scanpaths,
                sigma_fraction=mit1003.SIGMA_FRACTION
                if "mit1003" in name
                else Recording.sigma_fraction,
                starts_on_cross="figrim" in name,
                is_ordered="salicon" not in name,
            )
        )
    return recordings
