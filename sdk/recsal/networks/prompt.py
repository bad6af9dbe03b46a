"""The input that tells a segmenter which object to segment."""

from typing import NamedTuple

from recsal.image.geometry import Box, Point


class Prompt(NamedTuple):
    """Points on and off one object, and a box around it. An empty prompt means the subject."""

    included: tuple[Point, ...] = ()
    excluded: tuple[Point, ...] = ()
    box: Box | None = None
