"""The metadata that format modules read from a file and write to another."""

from dataclasses import dataclass, field
from typing import NamedTuple

from recsal.photo.metadata.ifd import Ifd

GAIN_MAP_LOSS = "the HDR gain map"
DEPTH_MAP_LOSS = "the depth map"
FRAMES_LOSS = "all frames but the first"
MOTION_VIDEO_LOSS = "the motion video"
CONTENT_CREDENTIALS_LOSS = "the content credentials"

# Values of EXIF's ResolutionUnit. Without a unit, a resolution is only a pixel aspect ratio.
NO_UNIT, INCH, CENTIMETER = 1, 2, 3
CENTIMETERS_PER_INCH = 2.54


class Resolution(NamedTuple):
    """Pixels per `unit` along each axis."""

    x: float
    y: float
    unit: int


class TextEntry(NamedTuple):
    """A PNG text chunk."""

    keyword: str
    text: str
    language: bytes = b""
    translated_keyword: bytes = b""


class NativeBlock(NamedTuple):
    """A segment, chunk or box that only its own container format can hold."""

    container: str
    description: str
    data: bytes


@dataclass
class Metadata:
    """A file's metadata. `losses` names each part that was found but is not in this record."""

    exif: Ifd = field(default_factory=Ifd)
    xmp_packets: list[bytes] = field(default_factory=list)
    iptc: bytes = b""  # IIM datasets
    photoshop_resources: bytes = b""
    comments: list[bytes] = field(default_factory=list)
    text_entries: list[TextEntry] = field(default_factory=list)
    resolution: Resolution | None = None
    native_blocks: list[NativeBlock] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)


def decode_text(data: bytes) -> str:
    """Decode text of an undeclared encoding: UTF-8 if it is valid, and otherwise Latin-1."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
