"""SALICON's layout: `images/<split>/<photo>.jpg`, and `fixations/<split>/<photo>.mat` or `.png`.

A MATLAB file has each observer's fixations in order of time. A PNG file has the photo's size, and
a nonzero pixel wherever any observer fixated.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

from recsal.photo.listing import list_photos
from recsal_export.datasets.recording import Recording

TEMPORAL_STEP_COUNT = 15  # mouse trajectories have more fixations than eye movements


def is_salicon(directory: Path) -> bool:
    return "salicon" in directory.resolve().name.lower()


def read_salicon(directory: Path) -> list[Recording]:
    recordings: list[Recording] = []
    for split in ("train", "val"):
        image_directory = directory / "images" / split
        photos_by_stem = {photo.stem: photo for photo in list_photos(image_directory)}
        for suffix, read_recording in ((".mat", _read_scanpaths), (".png", _read_fixation_image)):
            if files := sorted((directory / "fixations" / split).glob(f"[!.]*{suffix}")):
                photos = [
                    photos_by_stem.get(file.stem, image_directory / f"{file.stem}.jpg")
                    for file in files
                ]
                with ThreadPoolExecutor() as pool:
                    recordings += pool.map(read_recording, files, photos)
                break
    return recordings


def _read_scanpaths(file: Path, photo: Path) -> Recording:
    observers = np.ravel(loadmat(file, simplify_cells=True)["gaze"])
    return Recording(
        photo, [np.reshape(observer["fixations"], (-1, 2)) - 1.0 for observer in observers]
    )


def _read_fixation_image(file: Path, photo: Path) -> Recording:
    encoded = np.fromfile(file, np.uint8)
    image = cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE) if encoded.size else None
    if image is None:
        raise ValueError(f"{file} is not a readable PNG file")
    if ((image > 0) & (image < image.max())).any():
        raise ValueError(f"{file} must be a binary image of fixation points, got a density map")
    y, x = np.divmod(np.flatnonzero(image > 0), image.shape[1])
    return Recording(photo, [np.column_stack([x, y]).astype(float)], is_ordered=False)
