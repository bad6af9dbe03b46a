"""The syntax of a gaze CSV file: delimiters, headings, units and numbers."""

import csv
import io
import math
import re
from collections.abc import Iterator

HEADINGS_BY_COLUMN = {
    "photo": ("photo", "image", "file", "filename", "stimulus"),
    "x": ("x", "fix x", "fixation x", "gaze x", "photo x"),
    "y": ("y", "fix y", "fixation y", "gaze y", "photo y"),
    "participant": ("observer", "subject", "participant"),
    "time": ("time", "timestamp", "onset", "start"),
    "duration": ("duration", "fix duration", "fixation duration"),
    "order": ("order",),
}
REQUIRED_COLUMNS = {"photo", "x", "y"}
DELIMITERS = ",;\t|"
SECOND_UNITS = ("s", "sec", "secs", "seconds")
PERCENT_UNITS = ("%", "percent")
UNITS = "|".join(
    (*SECOND_UNITS, *PERCENT_UNITS, "ms", "msec", "msecs", "milliseconds", "px", "pixels")
)
UNIT_PATTERN = re.compile(rf"[(\[]({UNITS})[)\]]|[ _]({UNITS})$")
AMBIGUOUS_NUMBER_PATTERN = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")


class GazeTable:
    """The rows below the header of a CSV text. Raises `ValueError` for a syntax error."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._delimiter, self._header, self._header_line_number = _find_header(text)
        names, units = zip(*map(_parse_heading, self._header), strict=True)
        self._columns = list(map(_get_column, names))
        self.columns = set(self._columns) - {""}
        for column in sorted(self.columns):
            if self._columns.count(column) > 1:
                raise ValueError(f"more than one column is headed {column!r}: keep one")
        self._unit_by_column = dict(zip(self._columns, units, strict=True))
        if any(self._unit_by_column[axis] in PERCENT_UNITS for axis in "xy"):
            raise ValueError("x and y are percentages: expected pixels of the photo")
        self.declares_photo_pixels = {"photo x", "photo y"} <= set(names)
        has_decimal_commas = self._delimiter != "," and re.search(r"\d,\d", text)
        self._grouping_marks = "," * (self._delimiter != ";") + "." * bool(has_decimal_commas)

    def iterate_rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield the line number of each data row, and its cells by column name."""
        last_index = max(index for index, column in enumerate(self._columns) if column)
        for line_number, row in _read_rows(self._text, self._delimiter):
            cells = [cell.strip() for cell in row]
            if line_number <= self._header_line_number or row == self._header or not any(cells):
                continue
            if cells[0].startswith("#") and not any(cells[1:]):
                continue
            if len(cells) <= last_index or any(cells[len(self._columns) :]):
                counts = f"{len(cells)} cells, expected {len(self._columns)}"
                raise ValueError(f"line {line_number}: {counts}")
            yield line_number, dict(zip(self._columns, cells, strict=False))

    def parse_number(self, column: str, cell: str) -> float:
        """Return the value of a cell, converted to milliseconds if its column is in seconds."""
        match = AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell)
        if match and match[1] in self._grouping_marks:
            mark = "comma" if match[1] == "," else "point"
            raise ValueError(f"{cell!r} may have a decimal or a thousands {mark}: write it without")
        try:
            value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(f"{cell!r} in the {column} column is not a plain number")
        return value * 1000 if self._unit_by_column[column] in SECOND_UNITS else value


def _find_header(text: str) -> tuple[str, list[str], int]:
    """Return the delimiter, the header and its line number. Titles and notes may precede it."""
    for delimiter in DELIMITERS:
        try:
            for line_number, row in _read_rows(text, delimiter):
                if {_get_column(_parse_heading(cell)[0]) for cell in row} >= REQUIRED_COLUMNS:
                    return delimiter, row, line_number
        except ValueError:
            continue
    raise ValueError("there is no header row with the columns photo, x and y")


def _read_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from error


def _parse_heading(heading: str) -> tuple[str, str | None]:
    """Split a heading into its lowercase words and its unit."""
    heading = heading.lower().strip()
    unit = UNIT_PATTERN.search(heading)
    words = re.sub("[_#]", " ", UNIT_PATTERN.sub(" ", heading)).split()
    return " ".join(words), unit and (unit[1] or unit[2])


def _get_column(name: str) -> str:
    """Return the column that a normalized heading denotes, or "" for one that is ignored."""
    return next((column for column, names in HEADINGS_BY_COLUMN.items() if name in names), "")
