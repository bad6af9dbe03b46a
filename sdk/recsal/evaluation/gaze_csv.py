"""Reading an eye tracker's CSV file, with one row for each fixation or sample."""

import math
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recsal.errors import RecsalError
from recsal.evaluation.gaze_coordinates import validate_coordinates
from recsal.evaluation.gaze_table import GazeTable
from recsal.evaluation.gaze_timing import align_clocks, validate_row_order
from recsal.evaluation.gaze_trial import Trial, TrialsByPhoto
from recsal.photo import read_photo
from recsal.photo.listing import PhotoIndex

MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}  # denote a blink


class GazeError(RecsalError):
    """Recorded gaze data is invalid or ambiguous."""


class _Sample(NamedTuple):
    order: float
    time_ms: float
    duration_ms: float
    x: float
    y: float


def read_trials(path: Path, viewing_time_ms: float | None = None) -> TrialsByPhoto:
    """Read and validate a gaze CSV file.

    Args:
        path: The file. The photos that it names are in the same directory, or below it.
        viewing_time_ms: How long each photo was shown. If given, times are validated against it
            and made relative to the photo's onset. Otherwise they only order the rows.

    Returns:
        One trial for each participant on each photo.

    Raises:
        GazeError: The file is malformed, or its participants, times or coordinates are ambiguous.
        PhotoError: A photo that it names cannot be read.
    """
    text = read_text(path)
    try:
        table = GazeTable(text)
        trials = _parse_trials(table, PhotoIndex(path.parent))
        shapes = {photo: read_photo(photo).shape for photo in trials}
        validate_coordinates(trials, shapes, table.declares_photo_pixels)
        return align_clocks(trials, viewing_time_ms) if viewing_time_ms else trials
    except ValueError as error:
        raise GazeError(f"{path}: {error}") from error


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GazeError(f"{path} is not UTF-8 text: save it as UTF-8") from error


def _parse_trials(table: GazeTable, photo_index: PhotoIndex) -> TrialsByPhoto:
    samples: dict[tuple[Path, str | None], list[_Sample]] = defaultdict(list)
    participants = _ParticipantRegistry()
    for line_number, row in table.iterate_rows():
        try:
            photo = photo_index.find_by_name(row["photo"])
            if sample := _parse_sample(table, row):
                name = row.get("participant")
                participant = None if name is None else participants.register_name(name)
                samples[photo, participant].append(sample)
        except ValueError as error:
            raise ValueError(f"line {line_number}: {error}") from error
    if "order" not in table.columns:
        validate_row_order(
            {key: np.array([row.time_ms for row in rows]) for key, rows in samples.items()}
        )
    trials: TrialsByPhoto = {photo: [] for photo in sorted({photo for photo, _ in samples})}
    for (photo, participant), rows in samples.items():
        values = np.array(sorted(rows, key=lambda row: (row.order, row.time_ms)))
        _, times_ms, durations_ms, x, y = values.T
        trials[photo].append(
            Trial(
                participant,
                np.column_stack([x, y]),
                times_ms if "time" in table.columns else None,
                durations_ms if "duration" in table.columns else None,
            )
        )
    return trials


def _parse_sample(table: GazeTable, row: dict[str, str]) -> _Sample | None:
    """Return None for a blink that lacks its order, time or duration."""
    missing_columns = {column for column, cell in row.items() if cell.lower() in MISSING_VALUES}
    is_blink = not missing_columns.isdisjoint({"x", "y"})
    if is_blink and not missing_columns.isdisjoint({"order", "time", "duration"}):
        return None
    order, time_ms, duration_ms = (
        table.parse_number(column, row[column]) if column in row else 0.0
        for column in ("order", "time", "duration")
    )
    if duration_ms < 0:
        raise ValueError(f"the duration is negative: {duration_ms:g} ms")
    x, y = (math.nan if is_blink else table.parse_number(axis, row[axis]) for axis in "xy")
    return _Sample(order, time_ms, duration_ms, x, y)


class _ParticipantRegistry:
    """Merges names that look identical, and rejects names that may or may not be one person."""

    def __init__(self) -> None:
        self._name_by_cell: dict[str, str] = {}
        self._name_by_key: dict[str, str] = {}

    def register_name(self, cell: str) -> str:
        if cell not in self._name_by_cell:
            name = " ".join(unicodedata.normalize("NFKC", cell).split())
            name = "".join(filter(str.isprintable, name)).strip()
            if not name:
                raise ValueError("the participant is blank: name one on every row")
            first_name = self._name_by_key.setdefault(_compute_spelling_key(name), name)
            if first_name != name:
                raise ValueError(
                    f"the participant {name!r} may be another spelling of {first_name!r}: "
                    "use one spelling, or rename one of them"
                )
            self._name_by_cell[cell] = name
        return self._name_by_cell[cell]


def _compute_spelling_key(name: str) -> str:
    """Remove case, accents, punctuation, spaces, leading zeros and a trailing ".0"."""
    name = unicodedata.normalize("NFD", name.casefold())
    name = re.sub(r"[\u0300-\u036f]|(?<=\d)[.,]0+$", "", name)
    name = re.sub(r"\d+", lambda digits: f"<{int(digits[0])}>", name)
    return "".join(char for char in name if not unicodedata.category(char).startswith(("P", "Z")))
