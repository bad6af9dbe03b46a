"""Expanding files, directories and glob patterns to the input photos of a batch."""

import glob
import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from recsal.apps.batch.fingerprint import hash_file
from recsal.apps.batch.report import Record, read_completed_records
from recsal.apps.batch.request import is_glob_pattern
from recsal.errors import PhotoError
from recsal.photo.listing import is_photo, list_photos


def discover_photos(inputs: Sequence[Path], excluded: Iterable[Path]) -> tuple[Path, list[Path]]:
    """Return the common root directory of `inputs`, and their photos in sorted order.

    `excluded` paths and the outputs of an earlier batch are omitted if they lie below an input.
    """
    excluded_paths = set(map(normalize_path, excluded))
    roots, photos = set[Path](), set[Path]()
    for path in inputs:
        root, matches = _expand_input(normalize_path(path))
        if not matches:
            raise PhotoError(f"no photos in {path}")
        exclusions = excluded_paths - {root, *root.parents}
        photos.update(match for match in matches if exclusions.isdisjoint((match, *match.parents)))
        roots.add(root)
    directories = {parent for photo in photos for parent in photo.parents}
    for directory in sorted(directories - roots):
        if not roots.isdisjoint(directory.parents):
            photos -= _find_earlier_outputs(directory, photos)
    if not photos:
        raise PhotoError(f"no photos in {', '.join(map(str, inputs))}")
    return Path(os.path.commonpath(roots)), sorted(photos)


def is_derived_output(path: Path, record: Record) -> bool:
    """Whether `path` still holds the output that `record` describes, and that was not in place."""
    if os.path.realpath(record.photo) == os.path.realpath(record.output):
        return False
    with suppress(PhotoError):
        return record.output_digest in (None, hash_file(path))
    return False


def normalize_path(path: Path) -> Path:
    """Return the absolute path without "..". Symbolic links are not resolved."""
    return Path(os.path.normpath(path.absolute()))


def _find_earlier_outputs(directory: Path, photos: set[Path]) -> set[Path]:
    records = read_completed_records(directory)
    outputs = {
        path
        for path, record in records.items()
        if path in photos and is_derived_output(path, record)
    }
    if outputs:
        message = f"ignoring {len(outputs)} outputs of an earlier batch in {str(directory)!r}"
        warnings.warn(message, stacklevel=1)
    return outputs


def _expand_input(path: Path) -> tuple[Path, list[Path]]:
    """Return the directory that output names are relative to, and the photos that `path` names."""
    if path.is_dir():
        return path, list_photos(path)
    if not is_glob_pattern(path):
        return path.parent, [path]
    root = next(parent for parent in path.parents if parent.is_dir())
    photos = []
    # As in a shell, and unlike in pathlib, a wildcard matches no hidden directory.
    for name in glob.iglob(str(path.relative_to(root)), root_dir=root, recursive=True):  # noqa: PTH207
        if (match := root / name).is_dir():
            photos += list_photos(match)
        elif is_photo(match):
            photos.append(match)
    return root, photos
