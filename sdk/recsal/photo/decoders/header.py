"""What every decoder reports about a file before it decodes the pixels."""

from typing import NamedTuple

from recsal.image.cicp import Cicp
from recsal.image.geometry import Shape


class ImageHeader(NamedTuple):
    """`shape` is upright. `losses` names the image data that decoding does not return."""

    shape: Shape
    band_count: int
    bit_depth: int
    orientation: int
    profile: bytes | None
    cicp: Cicp | None = None
    is_cmyk: bool = False
    losses: tuple[str, ...] = ()
