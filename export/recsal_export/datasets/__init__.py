"""Reads directories of photos with fixations, in four layouts, and their train and val splits."""

import zlib
from pathlib import Path
from typing import Literal

from scipy.io.matlab import MatReadError

from recsal.evaluation.gaze_csv import GazeError, read_text
from recsal.photo.listing import list_photos
from recsal_export.datasets import osie
from recsal_export.datasets.fixation_csv import read_fixation_csv
from recsal_export.datasets.mit1003 import read_mit1003
from recsal_export.datasets.recording import Recording
from recsal_export.datasets.salicon import read_salicon

type Split = Literal["train", "val", "all"]

VALIDATION_HASH_MODULUS = 10  # without split files, one photo in ten is for validation


def read_dataset(directory: Path, split: Split) -> list[Recording]:
    """Return the recordings of one split.

    Raises:
        GazeError: The layout is unknown, a file is unreadable, or a photo is missing.
    """
    recordings = _read_layout(directory)
    if recordings is None:
        raise GazeError(
            f"{directory} contains no fixations: expected fixations.csv, or the files of OSIE, "
            "MIT1003 or SALICON"
        )
    selected = recordings if split == "all" else _split_recordings(directory, recordings)[split]
    for recording in selected:
        if not recording.photo.is_file():
            raise GazeError(f"{recording.photo} has fixations, but the photo is missing")
    return selected


def list_training_photos(directory: Path) -> list[Path]:
    """Return a dataset's train split or, if `directory` has no fixations, all its photos."""
    recordings = _read_layout(directory)
    if recordings is not None:
        return [recording.photo for recording in _split_recordings(directory, recordings)["train"]]
    if photos := list_photos(directory):
        return photos
    raise GazeError(f"{directory} contains no photos")


def list_validation_names(directory: Path) -> set[str]:
    """Return the file names of the val split's photos."""
    return {
        recording.photo.name
        for recording in _split_recordings(directory, _read_layout(directory) or [])["val"]
    }


def _read_layout(directory: Path) -> list[Recording] | None:
    if not directory.is_dir():
        raise GazeError(f"{directory} is not a directory")
    if (directory / "fixations.csv").exists():
        return read_fixation_csv(directory / "fixations.csv")
    try:
        for name in osie.FIXATION_FILE_NAMES:
            if (directory / name).exists():
                return osie.read_osie(directory, directory / name)
        if (directory / "ALLSTIMULI").is_dir():
            return read_mit1003(directory)
        if (directory / "images").is_dir() and (directory / "fixations").is_dir():
            return read_salicon(directory)
    except (MatReadError, OSError, LookupError, TypeError, ValueError) as error:
        raise GazeError(f"cannot read the fixations in {directory}: {error!r}") from error
    return None


def _split_recordings(directory: Path, recordings: list[Recording]) -> dict[str, list[Recording]]:
    """Split by train.txt and val.txt, else by SALICON's subdirectories, else by a name hash."""
    train, val = (
        _read_split_file(directory / f"{split}.txt", recordings) for split in ("train", "val")
    )
    if train is None and val is None:
        val = {
            recording.photo
            for recording in recordings
            if recording.photo.parent == directory / "images" / "val"
        }
        val = val or {
            recording.photo
            for recording in recordings
            if zlib.crc32(recording.photo.name.encode()) % VALIDATION_HASH_MODULUS == 0
        }
    val = val or set()
    if train and (overlap := train & val):
        raise GazeError(f"{min(overlap).name} is in both {directory / 'train.txt'} and val.txt")
    return {
        "train": [
            recording
            for recording in recordings
            if recording.photo not in val and (train is None or recording.photo in train)
        ],
        "val": [recording for recording in recordings if recording.photo in val],
    }


def _read_split_file(file: Path, recordings: list[Recording]) -> set[Path] | None:
    if not file.exists():
        return None
    photos_by_name = {recording.photo.name: recording.photo for recording in recordings}
    photos_by_name |= {
        recording.photo.relative_to(file.parent).as_posix(): recording.photo
        for recording in recordings
    }
    names = {line.strip() for line in read_text(file).splitlines()} - {""}
    if unknown := names - photos_by_name.keys():
        raise GazeError(f"{file} lists {min(unknown)!r}, which has no fixations")
    return {photos_by_name[name] for name in names}
